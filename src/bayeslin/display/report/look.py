"""The page's style sheet, and the policy that admits nothing else."""

import base64
import hashlib

STYLE = """
:root { color-scheme: light; }
body { margin: 0; color: #222; background: #fff; overflow-wrap: anywhere;
  font: 1rem/1.5 system-ui, -apple-system, "Segoe UI", Roboto, sans-serif; }
main { max-width: 52rem; margin: 0 auto; padding: 1.5rem 1rem 3rem; }
h1 { font-size: 1.45rem; line-height: 1.25; margin: 0; }
h2 { font-size: 1.15rem; margin: 2rem 0 .6rem; border-bottom: 1px solid #ddd; }
header p, .aside { color: #555; font-size: .9rem; margin: .4rem 0; }
.conclusion { font-size: 1.1rem; background: #eef4fa; border-left: 4px solid #1f5fa8;
  padding: .7rem 1rem; margin: 1.2rem 0; }
code { font: .9rem/1.6 ui-monospace, Menlo, Consolas, monospace; }
.pictures { display: flex; flex-wrap: wrap; justify-content: center; gap: .5rem 2%; }
.pictures img { width: 49%; height: auto; }
.pictures img:only-child { width: 100%; max-width: 36rem; }
.table { overflow-x: auto; margin: .6rem 0; }
table { border-collapse: collapse; width: 100%; font-size: .92rem;
  font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .5rem; text-align: right; white-space: nowrap; vertical-align: top; }
thead th { border-bottom: 1px solid #222; }
th:first-child { text-align: left; white-space: normal; min-width: 7.5rem; }
tbody th { font-weight: normal; }
tbody tr:nth-child(even) { background: #f5f5f5; }
.wide table { font-size: .78rem; }
.wide th, .wide td { padding: .25rem .3rem; min-width: 0; }
ul { padding-left: 1.2rem; }
li { margin: .4rem 0; }
@media screen and (max-width: 40rem) {
  .pictures img { width: 100%; }
  table { font-size: .78rem; }
  th, td { padding: .25rem .25rem; }
  thead th { white-space: normal; overflow-wrap: normal; vertical-align: bottom; }
}
@page { margin: 18mm; }
@media print {
  html { font-size: 10pt; }
  main { max-width: none; padding: 0; }
  .table { overflow: visible; }
  .pictures img:only-child { max-width: 115mm; }
  h2 { break-after: avoid; }
  img, tr, li, .conclusion { break-inside: avoid; }
}
"""

_HASH = base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode()

# Escaping keeps markup out. Should it ever fail, the browser still runs and fetches nothing.
POLICY = (
    f"default-src 'none'; img-src data:; style-src 'sha256-{_HASH}'; "
    "base-uri 'none'; form-action 'none'"
)
