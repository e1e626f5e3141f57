"""The methods paragraph: the model and its priors, fully enough for a reader to repeat the fit."""

from collections.abc import Iterator

from bayeslin.errors import TooFewRowsError, counted, listed
from bayeslin.inference.settling import GAIN, SET_ASIDE
from bayeslin.model.noise import Autoregressive, Noise, Scatter, Student
from bayeslin.model.priors import ARD, Default, HyperG, Ridge, Zellner, ZellnerSiow
from bayeslin.results.analysis import Analysis
from bayeslin.results.method import bounds_in_words, method_of, origin

_BASES = {
    "poly": "poly(x, k) has all powers up to degree k",
    "fourier": "fourier(x, period, k) has the sines and cosines of the first k harmonics",
    "spline": "spline(x, k) has k B-splines on evenly spaced knots",
    "rbf": "rbf(x, k) has k evenly spaced Gaussian bumps",
    "sigmoid": "sigmoid(x, k) has k evenly spaced logistic steps",
    "wavelet": "wavelet(x, k) has k levels of wavelets",
}


def paragraph(analysis: Analysis) -> str:
    """The data, the candidates, the noise, the priors and the computation, in that order."""
    parts = (_models, _noise, _prior, _penalties, _comparison, _computation)
    return " ".join(sentence for part in parts for sentence in part(analysis))


def _models(analysis: Analysis) -> Iterator[str]:
    from importlib.metadata import version

    summary, model = analysis.summary, analysis.model
    gaps = f", after leaving out {summary.incomplete:,} with missing values" * bool(
        summary.incomplete
    )
    yield (
        f"We fitted {listed(model.formulas, 20)} to {counted(summary.statistics.rows, 'observation')} "
        f"by Bayesian linear regression (bayeslin {version('bayeslin')}){gaps}."
    )
    kinds = {factor.kind for term in model.model_space.terms for factor in term.factors}
    glossary = [words for kind, words in _BASES.items() if kind in kinds]
    if len(model.model_space.candidates) > len(model.formulas):
        glossary.append("a range a:b gives one candidate for each size")
    if model.model_space.has_maybe:
        glossary.append("maybe() gives one candidate for each subset of its terms")
    if any("." in formula for formula in model.formulas) and model.others:
        glossary.append(f"the dot stands for {listed(model.others, 50)}")
    if glossary:
        yield f"In this notation, {'; '.join(glossary)}."
    if any(extent.kind == "date" for extent in summary.design.extents.values()):
        yield "Dates were counted in days since 1970-01-01."
    if model.counts:
        yield f"Each row stood for as many observations as {origin(model.counts)} says."
    if model.discount:
        yield f"Each new row multiplied the weight of all earlier rows by {model.discount:g}."


def _noise(analysis: Analysis) -> Iterator[str]:
    model = analysis.model
    laws = [_law(noise, model.correlated) for noise in model.noise]
    if len(laws) == 1:
        yield f"The errors were taken to be {laws[0]}."
    else:
        each = "; ".join(f"({index}) {law}" for index, law in enumerate(laws, 1))
        yield f"These error models were compared, with equal prior probability: {each}."
    scale = "scale" if any(isinstance(n, Student) for n in model.noise) else "standard deviation"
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


def _law(noise: Noise, correlated: bool) -> str:
    normal = "jointly normal" if correlated else "independent and normal"
    if isinstance(noise, Student):
        return f"independent and {noise.describe()}"
    if isinstance(noise, Autoregressive):
        return (
            "normal and first-order autoregressive in row order, with the prior "
            "p(ρ) = 3(1 − ρ²)/4 on the correlation ρ of neighbouring rows"
        )
    if isinstance(noise, Scatter):
        return (
            f"{normal} with variance σ² + s², where the extra scatter s had a half-Cauchy prior "
            "whose scale was the quoted error of a row of mean weight"
        )
    return normal


def _prior(analysis: Analysis) -> Iterator[str]:
    model, prior = analysis.model, analysis.model.prior
    which = "unpenalised coefficients" if analysis.summary.design.plan.penalties else "coefficients"
    rest = f"Any intercept had a flat prior, and the other {which}"
    g_prior = "N(0, gσ²(XᵀX)⁻¹)"
    if isinstance(prior, Default) and model.model_space.is_single:
        yield f"The {which} had a flat prior."
    elif isinstance(prior, Default):
        yield (
            f"The {which} of whatever all candidates can express (the intersection of their column "
            "spans) had a flat prior. Given those, the rest of each candidate had the Zellner-Siow "
            f"prior, {g_prior} with g ~ InvGamma(1/2, n/2)."
        )
        yield from _settling(analysis)
    elif isinstance(prior, ZellnerSiow):
        law = f"g ~ InvGamma(1/2, {prior.scale**2:g}·n/2)"
        yield f"{rest} had the Zellner-Siow prior, {g_prior} with {law}."
    elif isinstance(prior, HyperG):
        law = f"p(g) ∝ (1 + g)^(−a/2) and a = {prior.a:g}"
        yield f"{rest} had the hyper-g prior, {g_prior} with {law}."
    elif isinstance(prior, Zellner):
        yield f"{rest} had Zellner's g-prior, {g_prior} with g = {prior.g:g}."
    elif isinstance(prior, Ridge):
        yield (
            f"{rest}, on p standardised columns, had independent N(0, gσ²) priors (ridge "
            "regression), with g integrated out under a standard half-Cauchy prior on √(pg)."
        )
    elif isinstance(prior, ARD):
        yield (
            f"{rest} had independent N(0, gσ²) priors, each with its own g chosen to maximise the "
            "marginal likelihood (automatic relevance determination). The intervals ignore the "
            "uncertainty of that choice."
        )
    else:
        words = prior.describe(not model.model_space.is_single)
        yield f"The prior on the {which}, in the units of the data, was {words}."
    if model.bounds:
        mass = ", and renormalised within those bounds wherever it was proper"
        yield f"The prior was restricted to {bounds_in_words(model)}{mass}."


def _settling(analysis: Analysis) -> Iterator[str]:
    """This step depends on the data, so a paper must own up to it when it was taken."""
    try:
        if analysis.comparison.settled is None:
            return
    except TooFewRowsError:
        return
    gain = (
        f"cut the residual sum of squares at least {GAIN:g}-fold"
        if analysis.model.sigma is None
        else f"cut χ² by at least {GAIN:g}n"
    )
    yield (
        f"In a data-dependent step, effects that were shared by all candidates but the least "
        f"probable (at most {SET_ASIDE:g} in total), and that {gain}, were moved to the flat "
        "prior; the remaining candidates were then weighed again with g ~ InvGamma(1/2, 2n). "
        "This keeps a very large effect from hiding smaller ones."
    )


def _penalties(analysis: Analysis) -> Iterator[str]:
    names = analysis.summary.design.plan.penalties
    if smooths := [name for name in names if name.startswith("smooth(")]:
        yield (
            f"Each smooth, here {listed(smooths, 20)}, was a penalised spline on evenly spaced "
            "cubic B-splines (20 unless a number is given), with an unpenalised linear part and "
            "independent zero-mean normal priors on the second differences of its coefficients."
        )
    if groups := [name for name in names if name not in smooths]:
        yield (
            f"The group effects, {listed(groups, 20)}, were independent and normal with mean zero, "
            "with one standard deviation for each term."
        )
    if names:
        yield (
            "The scale of each such term was integrated out, under a half-Cauchy prior with scale "
            "σ on the term's root-mean-square contribution to the fitted values."
        )


def _comparison(analysis: Analysis) -> Iterator[str]:
    if analysis.model.is_single:
        return
    if model_prior := method_of(analysis).model_prior:
        yield f"The prior over the candidates was {model_prior}."
    yield (
        "Models were compared by their marginal likelihoods. Coefficients and curves are averaged "
        "over them by posterior probability; the equation is that of the most probable one alone."
    )


def _computation(analysis: Analysis) -> Iterator[str]:
    if accuracy := method_of(analysis).accuracy:
        yield "Part of the computation was approximate."
        yield from (f"{words[0].upper()}{words[1:].rstrip('.')}." for words in accuracy)
        yield f"The seed of any random numbers was {analysis.model.seed}."
    else:
        yield "The posterior was computed in closed form or by quadrature, without Markov chains."
    yield "Estimates are posterior means, with central 95% credible intervals."
