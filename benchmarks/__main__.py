"""Run the named benchmarks, or all. The exit status is 1 if a target is missed."""

import argparse
import compileall
import importlib
import pkgutil
import sys

import bayeslin
import benchmarks

LINE = "{:<62} {:>11} {:>11} {:>7}  {:<15} {}"


def main() -> int:
    modules = (module.name for module in pkgutil.iter_modules(benchmarks.__path__))
    known = [name for name in modules if name != "harness" and not name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(known))
    names = parser.parse_args().names or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no benchmark is named {', '.join(unknown)}; choose from {', '.join(known)}")

    compileall.compile_dir(bayeslin.__path__[0], quiet=1)  # as installing does, for the command
    missed = 0
    for name in names:
        print(LINE.format(name, "ours", "peer", "ratio", "target", "").rstrip())
        for row in importlib.import_module(f"benchmarks.{name}").run():
            figures = (f"{value:.3g} {row.unit}".strip() for value in (row.ours, row.peer))
            verdict = "met" if row.met else "MISSED"
            cells = f"  {row.name}", *figures, f"{row.ratio:.3g}", str(row.target), verdict
            print(LINE.format(*cells), flush=True)
            missed += not row.met
        print()
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
