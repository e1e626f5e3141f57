"""A pandas object goes with a table's rows by their labels, as it does in pandas itself."""

from typing import Any

from bayeslin.errors import InputError


def labels_of(table: Any) -> Any:
    """The row labels of a pandas frame or series; otherwise None."""
    return table.index if hasattr(table, "iloc") and not hasattr(table, "npartitions") else None


def aligned(given: Any, labels: Any, name: str, square: bool = False) -> Any:
    """A series or a frame in the order of these labels, on both axes if `square`."""
    if labels is None or not hasattr(given, "iloc"):
        return given
    for axis, own in enumerate(given.axes if square else given.axes[:1]):
        if own.equals(labels):
            continue
        if not own.is_unique or (places := own.get_indexer(labels)).min(initial=0) < 0:
            raise InputError(
                f"The index of {name} does not match the rows' labels, so there is no telling "
                f"which value goes with which row. Give them one index; or to pair them by "
                f"position, pass {name}.to_numpy()."
            )
        given = given.take(places, axis=axis)
    return given
