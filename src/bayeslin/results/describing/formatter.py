"""Columns written as arithmetic, for the fitted equation."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayeslin.arrays import Indices
from bayeslin.caching import cached_property
from bayeslin.design.blocks import Atom, Key
from bayeslin.design.calendar import number_of_level
from bayeslin.design.design import Design
from bayeslin.design.spec import is_calendar
from bayeslin.design.working import Working
from bayeslin.errors import listed
from bayeslin.formula.tree import Node
from bayeslin.model.terms.fourier import Fourier
from bayeslin.names import quoted


@dataclass(frozen=True)
class EquationFormatter:
    """Writes powers, levels and harmonics. A variable in `origins` is measured from there."""

    design: Design
    origins: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def _waves(self) -> dict[Atom, str]:
        waves = {}
        for part, basis in self.design.bases.items():
            if isinstance(basis, Fourier):
                angle = f"{2 * basis.size}*pi*{self._variable(part.variable)}/{basis.period!r}"
                for atom, wave in zip(part.atoms, ("sin", "cos"), strict=True):
                    waves[atom] = f"{wave}({angle.removesuffix('.0')})"
        return waves

    @cached_property
    def _names(self) -> dict[Atom, str]:
        parts = (part for block in self.design.plan.blocks for part in block)
        return {a: name for part in parts for a, name in zip(part.atoms, part.names, strict=False)}

    def can_write(self, column: Working) -> bool:
        """Whether a column is plain arithmetic, as splines and group effects are not."""
        return column.penalty < 0 and all(a.degree >= 0 or a in self._waves for a in column.key)

    def unwritten(self, columns: Iterable[int] | Indices) -> list[str]:
        """The terms behind those of the columns that cannot be written."""
        plan, terms = self.design.plan, []
        for column in (plan.working[index] for index in columns):
            if column.penalty >= 0:
                terms.append(plan.penalties[column.penalty])
            elif not self.can_write(column):
                terms.append(":".join(map(self._whole, column.key)))
        return list(dict.fromkeys([*terms, *(term.label for term in plan.absorbed.values())]))

    def _whole(self, atom: Atom) -> str:
        """The name of the basis or the category that an atom is one column of."""
        name = self._names[atom]
        return name if atom.degree > 0 else name.rpartition("[")[0] or name

    def factors(self, key: Key) -> list[str]:
        """The factors of a column; none for the constant."""
        return [self._factor(atom) for atom in key]

    def _factor(self, atom: Atom) -> str:
        if atom.degree < 0:
            return self._waves[atom]
        if atom.degree == 0:
            node = self.design.model.model_space.variables[atom.variable]
            level = Node("string", atom.label)
            if is_calendar(node, self.design.model.functions):
                return f"({node.text} == {number_of_level(node.value, atom.label)})"
            return f"({Node('compare', ('==',), (Node('name', node.columns[0]), level)).text})"
        base = self._variable(atom.variable)
        if atom.label:
            base += f"[{atom.label}]"
        if origin := self.origins.get(atom.variable):
            base = f"({base} {'-' if origin > 0 else '+'} {repr(abs(origin)).removesuffix('.0')})"
        return base if atom.degree == 1 else f"{base}^{atom.degree}"

    def _variable(self, text: str) -> str:
        node = self.design.model.model_space.variables[text]
        if node.kind == "call" and node.value == "I":
            return text[1:]
        return text if node.kind in ("name", "call", "index") else f"({text})"

    def reach(self, key: Key) -> float:
        """The largest magnitude of a column within the range of the data."""
        total = 1.0
        for atom in (atom for atom in key if atom.degree > 0):
            extent = self.design.extents[atom.variable]
            ends = np.array([extent.low, extent.high]) - self.origins.get(atom.variable, 0.0)
            furthest = np.abs(ends[:, int(atom.label)] if atom.label else ends).max()
            with np.errstate(over="ignore"):
                total *= float(furthest**atom.degree)
        return total if 0 < total < math.inf else 1.0

    def about_the_middle(self) -> "EquationFormatter":
        """This spelling, with variables that lie far from zero measured from a round number."""
        origins = {}
        for text in self.design.plan.degrees:
            extent = self.design.extents[text]
            middle, width = float(extent.low + extent.high) / 2, float(extent.high - extent.low)
            if 0 < width < 4 * abs(middle):
                origins[text] = round(middle, -math.floor(math.log10(width / 4)))
        return replace(self, origins=origins)

    def remarks(self, keys: Iterable[Key]) -> list[str]:
        """What a reader must be told to evaluate these columns."""
        atoms = [atom for key in keys for atom in key]
        variables, extents = self.design.model.model_space.variables, self.design.extents
        dates = dict.fromkeys(
            text
            for atom in atoms
            if atom.degree and atom.variable in variables
            for text in map(quoted, variables[atom.variable].columns)
            if text in extents and extents[text].kind == "date"
        )
        if not dates:
            return []
        verb = "is" if len(dates) == 1 else "are"
        return [f"{listed(dates)} {verb} in days since 1970-01-01"]
