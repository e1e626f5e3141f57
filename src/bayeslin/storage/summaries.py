"""A data summary as JSON: the options, where the variables lie, and the sufficient statistics."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, get_args

import numpy as np

from bayeslin.arrays import TINY, from_columns
from bayeslin.data.columns import Kind, Remark
from bayeslin.design.design import Design
from bayeslin.design.effects import summed_from_rows
from bayeslin.design.extent import Extent
from bayeslin.design.options import model_of
from bayeslin.design.spec import ModelSpec
from bayeslin.formula.expressions import Functions
from bayeslin.formula.model_space import expression_in, uses
from bayeslin.model.noise import NOISES, Noise
from bayeslin.model.noise.sums import summed
from bayeslin.model.priors import PRIORS
from bayeslin.model.terms.smooth import Smooth
from bayeslin.names import quoted
from bayeslin.reading.data_summary import DataSummary, empty
from bayeslin.reading.typical import Typical
from bayeslin.storage import absorbed
from bayeslin.storage.values import between, finite, floats, indices, packed, squarable
from bayeslin.summary.clock import Cadence
from bayeslin.summary.lags import Lags, Links
from bayeslin.summary.statistics import SufficientStatistics

_PLAIN = ("sigma", "weights", "counts", "model_prior", "discount", "search", "seed")
_X_ERRORS = ("x_sigma", "x_ratio")
_TOTALS = ("count", "weight", "log_weight")
_MOST_LOG = 1500  # the log of the ratio of any two floats is less


def functions_used(model: ModelSpec) -> list[str]:
    """The names of the user's functions that the formulas call."""
    texts = [*model.formulas, *(text for own in model.spreads.values() for text in own.formulas)]
    texts += [f"_ ~ ({text})" for _, text in model.by_row if expression_in(text)]
    return [name for name in model.functions if uses(tuple(texts), "call", name)]


def encode(summary: DataSummary) -> dict[str, Any]:
    """Everything but the kept rows."""
    statistics = summary.statistics
    extents = summary.design.extents
    return {
        "model": _encoded_model(summary.model),
        "variables": {text: _encoded_extent(extent) for text, extent in extents.items()},
        "typical": {
            name: [packed(own.mean), bool(own.is_binary)] for name, own in summary.typical.items()
        },
        "knots": dict(summary.design.knots),
        "rows": {
            "read": summary.read,
            "incomplete": summary.incomplete,
            "missing": dict(summary.missing),
            "used": statistics.rows,
            **_if_set(summary, "remarks", "excluded", "files"),
            **{name: getattr(statistics, name) for name in _TOTALS},
        },
        "statistics": _encoded_statistics(summary),
    }


def _if_set(owner: object, *names: str) -> dict[str, Any]:
    """Those of some attributes that are not empty, zero or false."""
    return {name: value for name in names if (value := getattr(owner, name))}


def _encoded_model(model: ModelSpec) -> dict[str, Any]:
    saved = {name: getattr(model, name) for name in ("formulas", *_PLAIN)}
    saved |= {
        "dot": model.others,
        "sigma_is_covariance": model.correlated,
        "prior": {"name": model.prior.name, "settings": _plain(asdict(model.prior))},
        "noise": list(map(_encoded_noise, model.noise)),
        "bounds": [[name, *packed(limits)] for name, *limits in model.bounds],
        "functions": functions_used(model),
    }
    saved |= {name: dict(errors) for name, errors in _if_set(model, *_X_ERRORS).items()}
    saved |= _if_set(model, "smooths_as_released", "where", "knows_pi")
    if model.is_weighed:
        saved["unlisted"] = model.unlisted
    return saved


def _encoded_extent(extent: Extent) -> dict[str, Any]:
    saved = {name: getattr(extent, name) for name in ("kind", "levels", "declared", "spread")}
    if extent.cadence:
        saved["cadence"] = _encoded_cadence(extent.cadence)
    saved |= _if_set(extent, "zone", "headings", "unit")
    return saved | {end: packed(getattr(extent, end)) for end in ("low", "high", "centre")}


def _encoded_statistics(summary: DataSummary) -> dict[str, Any]:
    statistics, plan = summary.statistics, summary.design.plan
    blocks, lags = statistics.group_blocks, statistics.lags
    saved = {
        "columns": [[described(*atom) for atom in key] for key in plan.keys],
        "factor": packed(statistics.factor),
        "grouping": summary.model.grouping,
    }
    if statistics.levels:
        saved["absorbed"] = absorbed.encode(statistics.levels, plan)
    saved["group_blocks"] = None if blocks is None else packed(blocks)
    saved["lags"] = lags and {n: packed(getattr(lags, n)) for n in ("pairs", "first", "last")}
    if lags and lags.links:
        saved["links"] = {name: packed(each) for name, each in vars(lags.links).items()}
    if statistics.twice_faded is not None:
        saved["twice_faded"] = packed(statistics.twice_faded)
    if summary.sums:
        saved["sums"] = {key: packed(sums) for key, sums in summary.sums.items()}
    return saved


def _encoded_noise(noise: Noise) -> dict[str, Any]:
    if len(noise.parts) > 1:
        return {"name": noise.name, "parts": list(map(_encoded_noise, noise.parts))}
    return {"name": noise.name, "settings": _plain(noise.settings)}


def _noise(saved: dict[str, Any]) -> Any:
    if "parts" in saved:
        return summed(*map(_noise, saved["parts"]))
    return _known(NOISES, saved, "noise model")


def _encoded_cadence(cadence: Cadence) -> dict[str, Any]:
    saved = {name: packed(value) for name, value in cadence._asdict().items() if name != "days"}
    saved["days"] = None if cadence.days is None else sorted(cadence.days)
    return saved


def _cadence(saved: dict[str, Any]) -> Cadence:
    first, last, most = squarable([saved[name] for name in ("first", "last", "most")], 3).tolist()
    days = None if saved["days"] is None else frozenset((int(a), int(b)) for a, b in saved["days"])
    least = float(between(TINY, np.inf, saved["least"]))
    return Cadence(first, last, int(saved["size"]), least, most, int(saved["ties"]), days)


def described(variable: str, degree: int, label: str) -> dict[str, Any]:
    """One multiplicand of a column: a level's indicator, a basis function, or a polynomial."""
    if degree <= 0:
        return {"variable": variable, "function" if degree else "level": label}
    return {"variable": variable, "degree": degree} | ({"column": int(label)} if label else {})


def _plain(settings: Any) -> Any:
    """Settings with NumPy's numbers made plain."""
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in settings.items()
    }


def decode(content: dict[str, Any], functions: Functions) -> DataSummary:
    """The summary, checked as the user's own options would be."""
    rows, saved = content["rows"], content["statistics"]
    model = _model(content["model"], saved["grouping"], functions)
    knots = {}
    for text, ends in content["knots"].items():
        knots[text] = tuple(squarable(ends, -1).tolist())
        if not 1 < len(ends) < Smooth.max_size or not (np.diff(knots[text]) > 0).all():
            raise ValueError("a basis has no range, or its knots are out of order")
    nothing = replace(
        empty(model, knots),
        read=int(rows["read"]),
        incomplete=int(rows["incomplete"]),
        missing=Counter({name: int(count) for name, count in rows["missing"].items()}),
        remarks=tuple(Remark(str(kind), str(text)) for kind, text in rows.get("remarks", ())),
        files=tuple(map(str, rows.get("files", ()))),
        excluded=int(rows.get("excluded", 0)),
    )
    if rows["used"] == 0 and not any(map(np.any, saved["factor"])):
        return nothing
    extents = {text: _extent(content["variables"][text]) for text in nothing.design.extents}
    design = Design(model, extents, knots, absorbs="absorbed" in saved)
    if any(not basis.low < basis.high for basis in design.bases.values()):
        raise ValueError("a basis has no range")
    typical = {
        name: Typical(squarable(mean, *np.shape(extents[quoted(name)].centre)), bool(is_binary))
        for name, (mean, is_binary) in content.get("typical", {}).items()
    }
    order = _order(saved["columns"], design)
    summed = None
    if "sums" in saved:
        summed = {
            key: floats(saved["sums"][key], design.width + 1)[[*order, -1]]
            for key in summed_from_rows(design)
        }
    statistics = _statistics(saved, rows, design)
    if order != list(range(design.width)):
        moves = from_columns([{index: 1.0} for index in (*order, design.width)], design.width + 1)
        statistics = statistics.mapped(moves).triangular(design.plan.by_group)
    blocks = statistics.group_blocks
    constant = np.append(statistics.factor[:, 0], [] if blocks is None else blocks[..., 0])
    if not (constant @ constant > 0 or statistics.levels):
        raise ValueError("its rows have no weight")
    return replace(
        nothing,
        design=design,
        statistics=statistics,
        kept=None,
        summed=summed,
        known_typical=typical,
    )


def _statistics(
    saved: dict[str, Any], rows: dict[str, Any], design: Design
) -> SufficientStatistics:
    plan, width = design.plan, design.width + 1
    group_blocks = lags = None
    if plan.by_group is not None:
        group_blocks = squarable(saved["group_blocks"], plan.group_count, len(plan.by_group), width)
    if design.model.is_serial:
        pairs, first, last = (saved["lags"][name] for name in ("pairs", "first", "last"))
        lags = Lags(
            squarable(pairs, -1, 2 * width),
            squarable(first, width),
            squarable(last, width),
            None if group_blocks is None else _links(saved["links"], plan.group_count, width),
        )
    used, count, weight, log_weight = finite([rows[n] for n in ("used", *_TOTALS)], 4).tolist()
    factor = squarable(saved["factor"], -1, width)
    if min(used, count, weight) <= 0 or abs(log_weight) > _MOST_LOG * count or len(factor) > width:
        raise ValueError("its totals are impossible")
    if design.model.counts is None and not design.model.discount and count != used:
        raise ValueError("its rows are miscounted")
    twice_faded = None
    if design.model.discount and design.model.sigma is None:
        twice_faded = squarable(saved["twice_faded"], -1, width)
    levels = absorbed.decode(saved["absorbed"], plan) if "absorbed" in saved else None
    return SufficientStatistics(
        factor,
        rows=int(used),
        count=count,
        weight=weight,
        log_weight=log_weight,
        group_blocks=group_blocks,
        lags=lags,
        twice_faded=twice_faded,
        levels=levels,
    )


def _links(saved: dict[str, Any], groups: int, width: int) -> Links:
    rows = squarable(saved["rows"], -1, 2 * width)
    linked = indices(saved["groups"], groups, len(rows), 2)
    return Links(rows, linked, indices(saved["ends"], groups, 2))


def _order(columns: list[Any], design: Design) -> list[int]:
    """Where the file has each column. They are known by what they are, so any order will do."""
    found = [_identity(column) for column in columns]
    wanted = [_identity([described(*atom) for atom in key]) for key in design.plan.keys]
    if found == wanted:
        return list(range(len(found)))
    if Counter(found) != Counter(wanted):
        raise ValueError("its columns are not those of its formula")
    index = {column: position for position, column in enumerate(found)}
    return [index[column] for column in wanted]


def _identity(column: list[dict[str, Any]]) -> frozenset[Any]:
    return frozenset(frozenset(multiplicand.items()) for multiplicand in column)


def _known(table: Mapping[str, Any], saved: dict[str, Any], what: str) -> Any:
    if saved["name"] not in table:
        raise ValueError(f"it has the {what} {saved['name']!r}, which this bayeslin lacks")
    return table[saved["name"]](**saved["settings"])


def _model(saved: dict[str, Any], grouping: str | None, functions: Functions) -> ModelSpec:
    model, _ = model_of(
        saved["formulas"],
        prior=_known(PRIORS, saved["prior"], "prior"),
        noise=list(map(_noise, saved["noise"])),
        bounds={name: floats(limits, 2) for name, *limits in saved["bounds"]},
        functions=functions,
        **{name: saved[name] for name in _PLAIN},
        **{name: saved[name] for name in (*_X_ERRORS, "where") if name in saved},
    )
    model = replace(
        model,
        others=None if saved["dot"] is None else tuple(map(str, saved["dot"])),
        grouping=grouping,
        correlated=bool(saved["sigma_is_covariance"]),
        smooths_as_released=bool(saved.get("smooths_as_released")),
        knows_pi=bool(saved.get("knows_pi")),
    )
    if "unlisted" in saved:
        model = replace(model, unlisted=tuple(map(int, saved["unlisted"])), is_weighed=True)
    if grouping and (
        grouping not in model.model_space.groupings or not model.keeps_apart(grouping)
    ):
        raise ValueError("its grouping does not suit its model")
    return model


def _extent(saved: dict[str, Any]) -> Extent:
    kind, levels = saved["kind"], tuple(map(str, saved["levels"]))
    shape = (3, -1) if kind == "matrix" else (3,)
    low, high, centre = squarable([saved[end] for end in ("low", "high", "centre")], *shape)
    if kind not in get_args(Kind) or bool(levels) != (kind == "category"):
        raise ValueError("a variable is of no known kind")
    if np.any(low > high):
        raise ValueError("a variable's limits are out of order")
    spread = None if saved["spread"] is None else abs(float(squarable(saved["spread"])))
    headings = tuple(map(str, saved.get("headings", ())))
    if headings and len(headings) != np.size(low):
        raise ValueError("a matrix's headings are not one for each column")
    return Extent(
        kind,
        low,
        high,
        centre,
        levels=levels,
        declared=bool(saved["declared"]),
        cadence=_cadence(saved["cadence"]) if "cadence" in saved else None,
        spread=spread,
        zone=str(saved.get("zone", "")),
        headings=headings,
        unit=str(saved.get("unit", "")),
    )
