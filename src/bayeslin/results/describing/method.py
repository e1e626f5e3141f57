"""What was done, in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from bayeslin.design.spec import ModelSpec
from bayeslin.errors import TooFewRowsError, listed
from bayeslin.formula.model_space import expression_in
from bayeslin.inference.comparison import SubsetAccuracy
from bayeslin.model.noise import Noise
from bayeslin.results.analysis import Analysis


@dataclass(frozen=True)
class Method:
    """The model as phrases. `accuracy` has a sentence for whatever is not exact."""

    formulas: tuple[str, ...]
    prior: str
    noise: str
    noise_is_known: bool
    model_prior: str | None
    accuracy: tuple[str, ...] = ()


def method_of(analysis: Analysis) -> Method:
    """The method behind an analysis."""
    model = analysis.model
    try:
        accuracy = tuple(_accuracy_in_words(analysis))
    except TooFewRowsError:
        accuracy = ()
    return Method(
        model.formulas,
        prior=_prior_in_words(analysis),
        noise=_noise_in_words(analysis),
        noise_is_known=model.sigma is not None,
        model_prior=model_prior_in_words(model),
        accuracy=accuracy,
    )


def _noise_in_words(analysis: Analysis) -> str:
    model = analysis.model
    noise = ", or ".join(each.describe() for each in noises_of(analysis))
    if model.correlated:
        noise += ", with the given covariance"
    elif isinstance(model.sigma, str):
        noise += f", with each row's sd from {origin(model.sigma)}"
    elif model.sigma is not None:
        noise += f", with known sd {model.sigma:g}"
    else:
        noise += ", of unknown level"
        if model.weights:
            noise += f", with relative precisions from {origin(model.weights)}"
    if model.discount:
        noise += f"; each row discounts those before by {model.discount:g}"
    if model.counts:
        noise += f"; counts from {origin(model.counts)}"
    return noise


def _prior_in_words(analysis: Analysis) -> str:
    model = analysis.model
    compared = not model.model_space.is_single
    prior = model.prior.describe(compared)
    if penalties := analysis.summary.design.plan.penalties:
        prior = f"normal with a half-Cauchy scale on {listed(penalties)}; otherwise {prior}"
    if model.has_shapes:
        shapes = "uniform over the shapes that the curve can take, and flat on their sizes"
        prior = shapes if model.prior.is_flat_alone else f"{prior}; otherwise {shapes}"
        if compared:
            prior += "; for the evidence, Zellner-Siow on those sizes"
    if model.bounds:
        prior += f"; with {bounds_in_words(model)}"
    return prior


def model_prior_in_words(model: ModelSpec) -> str | None:
    """The prior over the candidates, if there are several."""
    space = model.model_space
    over_candidates = "equal for each formula, then uniform within its ranges"
    if len(model.formulas) == 1:
        over_candidates = "uniform"
    if not space.has_maybe:
        return None if space.is_single else over_candidates
    subsets = "uniform" if model.model_prior == "uniform" else "beta-binomial(1, 1)"
    within = f"{over_candidates}; within each, " if len(space.candidates) > 1 else ""
    return f"{within}{subsets} over the subsets"


def noises_of(analysis: Analysis) -> tuple[Noise, ...]:
    """The noise models, with what they know of the rows if those are enough."""
    try:
        return analysis.noises
    except TooFewRowsError:
        return analysis.model.noise_models


def _accuracy_in_words(analysis: Analysis) -> Iterator[str]:
    accuracy = analysis.comparison.accuracy
    if isinstance(accuracy, SubsetAccuracy):
        yield _subsets_in_words(accuracy)
    elif not accuracy.exact:
        how = "on a grid" if accuracy.method == "grid" else f"by {accuracy.method}"
        errors = f"The error of a mean is about {accuracy.mean_error:.1g} of its sd"
        if len(analysis.comparison.models) > 1:
            errors += f", and that of a log Bayes factor {2**0.5 * accuracy.log_evidence_error:.1g}"
        yield f"Some unknowns were integrated {how}. {errors}."


def _subsets_in_words(accuracy: SubsetAccuracy) -> str:
    if accuracy.effective_size is not None:
        return (
            f"Subsets were drawn jointly with the other unknowns, in {accuracy.evaluations:,} "
            "draws of adaptive importance sampling, so all figures are estimates. The Monte Carlo "
            f"error of an inclusion probability is at most {accuracy.inclusion_error:.4f}, that of "
            f"a mean about {accuracy.mean_error:.1g} of its sd, and that of a log Bayes factor "
            f"{2**0.5 * accuracy.log_evidence_error:.1g}. Intervals come from "
            f"{accuracy.interval_models:,} models: the leading ones, which alone are listed, and "
            "draws that stand for the rest."
        )
    exact, drawn = "probabilities, means and sds", "Intervals"
    if accuracy.sampled_sds and not accuracy.whole:
        exact, drawn = "probabilities and means", "Sds and intervals"
    said = f"Every subset was weighed, so {exact} are exact."
    if accuracy.evaluations:
        said = (
            f"Subsets were sampled in {accuracy.evaluations:,} steps, so all figures but the Bayes "
            "factors are estimates. The Monte Carlo error of an inclusion probability is at most "
            f"{accuracy.inclusion_error:.4f}."
        )
    if accuracy.exact:
        return f"{said} So are the intervals."
    source = "that hold all the probability" if accuracy.whole else "drawn to stand for all"
    each = ", each taken as one distribution of its mean and sd" if accuracy.matched else ""
    return f"{said} {drawn} come from {accuracy.interval_models:,} models {source}{each}."


def bounds_in_words(model: ModelSpec) -> str:
    """The bounds as inequalities."""
    each = (
        f"{low:g} ≤ {name} ≤ {high:g}".removeprefix("-inf ≤ ").removesuffix(" ≤ inf")
        for name, low, high in model.bounds
    )
    return listed(each, 50)


def origin(name: str) -> str:
    """Where the values of sigma, weights or counts came from."""
    if name.endswith("="):
        return "the given array"
    return name if expression_in(name) else f"the column {name}"
