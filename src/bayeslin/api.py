"""The result of fitting: its questions, with the ways to show it and to save it."""

import os
from typing import Any

from bayeslin.display import notebook, text
from bayeslin.results.fit import Results
from bayeslin.storage import saving
from bayeslin.writing import write_atomically


class Fit(Results):
    """A posterior over candidates and their coefficients. What it reports is averaged over them.

    Make one with `bayeslin.fit`. It never changes: `update` returns another.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return restored, (saving.pickled(self._analysis), dict(self._summary.model.functions))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one JSON file for `bayeslin.load`, with no code and no rows in it."""
        saving.save(self._analysis, path)

    def plot(
        self, kind: str | None = None, x: str | None = None, ax: Any = None, **options: Any
    ) -> Any:
        """Draw a picture with Matplotlib and return its Axes, or an array of them.

        With no `kind`, the picture is chosen to suit the model.
        """
        from bayeslin.display.plots import plot

        return plot(self, kind, x, ax, **options)

    def report(self, path: str | os.PathLike[str], data: Any = None, **arrays: Any) -> None:
        """Write one HTML page that runs no script and fetches nothing.

        A fit that keeps no rows needs `data` again to show them and their residuals.
        """
        from bayeslin.display.report import page

        write_atomically(path, page(self, data, **arrays))

    def __repr__(self) -> str:
        return text.fit(self)

    def _repr_html_(self) -> str:
        return notebook.fit(self)


def restored(state: Any, functions: Any) -> Fit:
    """A fit that was pickled."""
    return Fit(saving.unpickled(state, functions))
