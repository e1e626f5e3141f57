"""The columns and the coefficients of a term whose effects vary by group."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from bayeslin.arrays import Indices
from bayeslin.design.blocks import Atom, Block, Shapes, coded, keys_of, lower_keys, names_of
from bayeslin.design.working import PrintedSpan, Working
from bayeslin.errors import InputError
from bayeslin.formula.terms import Factor

MOST_CORRELATED = 6


@dataclass(frozen=True)
class GroupTerm:
    """Some effects, each with a coefficient for every level of a `variable` and for an unseen one.

    Attributes:
        group: the variable's name for people.
        names: those of the effects: "1" for the intercept, and otherwise a coefficient's.
        effects: their working columns, apart from the groups. A correlated one's `name` is its
            position here.
        columns: (effects, levels + 1), the working column of each coefficient; or (effects, 1)
            where the groups are kept apart.
    """

    variable: str
    group: str
    names: tuple[str, ...]
    effects: tuple[Working, ...]
    columns: Indices

    @property
    def stems(self) -> list[str]:
        """The name of each effect's sd, with which those of its coefficients begin."""
        return [f"{name}|{self.group}" for name in self.names]

    @property
    def is_correlated(self) -> bool:
        """Whether the effects have a covariance, and not one sd between them."""
        return self.effects[0].name >= 0

    def scale_name(self, factor: Factor) -> str:
        """The name of the term's one scale: the bar's, its effect's, or a category's."""
        if self.is_correlated:
            return factor.source.label
        effect = dict(factor.options)["effects"][0]
        return self.stems[0] if len(self.names) == 1 else f"{effect.label}|{self.group}"


def check_distinct(terms: Iterable[GroupTerm]) -> None:
    """Refuse an effect that two terms of one candidate would share between them."""
    for stem, count in Counter(stem for term in terms for stem in term.stems).items():
        if count > 1:
            raise InputError(
                f"The effect {stem} is in two terms, since a bar implies an intercept. Write "
                "(x + z | g) to correlate all the effects, or (x | g) + (0 + z | g)."
            )


def effects_of(
    factor: Factor, blocks: list[Block], shapes: Shapes, penalty: int
) -> dict[str, Working]:
    """The working column of each effect, by name. The `blocks` lack the groups.

    Correlated effects have a prior that no change of their basis alters, so they are centred.
    """
    own = [block for pieces in coded(blocks) for block in pieces]
    names = {
        key: name if key else "1"
        for block in own
        for key, name in zip(keys_of(block), names_of(block), strict=True)
    }
    if len(names) < 2 or not dict(factor.options)["correlated"]:
        return {
            name: Working(key, -1, (), len(lower_keys(key)) == 1, penalty)
            for key, name in names.items()
        }
    if len(names) > MOST_CORRELATED:
        raise InputError(
            f"{factor.source.text} has {len(names):,} effects in each group, and at most "
            f"{MOST_CORRELATED} can be correlated. Write || for independent ones."
        )
    span = PrintedSpan({key: position for position, key in enumerate(names)}, shapes)
    return {name: span.working(key)._replace(penalty=penalty) for key, name in names.items()}


def in_group(effect: Working, level: Atom) -> Working:
    """An effect's column within one group, and zero elsewhere."""
    removed = tuple((tuple(sorted((*key, level))), how) for key, how in effect.removed)
    return effect._replace(key=tuple(sorted((*effect.key, level))), removed=removed)
