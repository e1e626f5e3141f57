"""An analysis to a file, and back."""

import json
import os
from typing import Any

from bayeslin.design.options import checked_functions
from bayeslin.errors import InputError, TooFewRowsError, listed
from bayeslin.formula.expressions import Functions
from bayeslin.results.analysis import Analysis, Saved
from bayeslin.storage import digests, envelope, verdicts
from bayeslin.storage.values import floats, packed


def save(analysis: Analysis, path: str | os.PathLike[str]) -> None:
    """Write one JSON file."""
    envelope.write(path, _encoded(analysis))


def _encoded(analysis: Analysis) -> dict[str, Any]:
    content = digests.encode(analysis.digest)
    if analysis.model.needs_rows and analysis.digest.summary.rows:
        try:
            content["posterior"] = verdicts.encode(analysis.verdict)
        except TooFewRowsError as error:
            raise TooFewRowsError(f"This noise model is saved as its posterior. {error}") from None
        content["log_likelihood"] = packed(analysis.models["log_likelihood"])
        content["best"] = None if analysis.model.is_single else _encoded(analysis.alone(0))
    return content


def load(path: str | os.PathLike[str], functions: Functions | None) -> Analysis:
    """Read one."""
    content, given = envelope.read(path), checked_functions(functions)
    try:
        needed = list(map(str, content["model"]["functions"]))
        if not (lacking := [name for name in needed if name not in given]):
            return _decoded(content, {name: given[name] for name in needed})
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path} is not a valid saved fit ({error}). Fit again.") from None
    raise InputError(
        f"The fit in {path} calls your own {listed(lacking)}, and a file holds no code. "
        f"Supply the same again: load(path, functions={{{lacking[0]!r}: ...}})."
    )


def _decoded(content: dict[str, Any], functions: Functions) -> Analysis:
    analysis = Analysis(digests.decode(content, functions))
    if not analysis.digest.summary.rows:
        return analysis
    analysis.check()
    if not analysis.model.needs_rows:
        return analysis
    verdict = verdicts.decode(content["posterior"], analysis.problem, analysis.layout.candidates)
    best = None if analysis.model.is_single else _decoded(content["best"], functions)
    return Analysis(
        analysis.digest,
        saved=Saved(verdict, floats(content["log_likelihood"], len(verdict.models)), best),
    )


def pickled(analysis: Analysis) -> Any:
    """What a pickle must hold: the digest with its rows, or what was loaded in their place."""
    return json.loads(json.dumps(_encoded(analysis))) if analysis.saved else analysis.digest


def unpickled(state: Any, functions: Functions) -> Analysis:
    """The inverse of `pickled`."""
    return _decoded(state, functions) if isinstance(state, dict) else Analysis(state)
