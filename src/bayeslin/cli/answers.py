"""A question's answer as a table, as CSV or as JSON."""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import bayeslin as bl
from bayeslin.cli.mistakes import with_flags
from bayeslin.cli.records import as_text, notes_json, print_json, record, records, write_csv
from bayeslin.display.answers import LaidOut, laid_out
from bayeslin.formatting import text
from bayeslin.results.checks.loo import Loo


@dataclass(frozen=True)
class Answer:
    """What Python returned, with the `level` of its intervals.

    Attributes:
        is_csv: Whether it is printed as CSV by default, in place of a table.
        own: Prints it in place of the usual table or JSON, given whether JSON is wanted.
    """

    value: Any
    level: float = 0.95
    is_csv: bool = False
    own: Callable[[bool], None] | None = None

    def laid_out(self) -> LaidOut:
        """Its table and remarks, with any advice in the command's spelling."""
        table, remarks = laid_out(self.value, self.level)
        return LaidOut(table, [(label, with_flags(words)) for label, words in remarks])

    def as_text(self) -> str:
        """Its table and remarks as plain text."""
        table, remarks = self.laid_out()
        if isinstance(self.value, float):
            return table.rows[0][1]
        lines = (text.hanging(f"{label}: ", words) for label, words in remarks)
        return "\n".join([text.table(table), *lines])

    def columns(self) -> dict[str, list[Any]]:
        """For programs: the labels of the rows, and then every figure in full."""
        value = self.value
        if isinstance(value, float):
            return {"probability": [value]}
        if isinstance(value, Mapping):
            return {name: [figure] for name, figure in value.items()}
        if isinstance(value, Loo):
            return value.table()
        frame = value.to_frame(self.level) if isinstance(value, bl.Estimate) else value
        table, labels = {str(name): frame[name].tolist() for name in frame}, {}
        for depth, name in enumerate(frame.index.names):
            heading = name or "name"
            if heading in table:
                heading += "_"
            labels[heading] = frame.index.get_level_values(depth).tolist()
        return {name: list(map(_plain, column)) for name, column in (labels | table).items()}

    def as_json(self) -> dict[str, Any]:
        """The rows and the notes, with what else an estimate states."""
        found = {
            "rows": records(self.columns()),
            "notes": notes_json(getattr(self.value, "notes", ())),
        }
        if isinstance(self.value, bl.Estimate):
            stated = ("probability", "monte_carlo_error")
            found |= record({n: getattr(self.value, n) for n in stated if hasattr(self.value, n)})
        return found

    def show(self, as_json: bool, as_csv: bool) -> None:
        """Print it. With CSV, any remarks go to standard error."""
        if self.own and not as_csv:
            self.own(as_json)
        elif as_json:
            print_json(self.as_json())
        elif as_csv or self.is_csv:
            table = self.columns()
            write_csv(
                list(table), (list(map(_cell, row)) for row in zip(*table.values(), strict=True))
            )
            for label, words in self.value.remarks() if isinstance(self.value, bl.Estimate) else ():
                print(f"{label}: {text.printable(with_flags(words))}", file=sys.stderr)
        else:
            print(self.as_text())


def _plain(cell: Any) -> Any:
    return str(cell).removesuffix(" 00:00:00") if hasattr(cell, "isoformat") else cell


def _cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return as_text(cell)
    return "" if isinstance(cell, float) and math.isnan(cell) else cell
