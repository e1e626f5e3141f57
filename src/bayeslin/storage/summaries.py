"""A summary as JSON: the options, where the variables lie, and the summary."""

from collections import Counter
from dataclasses import asdict, replace
from typing import Any, get_args

import numpy as np

from bayeslin.data.columns import Kind
from bayeslin.design.design import Design
from bayeslin.design.extent import Extent
from bayeslin.design.options import model_of
from bayeslin.design.spec import ModelSpec
from bayeslin.formula.expressions import Functions
from bayeslin.formula.model_space import uses
from bayeslin.model.noise import NOISES
from bayeslin.model.priors import PRIORS
from bayeslin.reading.data_summary import DataSummary, empty
from bayeslin.storage.values import finite, floats, packed, squarable
from bayeslin.summary.lags import Lags
from bayeslin.summary.statistics import SufficientStatistics

_PLAIN = ("sigma", "weights", "counts", "model_prior", "discount", "search", "seed")
_TOTALS = ("rows", "count", "weight", "log_weight")
_MOST_LOG = 1500  # the log of the ratio of any two floats is less


def functions_used(model: ModelSpec) -> list[str]:
    """The names of the user's functions that the formulas call."""
    return [name for name in model.functions if uses(model.formulas, "call", name)]


def encode(summary: DataSummary) -> dict[str, Any]:
    """Everything but the kept rows."""
    model, design, statistics = summary.model, summary.design, summary.statistics
    options = {
        name: getattr(model, name)
        for name in ("formulas", *_PLAIN, "others", "grouping", "correlated")
    }
    options["prior"] = {"name": model.prior.name, "settings": _plain(asdict(model.prior))}
    options["noise"] = [{"name": noise.name, "settings": asdict(noise)} for noise in model.noise]
    options["bounds"] = [[name, *packed(limits)] for name, *limits in model.bounds]
    options["functions"] = functions_used(model)
    return {
        "model": options,
        "variables": {
            text: asdict(extent)
            | {end: packed(getattr(extent, end)) for end in ("low", "high", "centre")}
            for text, extent in design.extents.items()
        },
        "knots": dict(design.knots),
        "columns": design.plan.keys,
        "summary": {
            **{name: getattr(statistics, name) for name in _TOTALS},
            "factor": packed(statistics.factor),
            "tops": None if statistics.group_blocks is None else packed(statistics.group_blocks),
            "lags": statistics.lags
            and {name: packed(each) for name, each in vars(statistics.lags).items()},
        },
        "read": summary.read,
        "incomplete": summary.incomplete,
        "missing": dict(summary.missing),
    }


def _plain(settings: Any) -> Any:
    """Settings with NumPy's numbers made plain."""
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in settings.items()
    }


def decode(content: dict[str, Any], functions: Functions) -> DataSummary:
    """The summary, checked as the user's own options would be."""
    model = _model(content["model"], functions)
    knots = {
        text: (low, high)
        for text, ends in content["knots"].items()
        for low, high in [squarable(ends, 2).tolist()]
    }
    counts = (
        int(content["read"]),
        int(content["incomplete"]),
        Counter({k: int(n) for k, n in content["missing"].items()}),
    )
    saved, nothing = content["summary"], empty(model, knots)
    if not saved["rows"]:
        return DataSummary(nothing.design, nothing.statistics, *counts)
    design = Design(
        model, {text: _extent(content["variables"][text]) for text in nothing.design.extents}, knots
    )
    plan, width = design.plan, design.width + 1
    if [[list(atom) for atom in key] for key in plan.keys] != content["columns"]:
        raise ValueError("its columns are not those of its formula")
    group_blocks = lags = None
    if plan.by_group is not None:
        group_blocks = squarable(saved["tops"], plan.group_count, len(plan.by_group), width)
    if model.is_serial:
        pairs, first, last = (saved["lags"][name] for name in ("pairs", "first", "last"))
        lags = Lags(
            squarable(pairs, -1, 2 * width), squarable(first, width), squarable(last, width)
        )
    rows, count, weight, log_weight = finite([saved[name] for name in _TOTALS], 4).tolist()
    factor = squarable(saved["factor"], -1, width)
    if min(rows, count, weight) <= 0 or abs(log_weight) > _MOST_LOG * count or len(factor) > width:
        raise ValueError("its totals are impossible")
    if any(not basis.low < basis.high for basis in design.bases.values()):
        raise ValueError("a basis has no range")
    return DataSummary(
        design,
        SufficientStatistics(factor, int(rows), count, weight, log_weight, group_blocks, lags),
        *counts,
        None,
    )


def _model(saved: dict[str, Any], functions: Functions) -> ModelSpec:
    model, _ = model_of(
        saved["formulas"],
        prior=PRIORS[saved["prior"]["name"]](**saved["prior"]["settings"]),
        noise=[NOISES[each["name"]](**each["settings"]) for each in saved["noise"]],
        bounds={name: floats(limits, 2) for name, *limits in saved["bounds"]},
        functions=functions,
        **{name: saved[name] for name in _PLAIN},
    )
    others = None if saved["others"] is None else tuple(map(str, saved["others"]))
    model = replace(
        model, others=others, grouping=saved["grouping"], correlated=bool(saved["correlated"])
    )
    if model.grouping and model.grouping not in model.model_space.groupings:
        raise ValueError("its grouping is not in its formula")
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
    spread = None if saved.get("spread") is None else abs(float(squarable(saved["spread"])))
    flags = bool(saved["declared"]), bool(saved["rising"])
    return Extent(kind, low, high, centre, levels, *flags, spread)
