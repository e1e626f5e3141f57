"""What was done, in words."""

from dataclasses import dataclass

from bayeslin.design.spec import ModelSpec
from bayeslin.errors import TooFewRowsError, listed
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
    compared = not model.model_space.is_single
    noise = ", or ".join(each.describe() for each in model.noise)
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
    spread = "equal for each formula, then uniform within its ranges"
    model_prior = ("uniform" if len(model.formulas) == 1 else spread) if compared else None
    if model.model_space.has_maybe:
        subsets = "uniform" if model.model_prior == "uniform" else "beta-binomial(1, 1)"
        within = f"{model_prior}; within each, " * (len(model.model_space.candidates) > 1)
        model_prior = f"{within}{subsets} over the subsets"
    try:
        accuracy = tuple(analysis.comparison.accuracy())
    except TooFewRowsError:
        accuracy = ()
    prior = model.prior.describe(compared)
    if penalties := analysis.summary.design.plan.penalties:
        prior = f"normal with a half-Cauchy scale on {listed(penalties)}; otherwise {prior}"
    if model.bounds:
        prior += f"; with {bounds_in_words(model)}"
    return Method(model.formulas, prior, noise, model.sigma is not None, model_prior, accuracy)


def bounds_in_words(model: ModelSpec) -> str:
    """The bounds as inequalities."""
    each = (
        f"{low:g} ≤ {name} ≤ {high:g}".removeprefix("-inf ≤ ").removesuffix(" ≤ inf")
        for name, low, high in model.bounds
    )
    return listed(each, 50)


def origin(name: str) -> str:
    """Where the values of sigma, weights or counts came from."""
    return "the given array" if name.endswith("=") else f"the column {name}"
