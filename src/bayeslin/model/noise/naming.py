"""Noise models from their names, as in "ar1(time=date, by=site) + spread(site)"."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from bayeslin.errors import InputError, listed, unknown
from bayeslin.model.noise.ar1 import AR1
from bayeslin.model.noise.auto import Auto
from bayeslin.model.noise.noise import Noise, NormalNoise
from bayeslin.model.noise.power import Power
from bayeslin.model.noise.robust import Robust
from bayeslin.model.noise.scatter import Scatter
from bayeslin.model.noise.spread import Spread
from bayeslin.model.noise.student import Student
from bayeslin.model.noise.sums import summed

NOISES: dict[str, type[Noise]] = {
    noise.name: noise for noise in (NormalNoise, Student, AR1, Scatter, Spread, Power, Robust, Auto)
}


def pieces(text: str, separator: str) -> Iterator[str]:
    """The text, cut at each separator that is outside brackets and backticks."""
    depth, quoted, start = 0, False, 0
    for index, character in enumerate(text):
        quoted ^= character == "`"
        depth += 0 if quoted else (character == "(") - (character == ")")
        if character == separator and not depth and not quoted:
            yield text[start:index].strip()
            start = index + 1
    yield text[start:].strip()


def noise_of(given: Any) -> Noise:
    """The noise model itself, or the one that some text names."""
    if isinstance(given, Noise):
        return given
    if not isinstance(given, str):
        raise InputError(unknown("noise model", given, NOISES))
    if len(parts := list(pieces(given, "+"))) > 1:
        return _sum_of(*parts)
    name, bracket, inside = (each.strip() for each in parts[0].partition("("))
    if name.lower() not in NOISES or (bracket and not inside.endswith(")")):
        raise InputError(unknown("noise model", given, NOISES))
    kind, inside = NOISES[name.lower()], inside[:-1]
    if kind is Spread:
        return Spread(inside.strip("\"'"))
    keywords = [each.name for each in fields(kind) if not each.kw_only]
    settings: dict[str, Any] = {}
    for index, argument in enumerate(filter(None, pieces(inside, ","))):
        keyword, _, value = (each.strip() for each in argument.rpartition("="))
        keyword = keyword or (keywords[index] if index < len(keywords) else "")
        if keyword not in keywords or keyword in settings:
            takes = listed(f"{each}=" for each in keywords) or "no settings"
            raise InputError(f"{argument!r} does not belong in {given!r}: {name} takes {takes}.")
        settings[keyword] = _value(value, kind is Student)
    return kind(**settings)


def _sum_of(*given: Any) -> Noise:
    return summed(*map(noise_of, given))


Noise.sum_of = _sum_of


def _value(text: str, is_number: bool) -> Any:
    if not is_number:
        return False if text == "False" else text.strip("`\"'")
    try:
        return float(text)
    except ValueError:
        return text
