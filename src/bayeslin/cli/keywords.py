"""The library's keywords, from the text of the flags that stand for them."""

import json
from contextlib import suppress
from typing import Any

import bayeslin as bl
from bayeslin.errors import InputError, unknown
from bayeslin.model.noise.naming import pieces
from bayeslin.model.priors import PRIORS, Prior


def number_or_name(given: str | None) -> float | str | None:
    """A number if it reads as one, and otherwise a column's name."""
    try:
        return None if given is None else float(given)
    except ValueError:
        return given


def noise_given(sigma: str | None, weights: str | None) -> dict[str, Any]:
    """The noise of new readings, as --sigma and --weights give it."""
    return {"sigma": number_or_name(sigma), "weights": number_or_name(weights)}


def _number(text: str, flag: str) -> float:
    if not isinstance(value := number_or_name(text), float):
        raise InputError(f"{flag} needs a number where it has {text!r}.")
    return value


def by_name(given: list[str] | None, flag: str) -> dict[str, str] | None:
    """The values of a flag that is written NAME=VALUE, once for each name."""
    found: dict[str, str] = {}
    for each in given or ():
        name, _, value = each.partition("=")
        if not (name and value) or name in found:
            raise InputError(f"{flag} is {each!r}. Write {flag} NAME=VALUE, once for each name.")
        found[name] = value
    return found or None


def options_of(given: list[str] | None) -> dict[str, Any]:
    """What --option gives. A value that reads as JSON, such as 5 or [0, 1], is taken so."""
    found: dict[str, Any] = dict(by_name(given, "--option") or {})
    for name, text in found.items():
        with suppress(ValueError):
            found[name] = json.loads(text)
    return found


def _for_all_or_each(given: list[str] | None, flag: str) -> Any:
    if not given:
        return None
    if len(given) == 1 and "=" not in given[0]:
        return _number(given[0], flag)
    each = [text.rpartition("=") for text in given]  # a level's name may hold "="
    if len({name for name, *_ in each} - {""}) < len(each):
        raise InputError(f"Give {flag} once for all coefficients, or as NAME=NUMBER once for each.")
    return {name: _number(value, flag) for name, _, value in each}


def prior_of(given: str | None, sds: list[str] | None, means: list[str] | None) -> Prior | None:
    """The prior that --prior, --prior-sd and --prior-mean describe."""
    sd, mean = _for_all_or_each(sds, "--prior-sd"), _for_all_or_each(means, "--prior-mean")
    name, _, value = (given or "default").lower().partition("=")
    if name not in PRIORS:
        raise InputError(unknown("prior", name, PRIORS))
    if sd is not None or mean is not None or name == "normal":
        if given and (name != "normal" or value):
            raise InputError(f"--prior-sd and --prior-mean go with --prior normal, not {given}.")
        if sd is None:
            raise InputError("The normal prior needs its width. Add --prior-sd.")
        return bl.Normal(mean or 0.0, sd=sd)
    try:
        return PRIORS[name](*([_number(value, "--prior")] if value else []))
    except TypeError:
        raise InputError(f"Write --prior {name}{'' if value else '=NUMBER'}.") from None


def noise_of(given: list[str] | None) -> list[Any]:
    """The noise models that --noise names."""
    names = [name for each in given or ["normal"] for name in pieces(each, ",")]
    return [
        bl.Student(_number(name.partition("=")[2], "--noise"))
        if name.lower().startswith("student=")
        else name
        for name in names
    ]


def x_errors_of(given: list[str] | None, flag: str) -> dict[str, Any] | None:
    """The errors in predictors that --x-sigma or --x-ratio gives."""
    found: dict[str, Any] = {}
    for each in given or ():
        name, _, size = each.rpartition("=")
        if not name or name in found:
            raise InputError(f"{flag} is {each!r}. Write NAME=SIZE once for each predictor.")
        found[name] = number_or_name(size)
    return found or None


def bounds_of(given: list[str] | None) -> dict[str, tuple[float | None, float | None]]:
    """The limits that --bounds gives."""
    bounds = {}
    for each in given or ():
        name, _, limits = each.rpartition("=")
        if not name or limits.count(":") != 1 or name in bounds:
            raise InputError(
                f"--bounds is {each!r}. Write NAME=LOW:HIGH once for each name, as in x=0:."
            )
        low, high = (_number(end, "--bounds") if end.strip() else None for end in limits.split(":"))
        bounds[name] = low, high
    return bounds


def range_of(given: str | None, flag: str = "--range") -> tuple[str | None, str | None] | None:
    """The limits that --range gives, as text, since they may be dates."""
    if given is None:
        return None
    low, _, high = given.partition(".." if ".." in given else ":")
    if ".." not in given and given.count(":") != 1:
        raise InputError(f"{flag} is {given!r}. Write LOW:HIGH as in 0:, or LOW..HIGH for times.")
    return low.strip() or None, high.strip() or None


def held_at(given: list[str] | None) -> dict[str, Any] | None:
    """The values that --at gives. A name that is repeated has a list."""
    if any("=" not in each for each in given or ()):
        raise InputError("Write --at NAME=VALUE.")
    found: dict[str, list[str]] = {}
    for name, value in (each.split("=", 1) for each in given or ()):
        found.setdefault(name, []).append(value)
    return {name: each if len(each) > 1 else each[0] for name, each in found.items()} or None
