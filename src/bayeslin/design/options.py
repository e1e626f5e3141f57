"""The keywords of `fit` are checked, and become a model and its arrays."""

import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bayeslin.design.combining import check_noise
from bayeslin.design.rows import LARGEST
from bayeslin.design.spec import PER_ROW, ModelSpec, array_name
from bayeslin.errors import InputError, OptionError, positive, unknown
from bayeslin.formula.factors import term_makers
from bayeslin.formula.functions import ELEMENTARY
from bayeslin.formula.model_space import expression_in, uses
from bayeslin.formula.tree import CONDITIONS
from bayeslin.habits import OPTIONS_ELSEWHERE
from bayeslin.model.noise import Noise, noise_of
from bayeslin.model.priors import Default, Prior

MODEL_PRIORS = ("uniform", "beta-binomial")
SEARCHES = ("auto", "exact", "stochastic")


def arrays_of(**given: Any) -> dict[str, Any]:
    """The arrays that were given for some rows, by role."""
    for role, value in given.items():
        if role not in PER_ROW:
            raise TypeError(f"There is no option {role}= here. See the method's help for its own.")
        if isinstance(value, str):
            raise InputError(f"The fit already knows its column for {role}. Leave {role}= out.")
    return {role: value for role, value in given.items() if value is not None}


def model_of(
    formula: str | Sequence[str],
    *,
    sigma: Any = None,
    weights: Any = None,
    counts: Any = None,
    x_sigma: Any = None,
    x_ratio: Any = None,
    where: Any = None,
    noise: Any = "normal",
    prior: Prior | None = None,
    model_prior: str | None = None,
    bounds: Any = None,
    discount: float | None = None,
    search: str = "auto",
    seed: int = 0,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    **others: Any,
) -> tuple[ModelSpec, dict[str, Any]]:
    """The model that the keywords describe, and the arrays among them."""
    for name in others:
        advice = OPTIONS_ELSEWHERE.get(name)
        raise OptionError(
            f"There is no {name}=. {advice}" if advice else unknown("option", name, _OPTIONS)
        )
    formulas = tuple(formula) if isinstance(formula, list | tuple) else (formula,)
    if not formulas or not all(isinstance(text, str) for text in formulas):
        raise InputError('The first argument is a formula such as "y ~ x", or a list of them.')
    named, arrays = _per_row(sigma, weights, counts)
    if prior is not None and not isinstance(prior, Prior):
        raise InputError(f"The prior is {prior!r}. Pass one such as bayeslin.Normal(sd=10).")
    if model_prior not in (None, *MODEL_PRIORS):
        raise InputError(unknown("model prior", model_prior, MODEL_PRIORS))
    if search not in SEARCHES:
        raise InputError(unknown("search", search, SEARCHES))
    for given in {search, model_prior} & {"stochastic", "beta-binomial"}:
        if not uses(formulas, "call", "maybe"):
            raise InputError(
                f'"{given}" applies to maybe() terms, and there are none. Leave it out.'
            )
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number, zero or more, not {seed!r}.")
    needs_names = (
        uses(formulas, "dot") or uses(formulas, "equation") or uses(formulas, "name", "pi")
    )
    model = ModelSpec(
        formulas,
        others=None if needs_names else (),
        x_sigma=_x_errors(x_sigma, "x_sigma"),
        x_ratio=_x_errors(x_ratio, "x_ratio"),
        correlated=np.ndim(sigma) == 2,
        noise=_noises(noise),
        prior=prior or Default(),
        model_prior=model_prior,
        bounds=_bounds(bounds),
        discount=None if discount is None else positive(discount, "discount"),
        where=_condition(where),
        search=search,
        seed=int(seed),
        functions=checked_functions(functions),
        **named,
    )
    check_noise(model)
    _check_discount(model)
    return model, arrays


_OPTIONS = list(model_of.__kwdefaults__ or ())


def _per_row(sigma: Any, weights: Any, counts: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """By role: what the model holds for each of these, and the arrays among them."""
    if sigma is not None and weights is not None:
        raise InputError(
            "Give sigma or weights, not both: sigma states each row's noise, and weights only "
            "compare the rows."
        )
    arrays: dict[str, Any] = {}
    named: dict[str, Any] = {}
    for role, value in {"sigma": sigma, "weights": weights, "counts": counts}.items():
        if value is None or isinstance(value, str):
            named[role] = value
        elif np.ndim(value):
            named[role], arrays[role] = array_name(role), value
        elif role == "sigma":
            named[role] = positive(value[()] if isinstance(value, np.ndarray) else value, "sigma")
        else:
            raise InputError(
                f"{role} takes a column's name, or an array with a value for each row."
            )
    if isinstance(named["sigma"], float) and not 1 / LARGEST < named["sigma"] < LARGEST:
        raise InputError(
            f"sigma must lie between {1 / LARGEST:g} and {LARGEST:g}. Change its units."
        )
    return named, arrays


def _condition(given: Any) -> str | None:
    if given is None:
        return None
    if not isinstance(given, str) or not given.strip():
        raise InputError('where= takes a condition as text, such as "x > 0". Or filter the table.')
    if re.search("(?<![<>=!])=(?!=)", re.sub(r"`.*?`|\".*?\"|'.*?'", "", given)):
        raise InputError(f"In where={given!r}, write == to ask whether two things are equal.")
    node = expression_in(given)
    if node and node.kind != "name" and not any(n.kind in CONDITIONS for n in node.walk()):
        raise InputError(f'where={given!r} is no condition. Compare it, as in "{given} > 0".')
    return given


def _noises(given: Any) -> tuple[Noise, ...]:
    every = given if isinstance(given, list | tuple) and given else [given or "normal"]
    return tuple(dict.fromkeys(map(noise_of, every)))


def _x_errors(given: Any, keyword: str) -> tuple[tuple[str, Any], ...]:
    takes_column = keyword == "x_sigma"
    if given is not None and (not isinstance(given, Mapping) or any(map(np.ndim, given.values()))):
        example = '{"x": "sx"} or {"x": 0.2}' if takes_column else '{"x": 1}'
        raise InputError(f"{keyword} maps each predictor that has errors to their size: {example}.")
    errors = []
    for name, size in (given or {}).items():
        is_column = takes_column and isinstance(size, str)
        errors.append((str(name), size if is_column else positive(size, f"{keyword} of {name}")))
    return tuple(errors)


def _check_discount(model: ModelSpec) -> None:
    if model.discount is None:
        return
    if model.discount > 1:
        raise InputError(
            f"discount is the share kept at each row, such as 0.99, not {model.discount:g}."
        )
    if model.has_shapes:
        raise InputError("discount= does not combine with a learned shape. Leave it out.")
    if not model.prior.is_fixed:
        raise InputError(
            "discount= forgets towards a fixed prior. Add prior=Normal(sd=...) or Flat()."
        )
    if model.correlated or model.needs_rows or not model.has_white_noise:
        raise InputError(
            "discount= needs independent normal noise. Leave out noise= or the covariance."
        )


def _bounds(given: Any) -> tuple[tuple[str, float, float], ...]:
    bounds = []
    if given is not None and not isinstance(given, Mapping):
        raise InputError('bounds maps coefficients to limits, as in {"x": (0, None)}.')
    for name, limits in (given or {}).items():
        try:
            low, high = (
                float(end if limit is None else limit)
                for limit, end in zip(limits, (-np.inf, np.inf), strict=True)
            )
        except (TypeError, ValueError):
            low = high = np.nan
        if not low < high:
            raise InputError(
                f"The bounds of {name} are {limits!r}. Give (low, high) with low < high, and None "
                "for no limit."
            )
        bounds.append((str(name), low, high))
    return tuple(bounds)


def checked_functions(
    functions: Mapping[str, Callable[..., Any]] | None,
) -> dict[str, Callable[..., Any]]:
    """The user's own functions, by name."""
    if functions is None:
        return {}
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise InputError('functions maps names to functions, as in {"bump": bump}.')
    for name in functions:
        if name in ELEMENTARY or name in term_makers():
            raise InputError(f"Formulas already have a function {name}(). Give yours another name.")
    return dict(functions)
