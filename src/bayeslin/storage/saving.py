"""An analysis to a file, and back."""

import json
import os
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.data.columns import row_place
from bayeslin.design.options import checked_functions
from bayeslin.design.rows import LARGEST
from bayeslin.errors import InputError, TooFewRowsError, listed
from bayeslin.formula.expressions import Functions
from bayeslin.inference.checks.noise_floor import NoiseFloor
from bayeslin.results import goodness
from bayeslin.results.analysis import Analysis, Saved
from bayeslin.results.derived.limits import noise_floor
from bayeslin.results.transforms.weighing import Transforms
from bayeslin.storage import comparisons, envelope, format_1, summaries, surveys, transforms
from bayeslin.storage.values import HUGE, between, nonnegative, packed, shares


def save(state: Analysis | Transforms, path: str | os.PathLike[str]) -> None:
    """Write one JSON file."""
    envelope.write(path, _whole(state))


def _whole(state: Analysis | Transforms) -> dict[str, Any]:
    if isinstance(state, Analysis):
        return _encoded(state)
    first, *others = (_encoded(own.analysis) for own in state.members)
    return first | {"transforms": transforms.encode(state) | {"others": others}}


def _restored(content: dict[str, Any], functions: Functions) -> Analysis | Transforms:
    if (saved := content.get("transforms")) is None:
        return _decoded(content, functions)
    return transforms.decode(
        saved, [_decoded(own, functions) for own in (content, *saved["others"])]
    )


def _encoded(analysis: Analysis) -> dict[str, Any]:
    content = summaries.encode(analysis.summary) | {"posterior": None}
    if floor := noise_floor(analysis):
        content["noise_floor"] = {name: packed(value) for name, value in vars(floor).items()}
    if analysis.model.needs_rows and analysis.summary.statistics.rows:
        try:
            content["surveys"] = [
                surveys.encode(n.survey if n.needs_rows else {}) for n in analysis.noises
            ]
            if not analysis.model.has_closed_form:
                content["posterior"] = comparisons.encode(analysis)
            if squares := goodness.of_rows(analysis):
                content["squares"] = packed(np.array(squares))
        except TooFewRowsError as error:
            raise TooFewRowsError(f"This noise model is saved as its posterior. {error}") from None
        content["best"] = None if analysis.model.is_single else _encoded(analysis.alone(0))
    return content


def load(path: str | os.PathLike[str], functions: Functions | None) -> Analysis | Transforms:
    """Read one, of any format so far."""
    version, content = envelope.read(path)
    given = checked_functions(functions)
    try:
        needed = list(map(str, content["model"]["functions"]))
        if not (lacking := [name for name in needed if name not in given]):
            own = {name: given[name] for name in needed}
            return _restored(format_1.migrated(content, own) if version == 1 else content, own)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path} is not a valid saved fit ({error}). Fit again.") from None
    raise InputError(
        f"The fit in {path} calls your own {listed(lacking)}, and a file holds no code. "
        f"Supply the same again: load(path, functions={{{lacking[0]!r}: ...}})."
    )


def _decoded(content: dict[str, Any], functions: Functions) -> Analysis:
    analysis = Analysis(summaries.decode(content, functions), noise_floor=_floor(content))
    if not analysis.summary.statistics.rows:
        return analysis
    analysis.check()
    if not analysis.model.needs_rows:
        return analysis
    own = content.get("surveys") or [{"map": {}}] * len(analysis.model.noise_models)
    each = zip(own, analysis.model.noise_models, strict=True)
    analysis = replace(analysis, surveys=[surveys.decode(*one, analysis.problem) for one in each])
    if analysis.model.has_closed_form:
        return analysis
    comparison, log_likelihood = comparisons.decode(content["posterior"], analysis)
    best = None if analysis.model.is_single else _decoded(content["best"], functions)
    left, total = map(float, content.get("squares", ["nan"] * 2))
    return replace(analysis, saved=Saved(comparison, log_likelihood, best, (left, total)))


def _floor(content: dict[str, Any]) -> NoiseFloor | None:
    if (saved := content.get("noise_floor")) is None:
        return None
    floors = nonnegative(saved["floors"], -1)
    scales = between(0, LARGEST, saved["scales"], len(floors))
    dof = between(1, HUGE, saved["dof"])
    return NoiseFloor(floors, scales, shares(saved["weights"], len(floors)), float(dof))


def pickled(state: Analysis | Transforms) -> Any:
    """What a pickle must hold: the rows or their summary, or what was loaded in their place."""
    if isinstance(state, Transforms) and state.batch is not None:
        return state.model, replace(state.batch, place=row_place)
    if isinstance(state, Analysis) and state.surveys is None and state.noise_floor is None:
        return state.summary
    return json.loads(json.dumps(_whole(state)))


def unpickled(state: Any, functions: Functions) -> Analysis | Transforms:
    """The inverse of `pickled`."""
    if isinstance(state, tuple):
        return Transforms.weighed(*state)
    return _restored(state, functions) if isinstance(state, dict) else Analysis(state)
