"""Noise models that cannot go with the other options, or with the formula, are refused."""

from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError, unknown
from bayeslin.formula.model_space import parsed, uses
from bayeslin.formula.smooths import smooths_in
from bayeslin.model.noise import Robust, Stated
from bayeslin.model.noise.power import Power
from bayeslin.model.noise.trend import Trend
from bayeslin.model.priors import Default, Normal
from bayeslin.names import quoted


def check_noise(model: ModelSpec) -> None:
    """Refuse what does not combine. The checks of terms wait until any dot is expanded."""
    stated = Stated(model.sigma is not None, model.correlated, model.counts is not None)
    for noise in model.noise_models:
        noise.check(stated)
    if stated.counts and stated.covariance:
        raise InputError(
            "counts= does not combine with a full covariance, where each row is one reading with "
            "its own place. Repeat the rows."
        )
    for spread in model.spreads.values():
        _check_spread(spread)
    if model.transforms:
        _check_transforms(model)
    if model.others is None:
        return
    if model.has_shapes:
        _check_shapes(model)
    _check_offset_and_gaps(model)
    if robust := [noise for noise in model.noise if isinstance(noise, Robust)]:
        _check_robust(model, robust[0])
    if model.with_errors:
        _check_errors_in_x(model)


def _check_offset_and_gaps(model: ModelSpec) -> None:
    if not model.filled and not any("offset" in text for text in model.formulas):
        return
    if model.model_space.offset and any(noise.depends_on_mean for noise in model.noise):
        raise InputError('offset() does not combine with noise="power". Use Spread.')
    for name in (name for name in model.filled if model.predictors.get(name) != "category"):
        raise InputError(
            f"{name} has a level for its gaps, so it cannot be a number too. Use C({name}) only."
        )


def _check_spread(spread: ModelSpec) -> None:
    terms = spread.formulas[0].partition(" ~ ")[2]
    if uses(spread.formulas, "dot"):
        raise InputError(f'Spread("{terms}") takes no dot. Name the columns.')
    space = spread.model_space
    if not space.is_single:
        raise InputError(f'Spread("{terms}") takes no range or maybe(). List several to compare.')
    if space.offset or space.shapes:
        raise InputError(
            f'Spread("{terms}") takes no offset() or learned shape. Give a known spread as '
            "weights=, and a curved one as smooth()."
        )
    if space.groupings or any(
        t.trend or (len(t.factors) > 1 and smooths_in(t)) for t in space.terms
    ):
        raise InputError(
            f'Spread("{terms}") takes ordinary terms and smooths of one variable. For a spread in '
            "each group, write C(group)."
        )
    if not space.variables or space.terms[0].factors:
        raise InputError(
            f'Spread("{terms}") needs a term, and keeps its intercept. Mend the terms.'
        )


def _check_transforms(model: ModelSpec) -> None:
    """Whatever is stated in the units of one transform means nothing in those of another."""
    rights = {
        frozenset(r for own, r in map(parsed, model.formulas) if own == left)
        for left in model.transforms
    }
    obstacles = {
        "sigma=": model.sigma is not None,
        "bounds=": bool(model.bounds),
        "discount=": bool(model.discount),
        "errors in x": bool(model.with_errors),
        'noise="robust", which has no evidence': any(isinstance(n, Robust) for n in model.noise),
        'noise="power", for which zero must mean no signal': any(
            isinstance(part, Power) for part in model.noise_parts
        ),
        f"the prior {type(model.prior).__name__}()": not (
            model.prior.is_g_type or model.prior.is_flat_alone
        ),
        "maybe(), unless all have the same right sides": len(rights) > 1
        and uses(model.formulas, "call", "maybe"),
    }
    for obstacle in (words for words, is_met in obstacles.items() if is_met):
        raise InputError(
            f"Transforms of the response are not compared or learned with {obstacle}. Leave that "
            "out, or choose one left side."
        )


def _check_shapes(model: ModelSpec) -> None:
    space = model.model_space
    ties = (noise for noise in model.noise_parts if isinstance(noise, Trend) or noise.reads_level)
    obstacles = {
        "maybe()": space.has_maybe,
        "a prior, where models are compared": not model.is_single and model.prior != Default(),
        "smooth() or group effects": bool(space.groupings) or any(map(smooths_in, space.terms)),
        f"the prior {type(model.prior).__name__}(); pass prior=None, or Normal": not (
            model.prior.is_flat_alone or isinstance(model.prior, Normal)
        ),
        **{noise.spelling: True for noise in ties},
    }
    for obstacle in (words for words, is_met in obstacles.items() if is_met):
        advice = "" if ";" in obstacle else " Leave that out."
        raise InputError(f"A curve with a learned shape does not combine with {obstacle}.{advice}")


def _check_robust(model: ModelSpec, noise: Robust) -> None:
    space = model.model_space
    if not model.is_single:
        raise InputError(
            f"{noise.spelling} has no evidence, so it ranks nothing. Give one formula, with no "
            "range or maybe(), and no other noise model."
        )
    if (
        space.groupings
        or any(map(smooths_in, space.terms))
        or model.bounds
        or not model.prior.is_flat_alone
    ):
        raise InputError(
            f"{noise.spelling} is for least squares, so it takes no prior, bounds, smooth() or "
            "group effects. Write C(group) and spline(), or model the noise with Spread or AR1."
        )


def _check_errors_in_x(model: ModelSpec) -> None:
    """Each column must be a straight line in the predictors that have errors."""
    names = model.with_errors
    for name in names:
        if name not in model.predictors:
            raise InputError(
                "In x_sigma= or x_ratio=: " + unknown("predictor", name, model.predictors)
            )
        if names.count(name) > 1:
            raise InputError(f"{name} is in both x_sigma= and x_ratio=. Give its errors one way.")
    for term in model.model_space.terms:
        effects = dict(term.factors[0].options)["effects"] if term.grouping else ()
        factors = [factor for each in (term, *effects) for factor in each.factors]
        own = [(f, node) for f in factors for node in f.variables if set(node.columns) & set(names)]
        if not own:
            continue
        (factor, node), *others = own
        is_plain = factor.kind in ("power", "poly") and factor.size <= 1 and not factor.options
        if (
            others
            or not is_plain
            or node.text not in map(quoted, names)
            or term.grouping
            or smooths_in(term)
        ):
            raise InputError(
                f"A predictor that has errors must enter as a straight line, alone or times exact "
                f"ones, and {term.text} is not so. Take that term out; or if the errors are normal "
                "on another scale, make that a column of its own."
            )
