"""A data summary as JSON: the options, where the variables lie, and the sufficient statistics."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, get_args

import numpy as np

from bayeslin.arrays import from_columns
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
    model, design, statistics = summary.model, summary.design, summary.statistics
    options = {name: getattr(model, name) for name in ("formulas", *_PLAIN)}
    options |= {
        "dot": model.others,
        "sigma_is_covariance": model.correlated,
        "prior": {"name": model.prior.name, "settings": _plain(asdict(model.prior))},
        "noise": list(map(_encoded_noise, model.noise)),
        "bounds": [[name, *packed(limits)] for name, *limits in model.bounds],
        "functions": functions_used(model),
    }
    options |= {name: dict(own) for name in _X_ERRORS if (own := getattr(model, name))}
    options |= {"smooths_as_released": True} if model.smooths_as_released else {}
    options |= {name: own for name in ("where", "knows_pi") if (own := getattr(model, name))}
    options |= {"unlisted": model.unlisted} if model.is_weighed else {}
    blocks, lags = statistics.group_blocks, statistics.lags
    return {
        "model": options,
        "variables": {
            text: {name: getattr(extent, name) for name in ("kind", "levels", "declared", "spread")}
            | ({"cadence": _encoded_cadence(extent.cadence)} if extent.cadence else {})
            | {
                name: value
                for name in ("zone", "headings", "unit")
                if (value := getattr(extent, name))
            }
            | {end: packed(getattr(extent, end)) for end in ("low", "high", "centre")}
            for text, extent in design.extents.items()
        },
        "typical": {
            name: [packed(own.mean), bool(own.is_binary)] for name, own in summary.typical.items()
        },
        "knots": dict(design.knots),
        "rows": {
            "read": summary.read,
            "incomplete": summary.incomplete,
            "missing": dict(summary.missing),
            "used": statistics.rows,
            **{n: own for n in ("remarks", "excluded", "files") if (own := getattr(summary, n))},
            **{name: getattr(statistics, name) for name in _TOTALS},
        },
        "statistics": {
            "columns": [[described(*atom) for atom in key] for key in design.plan.keys],
            "factor": packed(statistics.factor),
            "grouping": model.grouping,
            **(
                {"absorbed": absorbed.encode(statistics.levels, design.plan)}
                if statistics.levels
                else {}
            ),
            "group_blocks": None if blocks is None else packed(blocks),
            "lags": lags
            and {name: packed(getattr(lags, name)) for name in ("pairs", "first", "last")},
            **(
                {"links": {name: packed(each) for name, each in vars(lags.links).items()}}
                if lags and lags.links
                else {}
            ),
            **(
                {}
                if statistics.twice_faded is None
                else {"twice_faded": packed(statistics.twice_faded)}
            ),
            **({"sums": {k: packed(v) for k, v in summary.sums.items()}} if summary.sums else {}),
        },
    }


def _encoded_noise(noise: Noise) -> dict[str, Any]:
    if len(noise.parts) > 1:
        return {"name": noise.name, "parts": list(map(_encoded_noise, noise.parts))}
    return {"name": noise.name, "settings": _plain(noise.settings)}


def _noise(saved: dict[str, Any]) -> Any:
    if "parts" in saved:
        return summed(*map(_noise, saved["parts"]))
    return _known(NOISES, saved, "noise model")


def _encoded_cadence(cadence: Cadence) -> dict[str, Any]:
    days = None if cadence.days is None else sorted(cadence.days)
    return {name: packed(value) for name, value in cadence._asdict().items() if name != "days"} | {
        "days": days
    }


def _cadence(saved: dict[str, Any]) -> Cadence:
    first, last, most = squarable([saved[name] for name in ("first", "last", "most")], 3).tolist()
    days = None if saved["days"] is None else frozenset((int(a), int(b)) for a, b in saved["days"])
    least = float(between(1e-300, np.inf, saved["least"]))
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
    missing = Counter({name: int(count) for name, count in rows["missing"].items()})
    counts, nothing = (int(rows["read"]), int(rows["incomplete"]), missing), empty(model, knots)
    remarks = tuple(Remark(str(kind), str(text)) for kind, text in rows.get("remarks", ()))
    said: dict[str, Any] = {"remarks": remarks, "files": tuple(map(str, rows.get("files", ())))}
    said["excluded"] = int(rows.get("excluded", 0))
    if rows["used"] == 0 and not any(map(np.any, saved["factor"])):
        return DataSummary(nothing.design, nothing.statistics, *counts, **said)
    extents = {text: _extent(content["variables"][text]) for text in nothing.design.extents}
    design = Design(model, extents, knots, absorbs="absorbed" in saved)
    if any(not basis.low < basis.high for basis in design.bases.values()):
        raise ValueError("a basis has no range")
    said["known_typical"] = {
        name: Typical(squarable(mean, *np.shape(extents[quoted(name)].centre)), bool(is_binary))
        for name, (mean, is_binary) in content.get("typical", {}).items()
    }
    order, summed = _order(saved["columns"], design), None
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
    return DataSummary(design, statistics, *counts, None, summed=summed, **said)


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
        factor, int(used), count, weight, log_weight, group_blocks, lags, twice_faded, levels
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
    others = None if saved["dot"] is None else tuple(map(str, saved["dot"]))
    correlated = bool(saved["sigma_is_covariance"])
    model = replace(model, others=others, grouping=grouping, correlated=correlated)
    model = replace(model, smooths_as_released=bool(saved.get("smooths_as_released")))
    model = replace(model, knows_pi=bool(saved.get("knows_pi")))
    if "unlisted" in saved:
        model = replace(model, unlisted=tuple(map(int, saved["unlisted"])), is_weighed=True)
    if grouping and (
        grouping not in model.model_space.groupings or not model.keeps_apart(grouping)
    ):
        raise ValueError("its grouping does not suit its model")
    return model


def _extent(saved: dict[str, Any]) -> Extent:
    kind, levels = saved["kind"], tuple(map(str, saved["levels"]))
    low, high, centre = squarable(
        [saved[end] for end in ("low", "high", "centre")], 3, *[-1] * (kind == "matrix")
    )
    if kind not in get_args(Kind) or bool(levels) != (kind == "category"):
        raise ValueError("a variable is of no known kind")
    if np.any(low > high):
        raise ValueError("a variable's limits are out of order")
    spread = None if saved["spread"] is None else abs(float(squarable(saved["spread"])))
    flags = bool(saved["declared"]), _cadence(saved["cadence"]) if "cadence" in saved else None
    zone, headings = str(saved.get("zone", "")), tuple(map(str, saved.get("headings", ())))
    if headings and len(headings) != np.size(low):
        raise ValueError("a matrix's headings are not one for each column")
    return Extent(
        kind, low, high, centre, levels, *flags, spread, zone, headings, str(saved.get("unit", ""))
    )
