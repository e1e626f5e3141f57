"""The methods paragraph: the model and its priors, fully enough for a reader to repeat the fit."""

import math
from collections.abc import Iterator

from bayeslin.errors import TooFewRowsError, counted, listed
from bayeslin.inference.rebate import FAIR
from bayeslin.model.priors.penalties import PLAUSIBLE
from bayeslin.model.terms import BASES
from bayeslin.results.analysis import Analysis
from bayeslin.results.describing.method import (
    bounds_in_words,
    method_of,
    model_prior_in_words,
    noises_of,
    origin,
)


def paragraph(analysis: Analysis) -> str:
    """The data, the candidates, the noise, the priors and the computation, in that order."""
    parts = (_models, _noise, _prior, _penalties, _comparison, _computation)
    return " ".join(sentence for part in parts for sentence in part(analysis))


def _models(analysis: Analysis) -> Iterator[str]:
    from importlib.metadata import version

    summary, model = analysis.summary, analysis.model
    gaps = ""
    if summary.incomplete:
        gaps = f", after leaving out {summary.incomplete:,} with missing values"
    yield (
        f"We fitted {listed(model.formulas, 20)} to "
        f"{counted(summary.statistics.rows, 'observation')} "
        f"by Bayesian {'nonlinear' if model.has_shapes else 'linear'} regression "
        f"(bayeslin {version('bayeslin')}){gaps}."
    )
    if model.where:
        yield f"Only rows with {model.where} were used, which left out {summary.excluded:,}."
    kinds = {factor.kind for term in model.model_space.terms for factor in term.factors}
    glossary = ["poly(x, k) has all powers up to degree k"] if "poly" in kinds else []
    glossary += [basis.gloss for kind, basis in BASES.items() if kind in kinds and basis.gloss]
    if len(model.model_space.candidates) > len(model.formulas):
        glossary.append("a range a:b gives one candidate for each size")
    if model.model_space.has_maybe:
        glossary.append("maybe() gives one candidate for each subset of its terms")
    if any("." in formula for formula in model.formulas) and model.others:
        glossary.append(f"the dot stands for {listed(model.others, 50)}")
    if glossary:
        yield f"In this notation, {'; '.join(glossary)}."
    for part, basis in sorted(summary.design.bases.items(), key=lambda item: item[0].names):
        if basis.adapts and not basis.options.get("straight"):
            how = (
                "at quantiles, in a number chosen from the data" if basis.knots else "evenly spaced"
            )
            yield f"The smooth of {part.variable} had {basis.size} B-splines, with knots {how}."
    if any(extent.kind == "date" for extent in summary.design.extents.values()):
        yield "Dates were counted in days since 1970-01-01."
    if model.counts:
        yield f"Each row stood for as many observations as {origin(model.counts)} says."
    if model.discount:
        yield f"Each new row multiplied the weight of all earlier rows by {model.discount:g}."


def _noise(analysis: Analysis) -> Iterator[str]:
    model = analysis.model
    normal = "jointly normal" if model.correlated else "independent and normal"
    laws = [noise.sentence(normal) for noise in noises_of(analysis)]
    if len(laws) == 1:
        yield f"The errors were taken to be {laws[0]}."
    else:
        each = "; ".join(f"({index}) {law}" for index, law in enumerate(laws, 1))
        yield f"These error models were compared, with equal prior probability: {each}."
    scale = "scale" if any(n.tails < math.inf for n in model.noise) else "standard deviation"
    if model.correlated:
        yield "The covariance matrix of the quoted errors was taken as known."
    elif isinstance(model.sigma, str):
        yield f"Each row's quoted error {scale} σ was taken from {origin(model.sigma)}."
    elif model.sigma is not None:
        yield f"The quoted error {scale} was σ = {model.sigma:g}."
    else:
        yield f"The error {scale} σ was unknown, and integrated out under p(σ²) ∝ 1/σ²."
        if model.weights:
            yield f"The rows' relative precisions were taken from {origin(model.weights)}."


def _prior(analysis: Analysis) -> Iterator[str]:
    model, prior = analysis.model, analysis.model.prior
    which = "unpenalised coefficients" if analysis.summary.design.plan.penalties else "coefficients"
    if not (model.has_shapes and prior.is_flat_alone):
        yield prior.sentence(which, not model.model_space.is_single)
    if model.has_shapes:
        yield (
            "Unknowns with no other prior had the functional uniform one (Bornkamp, 2012): uniform "
            "over the spaces that the curve's columns can span, and flat on orthonormal columns. "
            "In shaped terms, a place was uniform, a width log-uniform, a frequency uniform, and a "
            "step equally likely in each gap."
        )
        if not model.is_single:
            yield (
                "For the evidence, linear coefficients that not all candidates share had a "
                "Zellner-Siow prior given the shape."
            )
    yield from _rebate(analysis)
    if model.bounds:
        mass = ", and renormalised within those bounds wherever it was proper"
        yield f"The prior was restricted to {bounds_in_words(model)}{mass}."


def _rebate(analysis: Analysis) -> Iterator[str]:
    """This step depends on the data, so a paper must own up to it when it was taken."""
    try:
        rebate = analysis.comparison.rebate
    except TooFewRowsError:
        return
    if rebate:
        yield (
            "To keep large effects from hiding smaller ones, each model's evidence was multiplied "
            f"by {math.exp(rebate):.3g} for each of its coefficients. This data-dependent factor "
            f"is 1/√({FAIR:g}κ(1 + n)), where κ is the posterior mean of 1/(1 + g) without it."
        )


def _penalties(analysis: Analysis) -> Iterator[str]:
    plan = analysis.summary.design.plan
    names, groups = plan.penalties, plan.group_terms
    if plain := [names[index] for index, term in groups.items() if not term.is_correlated]:
        yield (
            f"The group effects, {listed(plain, 20)}, were independent and normal with mean zero, "
            "with one standard deviation for each term."
        )
    if correlated := [names[index] for index, term in groups.items() if term.is_correlated]:
        yield (
            f"Each group's effects in {listed(correlated, 20)} were jointly normal with mean zero. "
            "On their columns, made orthonormal over the rows, their covariance had uniformly "
            "random axes. The variances λ along them, over the square of the scale that follows, "
            "were beta prime (1/4, 1/2), times |λᵢ − λⱼ|/(λᵢ + λⱼ) for each pair."
        )
    if names:
        yield (
            f"The scale of each penalised term, here {listed(names, 20)}, was integrated out, "
            "under a half-Cauchy prior on the term's root-mean-square contribution to the fitted "
            f"values, with the scale {PLAUSIBLE}."
        )


def _comparison(analysis: Analysis) -> Iterator[str]:
    if analysis.model.is_single:
        return
    if model_prior := model_prior_in_words(analysis.model):
        yield f"The prior over the candidates was {model_prior}."
    yield (
        "Models were compared by their marginal likelihoods. Coefficients and curves are averaged "
        "over them by posterior probability; the equation is that of the most probable one alone."
    )


def _computation(analysis: Analysis) -> Iterator[str]:
    accuracy = method_of(analysis).accuracy
    if accuracy and not analysis.accuracy.exact:
        yield "Part of the computation was approximate."
        yield from (f"{words[0].upper()}{words[1:].rstrip('.')}." for words in accuracy)
        yield f"The seed of any random numbers was {analysis.model.seed}."
    else:
        yield "The posterior was computed in closed form or by quadrature, without Markov chains."
        yield from accuracy
    if analysis.sandwich:
        yield "Estimates are those of least squares, with 95% confidence intervals."
    else:
        centres = "medians" if analysis.model.has_shapes else "means"
        yield f"Estimates are posterior {centres}, with central 95% credible intervals."
