"""Several noise models at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from bayeslin.arrays import Array, Indices
from bayeslin.errors import InputError
from bayeslin.model.noise.noise import Noise, NormalNoise, Stated, Survey
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.summary.observations import Covariates
from bayeslin.summary.problem import Problem


def summed(*given: Noise) -> Noise:
    """The sum of some noise models. Their order changes nothing."""
    every = [part for each in given for part in each.parts]
    parts = sorted((p for p in every if p != NormalNoise()), key=lambda p: (_leads(p), p.name))
    for index, one in enumerate(parts):
        for other in parts[index + 1 :]:
            if reason := conflict(one, other):
                raise InputError(
                    f"{one.spelling} does not combine with {other.spelling}: {reason}."
                )
    if len(parts) > 1:
        return Sum(tuple(parts))
    return parts[0] if parts else NormalNoise()


def _leads(noise: Noise) -> bool:
    return noise.is_correlated or noise.reads_level


def conflict(one: Noise, other: Noise) -> str | None:
    """Why two noise models cannot be added, with a remedy; if that is so."""
    for first, second in ((one, other), (other, one)):
        if first.name == "auto":
            return "it chooses among noise models itself. Give a list of the sums to compare"
        if first.name == "robust":
            return "it stands in for a model of the noise. Use one of the two"
        if first.name == second.name:
            return "a sum takes one of each kind. Give that one all that it needs"
        if _leads(first) and (_leads(second) or not second.is_gaussian):
            return (
                "no exact posterior is known for the two together. Keep the one that matters "
                'more; either can go with Spread or "scatter"'
            )
    return None


@dataclass(frozen=True)
class Sum(Noise):
    """Each of the `members` changes the variance in turn. One may bring tails or a correlation."""

    members: tuple[Noise, ...]

    name = "sum"

    def __post_init__(self) -> None:
        for flag in ("depends_on_mean", "is_correlated", "is_tilted", "reads_level"):
            object.__setattr__(self, flag, any(getattr(each, flag) for each in self.members))

    def _all(self, name: str) -> Iterator[Any]:
        return (item for each in self.members for item in getattr(each, name))

    @property
    def parts(self) -> tuple[Noise, ...]:
        """The members."""
        return self.members

    @property
    def lead(self) -> Noise:
        """The last, which is the one that ties rows together if any does."""
        return self.members[-1]

    @property
    def variables(self) -> tuple[str, ...]:
        """Those of all."""
        return tuple(self._all("variables"))

    @property
    def places(self) -> tuple[str, ...]:
        """Those of all."""
        return tuple(self._all("places"))

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """Those of all."""
        return tuple(self._all("hyperparameters"))

    @property
    def names(self) -> list[str]:
        """Those of all."""
        return list(self._all("names"))

    @property
    def reported(self) -> list[str]:
        """Those of all."""
        return list(self._all("reported"))

    @property
    def tails(self) -> float:
        """The heaviest."""
        return min(each.tails for each in self.members)

    def surveyed(self, problem: Problem) -> Survey:
        """Each one's, by its name."""
        return {each.name: each.surveyed(problem) for each in self.members}

    def knowing(self, survey: Survey) -> Self:
        """The same, with what each has surveyed."""
        members = tuple(each.knowing(survey.get(each.name, {})) for each in self.members)
        return replace(self, members=members, survey=survey)

    def suited_to(self, problem: Problem, columns: Indices) -> tuple[Hyperparameter, ...]:
        """Those of all."""
        return tuple(h for each in self.members for h in each.suited_to(problem, columns))

    def log_tilt(self, theta: Theta) -> Array | float:
        """That of all."""
        return sum(each.log_tilt(theta) for each in self.members)

    def variance(self, rows: Covariates, theta: Theta, mean: Array | None) -> Array:
        """Each takes the variances from the one before."""
        for each in self.members:
            rows = Covariates(each.variance(rows, theta, mean), rows.columns)
        return rows.relative

    def check(self, stated: Stated) -> None:
        """Refuse what any of them refuses."""
        for each in self.members:
            each.check(stated)

    @property
    def label(self) -> str:
        """Its name in the table of models."""
        return " + ".join(each.label for each in self.members)

    def describe(self) -> str:
        """The model in a few words."""
        return _joined([each.describe() for each in self.members], "normal")

    def sentence(self, normal: str) -> str:
        """The model in full."""
        return _joined([each.sentence("normal") for each in self.members], "normal")


def _joined(phrases: list[str], common: str) -> str:
    """Phrases, with one that does not begin with the `common` word first, and that word once."""
    first, *others = sorted(phrases, key=lambda phrase: phrase.startswith(common))
    rest = (each.removeprefix(common).lstrip(", ").removeprefix("and ") for each in others)
    return "; ".join([first, *rest])
