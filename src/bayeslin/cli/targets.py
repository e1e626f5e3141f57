"""The files that a command writes."""

from dataclasses import dataclass
from pathlib import Path

import bayeslin as bl
from bayeslin.errors import InputError


@dataclass(frozen=True)
class Targets:
    """Where to save the fit, its picture and its report."""

    save: Path | None = None
    plot: Path | None = None
    report: Path | None = None

    def apart_from(self, inputs: list[Path]) -> "Targets":
        """These targets, if writing them would destroy no input and none of the others."""
        given = [path.expanduser().resolve() for path in vars(self).values() if path]
        for target in given:
            if target.exists() and any(each.exists() and target.samefile(each) for each in inputs):
                raise InputError(
                    f"{target} is an input, and would be overwritten. Choose another name."
                )
            if given.count(target) > 1:
                raise InputError(f"{target} is named for two outputs. Give each its own name.")
            if not target.parent.is_dir():
                raise InputError(f"There is no folder {target.parent}. Make it, or choose another.")
        return self

    def write(self, fit: bl.Fit) -> None:
        """Write each. A fit with too few rows to answer is still saved, for more to be added."""
        if self.save:
            fit.save(self.save)
        fit.table("models")
        if self.plot:
            from bayeslin.display import plots

            plots.save(fit, self.plot)
        if self.report:
            fit.report(self.report)
