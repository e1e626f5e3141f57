"""The result of fitting: its questions, with the ways to show it and to save it."""

import os
from collections.abc import Mapping
from typing import Any

from bayeslin.caching import cached_property
from bayeslin.display import notebook, text
from bayeslin.progress import progress
from bayeslin.results.analysis import Analysis
from bayeslin.results.fit import Results
from bayeslin.results.transforms.fit import AcrossTransforms
from bayeslin.results.transforms.weighing import Transforms
from bayeslin.storage import saving
from bayeslin.writing import write_atomically


class Fit(Results):
    """A posterior over candidates and their coefficients. What it reports is averaged over them.

    Make one with `bayeslin.fit`. It never changes: `update` returns another.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return restored, (saving.pickled(self._state), dict(self._summary.model.functions))

    @progress("Saving")
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one JSON file for `bayeslin.load`, with no code and no rows in it."""
        saving.save(self._state, path)

    @progress("Plotting")
    def plot(
        self, kind: str | None = None, x: str | None = None, ax: Any = None, **options: Any
    ) -> Any:
        """Draw a picture with Matplotlib and return its Axes, or an array of them.

        With no `kind`, the picture is chosen to suit the model.
        """
        from bayeslin.display.plots import plot

        return plot(self, kind, x, ax, **options)

    @progress("Writing the report")
    def report(
        self,
        path: str | os.PathLike[str],
        data: Any = None,
        *,
        title: str | None = None,
        labels: Mapping[str, str] | None = None,
        answers: Mapping[str, Any] | None = None,
        **arrays: Any,
    ) -> None:
        """Write one HTML page that runs no script and fetches nothing.

        `labels` maps columns to the words on their axes, and `answers` headings to what questions
        returned. A fit that keeps no rows needs `data` again to show them and their residuals.
        """
        from bayeslin.display.report import page

        write_atomically(
            path, page(self, data, title=title, labels=labels, answers=answers, **arrays)
        )

    @progress("Summing up")
    def __repr__(self) -> str:
        return text.fit(self)

    def _repr_html_(self) -> str:
        return notebook.fit(self)


class FitAcrossTransforms(AcrossTransforms, Fit):
    """A fit that compares transforms of the response, or learns one."""

    @cached_property
    def best(self) -> Fit:  # type: ignore[override]
        """The most probable candidate fitted alone, on the scale of its own left side."""
        return Fit(self._analysis.alone(0))


def fit_of(state: Analysis | Transforms) -> Fit:
    """The face for what was loaded."""
    return FitAcrossTransforms(state) if isinstance(state, Transforms) else Fit(state)


def restored(state: Any, functions: Any) -> Fit:
    """A fit that was pickled."""
    return fit_of(saving.unpickled(state, functions))
