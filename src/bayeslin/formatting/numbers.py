"""Numbers written to the precision that they deserve."""

import math

_ROUNDING = 1e-14  # of a value: a spread that arithmetic alone can give to equal draws


def rounded(value: float, uncertainty: float) -> str:
    """A value to the third significant digit of its uncertainty."""
    if not math.isfinite(value):
        return plain(value)
    if not 0 < uncertainty < math.inf:
        return f"{value + 0.0:.12g}"
    last = math.floor(math.log10(uncertainty)) - 2
    first = math.floor(math.log10(max(abs(value), uncertainty)))
    last = max(last, first - 15)
    if -5 <= first < 10 and last <= 4:
        return f"{round(value, -last) + 0.0:.{max(-last, 0)}f}"
    if abs(value) < 10.0**last:
        return "0"
    return f"{value:.{max(math.floor(math.log10(abs(value))) - last, 0)}e}"


def plain(value: float, digits: int = 2) -> str:
    """A value to some decimals, with a dash for one that does not exist."""
    return "-" if math.isnan(value) else f"{round(value, digits) + 0.0:.{digits}f}"


def probability(value: float) -> str:
    """A probability that is never rounded to impossible or certain."""
    if 0 < value < 0.00005:
        return "<0.0001"
    return ">0.9999" if 0.99995 <= value < 1 else f"{value:.4f}"


def chance(value: float) -> str:
    """A probability to three decimals. It is from draws or rounded sums, so 0 and 1 are bounds."""
    if value < 0.001:
        return "<0.001"
    return ">0.999" if value > 0.999 else plain(value, 3)


def with_uncertainty(mean: float, sd: float, lower: float, upper: float) -> list[str]:
    """The four columns of an estimate, all to one precision."""
    scale = sd if math.isfinite(sd) else (upper - lower) / 4
    if not math.isfinite(scale):  # an open interval shows four digits of what it has
        scale = max((abs(v) for v in (mean, lower, upper) if math.isfinite(v)), default=0) / 10
    return [rounded(value, scale) for value in (mean, sd, lower, upper)]


def is_pinned(lower: float, upper: float) -> bool:
    """Whether an interval is one point but for rounding, as that of a maximum on a limit is."""
    return math.isfinite(lower) and math.isclose(lower, upper, rel_tol=_ROUNDING)


def pinned(value: float) -> str:
    """A value with no spread to set its digits: to six, or as many as keep two decimals."""
    whole_digits = len(f"{abs(value):.0f}")
    return f"{value + 0.0:.{min(max(whole_digits + 2, 6), 12)}g}"


def median_and_ends(median: float, lower: float, upper: float) -> list[str]:
    """The three columns of a skewed estimate, all to one precision."""
    if is_pinned(lower, upper):
        return [pinned(median)] * 3
    middle, _, *ends = with_uncertainty(median, math.inf, lower, upper)
    return [middle, *ends]


def to_step(value: float, step: float) -> str:
    """A value in the fewest digits that keep it within half a step."""
    if not (math.isfinite(value) and 0 < step < math.inf):
        return repr(value)
    nearest = round(value, -math.floor(math.log10(step))) + 0.0
    return repr(nearest).removesuffix(".0")
