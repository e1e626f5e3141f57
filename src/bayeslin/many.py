"""Many fits of one model, by key."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bayeslin.api import Fit
from bayeslin.caching import cached_property
from bayeslin.display import text
from bayeslin.errors import InputError
from bayeslin.progress import progress
from bayeslin.results.batched import BatchedTables, Columns


class Fits(Mapping[Hashable, Fit]):
    """A mapping from each group, or each column of a response, to its `Fit`.

    A key that cannot be fitted is not in the mapping or the tables; `status` says why. Unless it
    `keeps_fits`, it holds only their tables and the latest, and makes any other again when asked.
    """

    def __init__(
        self,
        keys: Sequence[Hashable],
        names: Sequence[str],
        make: Callable[[int], Fit],
        batched: Sequence[BatchedTables],
        *,
        keeps_fits: bool = True,
    ) -> None:
        self._keys, self._names, self._make, self._batched = keys, list(names), make, batched
        self._keeps_fits = keeps_fits
        self._made: dict[int, Fit] = {}
        self._tables: dict[tuple[int, str], Columns] = {}

    def _fit(self, index: int) -> Fit:
        if (fit := self._made.get(index)) is None:
            if not self._keeps_fits:
                self._made.clear()
            fit = self._made[index] = self._make(index)
        return fit

    def _table(self, index: int, title: str) -> Columns:
        if (index, title) not in self._tables:
            self._tables[index, title] = self._fit(index).table(title)
        return self._tables[index, title]

    @cached_property
    def _apart(self) -> list[int]:
        done = np.concatenate([np.arange(0), *(batch.indices for batch in self._batched)])
        return np.setdiff1d(np.arange(len(self._keys)), done, assume_unique=True).tolist()

    @cached_property
    def _failures(self) -> dict[int, str]:
        failures = {}
        with progress("Fitting", len(self._apart)) as advance:
            for index in self._apart:
                try:
                    self._table(index, "models")
                    if not self._keeps_fits:
                        with suppress(InputError):  # it is raised if that table is asked for
                            self._table(index, "coefficients")
                except InputError as error:
                    failures[index] = str(error)
                advance(1)
        return failures

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {key: index for index, key in enumerate(self._keys) if index not in self._failures}

    def __getitem__(self, key: Hashable) -> Fit:
        if key not in self._places and key in self._keys:
            raise KeyError(f"{key!r} could not be fitted: {self._failures[self._keys.index(key)]}")
        return self._fit(self._places[key])

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    @cached_property
    def _index(self) -> Any:
        import pandas as pd

        if len(self._names) > 1:
            return pd.MultiIndex.from_tuples(self._keys, names=self._names)
        return pd.Index(self._keys, name=self._names[0])

    def statuses(self) -> dict[Hashable, str]:
        """ "ok" for each key, or the reason that it could not be fitted."""
        return {key: self._failures.get(index, "ok") for index, key in enumerate(self._keys)}

    @property
    def status(self) -> Any:
        """The same, as a series."""
        import pandas as pd

        return pd.Series(list(self.statuses().values()), self._index, name="status")

    @property
    def coefficients(self) -> Any:
        """Every fit's `coefficients`, stacked, by key and name."""
        return self._stacked("coefficients", "name")

    @property
    def models(self) -> Any:
        """Every fit's `models`, stacked, by key and rank."""
        return self._stacked("models", "rank")

    def _stacked(self, title: str, inner: str) -> Any:
        import pandas as pd

        pieces = []
        for batch in self._batched:
            table = batch.tables[title]
            indices = np.repeat(batch.indices, np.shape(next(iter(table.values())))[1])
            pieces.append(
                {"place": indices} | {name: np.ravel(column) for name, column in table.items()}
            )
        for place in (place for place in self._apart if place not in self._failures):
            table = self._table(place, title)
            pieces.append({"place": np.full(len(next(iter(table.values()))), place)} | table)
        if not pieces:
            raise InputError(f"Nothing could be fitted. {next(iter(self._failures.values()), '')}")
        columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[-1]}
        order = np.argsort(indices := columns.pop("place"), kind="stable")
        indices, columns = indices[order], {name: column[order] for name, column in columns.items()}
        labels = (
            columns.pop(inner)
            if inner in columns
            else np.arange(len(indices)) - np.searchsorted(indices, indices)
        )
        outer = self._index if len(self._names) > 1 else pd.MultiIndex.from_arrays([self._index])
        codes, levels = pd.factorize(labels)
        index = pd.MultiIndex(
            [*outer.levels, levels],
            [*(c[indices] for c in outer.codes), codes],
            names=[*self._names, inner],
            verify_integrity=False,
        )
        return pd.DataFrame(columns, index, copy=False)

    def __repr__(self) -> str:
        return text.fits(self.statuses())
