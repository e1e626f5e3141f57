"""The files of Stata, SPSS and SAS, by pyreadstat."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin.data.columns import Batch, Column, Labels, Remark, Request, label_of, row_place
from bayeslin.data.convert import convert
from bayeslin.data.opening import Unchanged
from bayeslin.data.options import File
from bayeslin.data.source import Source, Wanted, as_written
from bayeslin.errors import InputError, imported

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


class Statistical(Source):
    """A variable whose values all have labels is a category, unless numbers are asked for."""

    def __init__(self, file: Unchanged, options: File) -> None:
        options.refuse(f"a {file.path.suffix} file", but="encoding")
        self._file, self._encoding = file, options.encoding
        self.names = tuple(self._read(metadataonly=True)[1].column_names)

    def _read(self, **settings: Any) -> Any:
        library = imported("pyreadstat", "Stata, SPSS and SAS files need", "stats")
        read = getattr(library, READERS[self._file.path.suffix.lower()])
        with self._file.open() as data:
            try:
                return read(data, output_format="dict", encoding=self._encoding, **settings)
            except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
                raise InputError(
                    f"Cannot read {self._file.where}: {error}. Check that it is whole; if its "
                    "text is at fault, name its --encoding."
                ) from None

    def batches(self, wanted: Wanted, written: bool = False) -> Iterator[Batch]:
        """The whole file as one batch."""
        self.require(wanted)
        table, facts = self._read(usecols=None if written or not wanted else list(wanted))
        place = partial(row_place, where=self._file.where)
        remarks = []

        def column(name: str, kind: Request) -> Column:
            # These programs have no other missing value for text than the empty one.
            values = np.array([None if value == "" else value for value in table[name]], object)
            if not (labels := facts.variable_value_labels.get(name)):
                return convert(values, name, kind, place)
            seen = sorted({value for value in values if value is not None and value == value})
            if kind != "number" and all(value in labels for value in seen):
                coded = convert(values, name, "category", place)
                by_code = {label_of(value): labels[value] for value in seen}
                levels = tuple(dict.fromkeys(by_code.values()))
                named = replace(coded, levels=tuple(by_code[level] for level in coded.levels))
                return Labels(named.coded_as(levels), levels, declared=True)
            if special := [f"{label_of(v)} is {labels[v]!r}" for v in seen if v in labels][:4]:
                how = f"was read as its numbers, among which {', '.join(special)}"
                remarks.append(Remark("read-as", f"In {self._file.where}, {name!r} {how}."))
            return convert(values, name, kind, place)

        columns = {name: column(name, kind) for name, kind in wanted.items()}
        batch = Batch(columns, len(next(iter(table.values()))), place, remarks=tuple(remarks))
        text = {name: as_written(column(name, "category")) for name in table} if written else None
        yield replace(batch, written=text)
