"""The user's own words for columns: the option ``labels``."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bayeslin.display.plots.inside import model_of
from bayeslin.errors import InputError, unknown

if TYPE_CHECKING:
    from bayeslin.results.fit import Results


@dataclass(frozen=True)
class Labels:
    """Called with a column's name, or an expression such as log(y), it gives the words to show."""

    words: Mapping[str, str]

    @classmethod
    def checked(cls, fit: Results, given: object) -> Labels:
        """The option `labels`, which must map columns of the fit to text."""
        if given is None:
            return cls({})
        if not isinstance(given, Mapping) or not all(isinstance(v, str) for v in given.values()):
            raise InputError(
                f"plot: labels is {given!r}. Map columns to text, as in {{'dose': 'Dose (mg)'}}."
            )
        columns = model_of(fit).columns
        for name in given:
            if name not in columns:
                raise InputError("plot: in labels=: " + unknown("column", name, columns))
        return cls(dict(given))

    def __call__(self, text: str) -> str:
        if text in self.words or not self.words:
            return self.words.get(text, text)
        names = "|".join(map(re.escape, sorted(self.words, key=len, reverse=True)))
        # Quoted names and levels in brackets are matched whole, so that no part is renamed.
        pattern = rf"`([^`]*)`|\[[^]]*]|(?<![\w.])({names})(?![\w.(=])"
        return re.sub(pattern, lambda found: self.words.get(found[1] or found[2], found[0]), text)
