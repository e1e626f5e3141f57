"""The files that a command writes."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bayeslin as bl
from bayeslin.cli.asking import Asked
from bayeslin.data.source import Source
from bayeslin.display import plots
from bayeslin.display.answers import LaidOut
from bayeslin.display.plots.transect import column_count
from bayeslin.errors import InputError
from bayeslin.writing import check_writable

_MOST_CELLS = 30_000_000  # rows are drawn from memory, which must not grow with the file


@dataclass(frozen=True)
class Targets:
    """Where to save the fit, its picture and its report, and what those are to say."""

    save: Path | None = None
    plot: Path | None = None
    report: Path | None = None
    title: str | None = None
    labels: dict[str, str] | None = None
    asked: Sequence[Asked] = ()

    def apart_from(self, inputs: Collection[Path]) -> "Targets":
        """These targets, if each can be written, and would destroy no input nor any other."""
        if (self.title and not self.report) or (self.labels and not (self.plot or self.report)):
            raise InputError("--title goes with --report, and --label with that or with --plot.")
        given = [
            path.expanduser().resolve() for path in (self.save, self.plot, self.report) if path
        ]
        for target in given:
            if target.exists() and any(each.exists() and target.samefile(each) for each in inputs):
                raise InputError(
                    f"{target} is an input, and would be overwritten. Choose another name."
                )
            if given.count(target) > 1:
                raise InputError(f"{target} is named for two outputs. Give each its own name.")
            if not target.parent.is_dir():
                raise InputError(f"There is no folder {target.parent}. Make it, or choose another.")
            if target.is_dir():
                raise InputError(f"{target} is a folder. Name a file to write.")
            check_writable(target)
        if self.plot:
            plots.file_type(self.plot)
        return self

    def draw(self, fit: bl.Fit, source: Source | Path | None, answers: dict[str, LaidOut]) -> None:
        """Write the picture and the report, with the rows of `source` if the fit kept none."""
        if not (self.plot or self.report):
            return
        rows: dict[str, Any] = {"labels": self.labels} if self.labels else {}
        if source is not None and not fit.has_rows:
            if fit.rows_used * max(column_count(fit) + 1, 5) <= _MOST_CELLS:
                rows["data"] = source
            else:
                print(
                    "Note: the rows are too many to draw, so only the fit is shown.",
                    file=sys.stderr,
                )
        if self.plot:
            plots.save(fit, self.plot, None, **rows)
        if self.report:
            fit.report(self.report, title=self.title, answers=answers, **rows)
