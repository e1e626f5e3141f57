"""What follows from a summary, each piece worked out when it is first asked for."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, rows_times
from bayeslin.caching import cached_property, remembered
from bayeslin.design.covariates import NoiseDesign
from bayeslin.design.printed import in_order_of_terms, names_at
from bayeslin.design.reparameterise import BasisMap
from bayeslin.design.rows import check_sizes
from bayeslin.design.shapes import ShapeDesign, check_shapes, shape_designs
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError, TooFewRowsError, unknown
from bayeslin.inference.checks.noise_floor import NoiseFloor
from bayeslin.inference.comparison import ModelComparison
from bayeslin.inference.likelihood import max_log_likelihood
from bayeslin.inference.posterior.absorbed import WithAbsorbed
from bayeslin.inference.posterior.component import Component, Draws
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.posterior.projection import Projection
from bayeslin.inference.posterior.sandwich import Sandwich, sandwiched
from bayeslin.inference.posterior.shared_draws import SharedDraws
from bayeslin.inference.settings import Settings
from bayeslin.inference.shapes.tangent import tangent, with_sandwich
from bayeslin.inference.shapes.weighing import check_comparable, learn_shapes
from bayeslin.inference.weighing import check, compare_models
from bayeslin.model.noise import Noise, Robust
from bayeslin.model.noise.noise import Survey
from bayeslin.names import matched
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.distributions.transformed import Transformed
from bayeslin.numerics.integration import Accuracy
from bayeslin.progress import progress
from bayeslin.reading.data_summary import MAX_CELLS, DataSummary
from bayeslin.reading.observing import observations_of
from bayeslin.reading.stored_rows import rows_behind
from bayeslin.results.redundancy import Redundancy
from bayeslin.results.selection import Selection
from bayeslin.summary.observations import Observations
from bayeslin.summary.problem import Problem
from bayeslin.summary.shapes import CANDIDATE, Shaping

_SHARED_DRAWS = 8192


@dataclass(frozen=True)
class Saved:
    """What a file holds in place of the rows, for a noise model that needs them."""

    comparison: ModelComparison
    log_likelihood: Array
    best: "Analysis | None"
    squares: tuple[float, float] = (np.nan, np.nan)  # about the curve, and about the mean


@dataclass(frozen=True)
class Analysis:
    """The comparison and the posterior of a summary, with names attached.

    Every sd of the prior is multiplied by `stretch`. A loaded fit has the `surveys` that its noise
    models made of the rows, and any `noise_floor` that they showed.
    """

    summary: DataSummary
    stretch: float = 1.0
    saved: Saved | None = None
    surveys: Sequence[Survey] | None = None
    noise_floor: NoiseFloor | None = None

    @property
    def model(self) -> ModelSpec:
        """What was asked for."""
        return self.summary.model

    @cached_property
    def basis_map(self) -> BasisMap:
        """The working columns."""
        return BasisMap(self.summary.design)

    @cached_property
    def problem(self) -> Problem:
        """The rows, as inference takes them."""
        basis_map, summary = self.basis_map, self.summary

        def observations() -> Observations:
            return observations_of(basis_map, summary, rows_behind(summary, None, {}))

        check_sizes(summary.design.extents)
        labels = self.noise_design.labels if summary.statistics.rows else {}
        return basis_map.problem(summary.statistics, remembered(observations), labels)

    @cached_property
    def noise_design(self) -> NoiseDesign:
        """The columns that the noise models read."""
        return NoiseDesign(self.basis_map)

    @cached_property
    def noises(self) -> tuple[Noise, ...]:
        """The model's `noise_models`, each knowing what it needs of the rows."""
        noises = self.model.noise_models
        if not self.summary.statistics.rows:
            return noises
        return tuple(
            noise.knowing(
                self.surveys[index]
                if self.surveys is not None and noise.needs_rows
                else noise.surveyed(self.tangent() if self._is_on_tangent else self.problem)
            )
            for index, noise in enumerate(noises)
        )

    @property
    def _is_on_tangent(self) -> bool:
        """Whether there is a sandwich of a shape, which comes after the shape is found."""
        return isinstance(self.model.noise[0], Robust) and self.model.has_shapes

    def tangent(self, rows: Observations | None = None) -> Problem:
        """The linear model at the winning shape's best fit."""
        component, columns = self._winner(self.by_likelihood), self.comparison.winner.columns
        rows = rows or self.problem.observations()
        return tangent(self.problem, rows, component, columns, self.winning_shapes.slopes)

    @staticmethod
    def _winner(posterior: Posterior) -> Component:
        return max(posterior.members, key=lambda member: member[1])[0]

    @property
    def settings(self) -> Settings:
        """How the candidates are weighed."""
        return self._settings(self.model.noise if self._is_on_tangent else self.noises)

    def _settings(self, noises: tuple[Noise, ...]) -> Settings:
        model, count, trends = (
            self.model,
            len(self.model.noise),
            list(dict.fromkeys(self.model.trends)),
        )
        starts = (count * trends.index(time) for time in model.trends if len(trends) > 1)
        offered = tuple(tuple(range(start, start + count)) for start in starts)
        uniform = model.model_prior == "uniform"
        return Settings(
            noises, model.search, uniform, model.seed, self.stretch, offered, model.is_weighed
        )

    def check(self) -> None:
        """Refuse options that cannot serve these candidates."""
        check_sizes(self.summary.design.extents)
        if self.model.has_shapes:
            check_shapes(self.summary.design)
            if self.summary.kept and not self.model.is_single:
                with suppress(TooFewRowsError):  # it is checked again when it is solved
                    posed = self.basis_map.candidates, self.model.prior
                    check_comparable(self.problem, self._shapings, *posed)
            return
        check(self.basis_map.candidates, self.model.prior, self._settings(self.model.noise_models))

    @cached_property
    @progress("Fitting")
    def comparison(self) -> ModelComparison:
        """What weighing the candidates came to."""
        if self.saved and self.stretch == 1:
            return self.saved.comparison
        posed = self.basis_map.candidates, self.model.prior, self.settings
        if self.model.has_shapes:
            return learn_shapes(self.problem, self._shapings, *posed)
        return compare_models(self.problem, *posed)

    @cached_property
    def _shapings(self) -> list[Shaping]:
        shapes = self.problem.observations().shapes
        assert shapes is not None
        return [own.shaping(shapes.inputs) for own in shape_designs(self.summary.design)]

    @cached_property
    def winning_shapes(self) -> ShapeDesign:
        """Those of the most probable candidate."""
        return ShapeDesign(self.summary.design, int(self.comparison.models.candidate[0]))

    @cached_property
    def of_coefficients(self) -> Posterior:
        """The posterior; or with shapes the winner's, since unknowns differ in meaning by model."""
        if not self.model.has_shapes or len(self.posterior.members) == 1:
            return self.posterior
        return Posterior.of([(self._winner(self.posterior), 1.0)])

    def _drawn(self, posterior: Posterior) -> SharedDraws:
        count = _SHARED_DRAWS // (1 if posterior.size < 300 else 2)
        return SharedDraws(posterior, count, self.model.seed)

    @cached_property
    def _shared(self) -> Callable[[Posterior], SharedDraws]:
        return remembered(self._drawn)

    def shared_draws(self, posterior: Posterior, rows: Matrix, whole: bool = False) -> list[Draws]:
        """The draws at which all the answers that need any are worked out.

        Unless they must be `whole`, coefficients that the `rows` do not read may be left at zero.
        Under a sandwich they keep their scores, and take the rows' fewest degrees of freedom.
        """
        if self.sandwich is None or self.model.has_shapes:
            return self._shared(posterior).read_by(None if whole else rows)
        fewest = float(np.fmin.reduce(self.dof(rows), initial=np.inf))
        own = sandwiched(self.comparison.posterior, self.sandwich, fewest)
        return self._drawn(self._with_levels(own)).read_by(None)

    @cached_property
    def _generators(self) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.model.seed)

    def fresh_generator(self) -> np.random.Generator:
        """For the errors of some new readings, which are independent of those asked for before."""
        return np.random.default_rng(self._generators.spawn(1)[0])

    @cached_property
    def selection(self) -> Selection:
        """The comparison by term."""
        return Selection(self.summary.design.plan, self.comparison)

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior of the working coefficients, averaged over the candidates."""
        if self.sandwich is None:
            return self.by_likelihood
        if self.model.has_shapes:
            slots = np.append(self.comparison.winner.columns, self.winning_shapes.slots)
            return Posterior.of(
                [(with_sandwich(self._winner(self.by_likelihood), self.sandwich, slots), 1.0)]
            )
        return self._with_levels(sandwiched(self.comparison.posterior, self.sandwich))

    @cached_property
    def by_likelihood(self) -> Posterior:
        """The same, before any sandwich takes the place of its covariance."""
        return self._with_levels(self.comparison.posterior)

    def _with_levels(self, posterior: Posterior) -> Posterior:
        return WithAbsorbed(posterior, levels) if (levels := self.problem.absorbed) else posterior

    @cached_property
    def sandwich(self) -> Sandwich | None:
        """That of Robust."""
        if not isinstance(self.model.noise[0], Robust) or self.comparison.fits_exactly:
            return None
        return Sandwich(
            self.noises[0].survey, self.problem.count - int(self.comparison.models.rank[0])
        )

    def dof(self, rows: Matrix) -> Array:
        """The degrees of freedom that the sandwich gives some products with the coefficients."""
        assert self.sandwich is not None
        levels = self.problem.absorbed
        return self.sandwich.dof(levels.split(rows)[0] if levels else rows)

    @cached_property
    def posterior_for_checks(self) -> Posterior | None:
        """The same, with leverages that are quick to find; None if no such are near enough."""
        if not (levels := self.problem.absorbed):
            return self.by_likelihood
        if (errors := levels.errors.for_checks(self.summary.statistics.rows)) is None:
            return None
        return WithAbsorbed(self.comparison.posterior, replace(levels, errors=errors))

    @cached_property
    def written_out(self) -> "Analysis":
        """The same, with a column for each level of any category that is absorbed."""
        return Analysis(self.summary.written_out()) if self.problem.absorbed else self

    @cached_property
    def accuracy(self) -> Accuracy:
        """How the posterior was found, and its error."""
        return self.comparison.accuracy

    @cached_property
    def is_proper(self) -> bool:
        """Whether every prior is proper, so that the evidence has an absolute value."""
        proper = not self.model.has_shapes and self.model.prior.is_proper(self.basis_map.candidates)
        return (
            proper and self.model.sigma is not None and not self.model.x_sigma + self.model.x_ratio
        )

    def columns_of(self, index: int) -> Indices:
        """The working columns of a row of the table of models."""
        models = self.comparison.models
        return self.basis_map.candidates.columns_of(models.candidate[index], models.chosen[index])

    def members(self) -> dict[str, "Analysis"]:
        """With shapes, each model that the average has, as the whole of an analysis; by label."""
        comparison, found = self.comparison, {}
        own = {(c.rule.theta[CANDIDATE][0], c.noise): c for c, _ in self.posterior.members}
        for index, (candidate, noise) in enumerate(
            zip(comparison.models.candidate, comparison.models.noise, strict=True)
        ):
            if component := own.get((candidate, self.noises[noise])):
                alone = replace(
                    comparison, find_posterior=partial(Posterior.of, [(component, 1.0)])
                )
                saved = Saved(alone, self.models["log_likelihood"], None)
                found[self.labels[index]] = replace(self, saved=saved)
        return found

    def alone(self, index: int) -> "Analysis":
        """A row of the table of models, fitted alone to the same rows with the same options."""
        model, row, columns = (
            self.model,
            self.comparison.models[index : index + 1],
            self.columns_of(index),
        )
        if model.is_single:
            return self
        if self.saved and self.saved.best and not index:
            return self.saved.best
        names = {
            self.summary.design.plan.names[name] for name in self.basis_map.printed(columns)[0]
        }
        shapes = ShapeDesign(self.summary.design, int(row.candidate[0]))
        names |= {name for name, *_ in model.bounds if shapes.meant_by(name)}
        model = replace(
            model,
            formulas=tuple(self.selection.formulas(row)),
            noise=(model.noise[row.noise[0] % len(model.noise)],),
            prior=model.prior.within(self.basis_map.candidates, columns),
            bounds=tuple(bound for bound in model.bounds if matched(bound[0], names) in names),
            model_prior=None,
            search="auto",
            unlisted=(),
            is_weighed=False,
        )
        model = replace(
            model,
            x_sigma=tuple(each for each in model.x_sigma if each[0] in model.predictors),
            x_ratio=tuple(each for each in model.x_ratio if each[0] in model.predictors),
        )
        grouping = model.grouping if model.grouping in model.model_space.groupings else ""
        return Analysis(self.summary.narrowed(replace(model, grouping=grouping)))

    @cached_property
    def labels(self) -> list[str]:
        """A name for each row of the table of models."""
        table = self.models
        if "noise" not in table:
            return list(table["formula"])
        return [
            f"{formula} ({noise})"
            for formula, noise in zip(table["formula"], table["noise"], strict=True)
        ]

    @cached_property
    def models(self) -> dict[str, Any]:
        """The columns of the table of models."""
        models = self.comparison.models
        log_marginal = models.log_marginal
        table: dict[str, Any] = {"formula": self.selection.formulas(models)}
        if len(noises := self.model.noise) > 1:
            table["noise"] = [noises[index % len(noises)].label for index in models.noise]
        table |= {
            "size": models.rank + self.problem.spent,
            "log_likelihood": self._log_likelihoods(),
            "log_bayes_factor": log_marginal - log_marginal[0],
            "probability": models.probability,
        }
        if self.is_proper:
            table["log_evidence"] = log_marginal
            table["log_ockham_factor"] = log_marginal - table["log_likelihood"]
        return table

    @progress("Fitting")
    def _log_likelihoods(self) -> Array:
        """Each model's log likelihood, maximised over its coefficients and its noise."""
        if self.saved:
            return self.saved.log_likelihood
        models = self.comparison.models
        values = self.problem.log_likelihood(models.rss)
        if self.model.has_white_noise or not self.problem.rows:
            return values
        for index in np.flatnonzero(np.isfinite(values)).tolist():
            if (noise := self.noises[models.noise[index]]).is_white:
                continue
            if noise.reads_level or self.model.has_shapes:
                values[index] = np.nan  # with errors in x, the true values would each be free
            else:
                values[index] = max_log_likelihood(self.problem, noise, self.columns_of(index))
        return values

    @cached_property
    def log_evidence(self) -> float:
        """The log marginal likelihood, averaged over the candidates by their prior mass."""
        if not self.is_proper:
            cause = "a flat prior" if self.model.sigma is not None else "an unknown noise level"
            raise InputError(
                f"With {cause} the evidence has no absolute value. To compare formulas, pass "
                "them as a list and read `models`; or give both sigma= and prior=Normal(sd=...)."
            )
        return self.comparison.log_evidence

    @property
    def redundant(self) -> Indices:
        """The working columns that some candidate drops."""
        return self.comparison.redundant

    @cached_property
    def redundancy(self) -> Redundancy:
        """The sums of columns, and the absorbed levels, that the rows say nothing of."""
        return Redundancy(self.summary, self.problem, self.basis_map.candidates, self.comparison)

    @property
    def has_redundancy(self) -> bool:
        """Whether some products with the coefficients are `inestimable`."""
        return bool(self.redundancy.relations.size or len(self.redundancy.levels))

    def inestimable(self, rows: Matrix) -> Array:
        """Which rows the data cannot answer for."""
        return self.redundancy.inestimable(rows)

    @cached_property
    def shown(self) -> Indices:
        """The printed coefficients, less those that are redundant in every candidate."""
        used = np.zeros(self.summary.design.plan.size)
        if self.model.has_shapes:
            used[np.append(self.comparison.winner.columns, self.winning_shapes.slots)] = 1
        else:
            used[self.basis_map.coefficients_of(self.comparison.used)] = 1
        shown = abs(self.basis_map.to_printed) @ used
        shown[self.redundancy.levels] = 0
        return in_order_of_terms(self.summary.design.plan, np.flatnonzero(shown))

    @cached_property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        return names_at(self.summary.design.plan, self.shown)

    def rows_named(self, names: Sequence[str]) -> Matrix:
        """The rows that give some coefficients. Levels are named only if one is asked for."""
        plan = self.summary.design.plan
        ordinary = self.shown[self.shown < len(plan.names)]
        index = dict(zip(names_at(plan, ordinary), ordinary.tolist(), strict=True))
        if not index.keys() >= set(names):
            index = dict(zip(self.names, self.shown.tolist(), strict=True))
        for name in (names := [matched(name, index) for name in names]):
            if name not in index:
                raise InputError(unknown("coefficient", name, index))
        return self.basis_map.to_printed[[index[name] for name in names]]

    @cached_property
    def to_coefficients(self) -> Matrix:
        """The rows that give the coefficients."""
        return self.basis_map.to_printed[self.shown]

    def project(self, rows: Matrix, estimable: bool = False) -> Distribution:
        """The products of rows with the coefficients; if asked, only those that are `estimable`."""
        with np.errstate(over="ignore"):
            sizes = np.ravel(abs(rows).sum(axis=1))
        absent = ~np.isfinite(sizes)
        if absent.any():
            rows, sizes = np.where(absent[:, None], 0, dense(rows)), np.where(absent, 0, sizes)
        if estimable and self.has_redundancy:
            absent |= self.inestimable(rows)
        extreme = (sizes > 1e40) | ((sizes > 0) & (sizes < 1e-40))  # as for high powers of 1e20
        if extreme.any():
            units = np.where(extreme, np.maximum(sizes, np.finfo(float).tiny), 1.0)
            rows = rows_times(rows, 1 / units)
        projection = Projection(
            self.of_coefficients,
            rows.__getitem__,
            rows.shape[0],
            absent=absent if absent.any() else None,
        )
        return Transformed.scaled(projection, units) if extreme.any() else projection

    @cached_property
    def covariance(self) -> Array:
        """The covariance of the coefficients."""
        if len(self.shown) ** 2 > MAX_CELLS:
            raise InputError(
                f"The covariance of {len(self.shown):,} coefficients is too large to hold. Use "
                "contrast() for the sums of them that you need."
            )
        covariance = self.of_coefficients.covariance(self.to_coefficients)
        if self.posterior.has_variance:
            heavy = np.flatnonzero(self.posterior.unbounded(self.to_coefficients))
            covariance[np.ix_(heavy, heavy)] = np.where(np.eye(len(heavy)), np.inf, np.nan)
            return covariance
        undefined = np.where(np.eye(len(covariance)), np.inf, np.nan)
        return np.where(covariance == 0, 0.0, undefined)
