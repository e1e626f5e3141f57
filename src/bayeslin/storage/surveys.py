"""What a noise model took from the rows, as JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslin.storage.values import compact, finite


def encode(value: Any) -> dict[str, Any]:
    """A mapping, an array or a plain value, under a key that says which."""
    if isinstance(value, Mapping):
        return {"map": {name: encode(each) for name, each in value.items()}}
    if isinstance(value, np.ndarray):
        return {"array": compact(value)}
    return {"value": value.item() if isinstance(value, np.generic) else value}


def decode(saved: dict[str, Any]) -> Any:
    """The inverse of that. Whole numbers in arrays come back as floats."""
    if "map" in saved:
        return {name: decode(each) for name, each in saved["map"].items()}
    return finite(saved["array"]) if "array" in saved else saved["value"]
