"""One library's column becomes one of ours, of the type that it has there."""

import datetime
import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array, days_since_1970, is_sparse
from bayeslin.data.columns import (
    LONG_INTEGER,
    Column,
    Dates,
    Labels,
    Request,
    as_labels,
    common_zone,
    kind_of,
    label_of,
    relabelled,
    row_place,
    shared_zone,
)
from bayeslin.data.from_arrow import Described, from_arrow
from bayeslin.data.text import interpret
from bayeslin.errors import InputError

_DAY = datetime.timedelta(days=1)


def convert(values: Any, name: str, kind: Request, place: Callable[[int], str]) -> Column:
    """Values from NumPy, pandas, Arrow, polars, SciPy or a list, as `kind` if one is expected."""
    column = _native(values, name, exact=kind in ("category", "key"))
    if kind == "category" and kind_of(column) != "matrix":
        return as_labels(column)
    if isinstance(column, Labels) and (kind not in (None, "key") or not column.declared):
        return interpret(column, name, None if kind == "key" else kind, place)
    if kind == "date" and kind_of(column) == "number":
        return Dates(np.asarray(column, float))
    return column


def _native(values: Any, name: str, exact: bool) -> Column:
    if type(values) is np.ndarray:
        return _from_numpy(values, name, exact)
    if isinstance(values, Labels | Dates):
        return values
    if isinstance(values, Described):
        return from_arrow(values, name, exact)
    if is_sparse(values):
        from scipy.sparse import csr_array

        return csr_array(values, dtype=float)
    library = type(values).__module__.partition(".")[0]
    if library == "pandas" and np.ndim(values) == 1:
        return _from_pandas(values, name, exact)
    if library == "pyarrow" and hasattr(values, "type"):
        return from_arrow(Described(values, {}), name, exact)
    if library == "polars" and hasattr(values, "dtype"):
        return _from_polars(values, name, exact)
    if isinstance(values, np.ma.MaskedArray):
        data, masked = np.asarray(values.data), np.ma.getmaskarray(values)
        if data.dtype.kind == "f" or data.ndim == 2:
            return _from_numpy(np.where(masked, np.nan, data), name, exact)
        if data.dtype.kind in "mM":
            return _from_numpy(np.where(masked, data.dtype.type("NaT"), data), name, exact)
        return _from_numpy(np.where(masked, None, data.astype(object)), name, exact)  # type: ignore[call-overload]
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name!r} differ in length. Make them equal.") from None
    # NumPy makes text of a list of text and NaN, and floats of one of long integers and NaN.
    merged = array.dtype.kind == "U" or (exact and array.dtype.kind == "f" and array.ndim == 1)
    return _from_numpy(np.array(values, object) if merged else array, name, exact)


def _from_numpy(array: Array, name: str, exact: bool) -> Column:
    if array.ndim == 0:
        array = array.reshape(1)
    code = array.dtype.kind
    if array.ndim > 2 or code in "cV":
        raise InputError(
            f"{name!r} holds {array.ndim}-dimensional {array.dtype} values. "
            "Give real numbers, text or dates, or a 2-D array of real numbers."
        )
    if code in "fiu":
        return array
    if array.ndim == 2:
        try:
            return array.astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The matrix {name!r} must hold numbers only: {error}.") from None
    if code == "b":
        return Labels(array.astype(np.int8), ("False", "True"))
    if code in "mM":
        if np.datetime_data(array.dtype)[0] in ("Y", "M"):  # which have no fixed length in days
            array = array.astype("datetime64[D]" if code == "M" else "timedelta64[s]")
        return Dates(days_since_1970(array), "") if code == "M" else array / np.timedelta64(1, "D")
    return _from_objects(array, name, exact)


def _from_objects(array: Array, name: str, exact: bool) -> Column:
    import pandas as pd

    try:
        codes, distinct = pd.factorize(array.astype(object, copy=False))
    except TypeError:  # each is a list or an array
        try:
            return _from_numpy(np.array(array.tolist(), float), name, exact)
        except (TypeError, ValueError):
            raise InputError(f"{name!r} holds collections. Give numbers, text or dates.") from None

    def all_are(kinds: Any) -> bool:
        return all(isinstance(value, kinds) and not isinstance(value, bool) for value in distinct)

    if len(distinct) and all_are(datetime.date | np.datetime64 | pd.Period):
        moments = [v.to_timestamp() if isinstance(v, pd.Period) else v for v in distinct]
        zones = {str(getattr(value, "tzinfo", None) or "") for value in moments}
        zone = shared_zone(zones)
        if common_zone(min(zones), zone) is None:
            raise InputError(f"Only some of the times in {name!r} have a zone. Give each its zone.")
        days = days_since_1970(pd.to_datetime(moments, utc=True).tz_convert(None).to_numpy())
        return Dates(np.append(days, np.nan)[codes], zone)
    if all_are(datetime.timedelta | np.timedelta64 | datetime.time):
        return np.array([*map(_days_in, distinct), np.nan])[codes]
    if all_are(numbers.Number):
        if any(isinstance(value, complex) for value in distinct):
            raise InputError(f"{name!r} holds complex values. Give real numbers, text or dates.")
        whole = (int(value) for value in distinct if isinstance(value, numbers.Integral))
        if not exact or all(abs(value) < LONG_INTEGER for value in whole):
            return np.append(distinct.astype(float), np.nan)[codes]
    labels = Labels(codes, tuple(map(label_of, distinct)))
    numeric = sum(isinstance(v, numbers.Real) and not isinstance(v, bool) for v in distinct)
    mixed = not exact and 2 * numeric > len(distinct)  # as a sheet with the odd "n.d." gives
    return interpret(labels, name, "number", row_place) if mixed else labels


def _days_in(span: Any) -> float:
    if isinstance(span, np.timedelta64):
        return float(_from_numpy(np.array([span]), "", False)[0])
    if isinstance(span, datetime.time):
        return (span.hour + (span.minute + (span.second + span.microsecond / 1e6) / 60) / 60) / 24
    return span / _DAY


def _from_pandas(series: Any, name: str, exact: bool) -> Column:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype | pd.SparseDtype):
        return _from_numpy(np.asarray(series), name, exact)
    if isinstance(dtype, pd.CategoricalDtype):
        values = pd.Categorical(series)
        levels = as_labels(_from_pandas(values.categories, name, exact=True))
        return relabelled(values.codes, levels, declared=True)
    if isinstance(dtype, pd.PeriodDtype):
        return _from_numpy(np.asarray(pd.PeriodIndex(series).to_timestamp()), name, exact)
    if isinstance(dtype, pd.DatetimeTZDtype):
        moments = _from_numpy(np.asarray(pd.DatetimeIndex(series).tz_convert(None)), name, exact)
        return replace(moments, zone=str(dtype.tz))
    import pyarrow as pa

    if hasattr(series.array if hasattr(series, "array") else series, "__arrow_array__"):
        return from_arrow(Described(pa.array(series), {}), name, exact)
    return _from_objects(np.asarray(series, object), name, exact)


def _from_polars(series: Any, name: str, exact: bool) -> Column:
    kind = type(series.dtype).__name__
    if kind in ("Int128", "UInt128", "Object"):  # which Arrow lacks
        return _from_objects(np.array(series.to_list(), object), name, exact)
    unordered = {b"_PL_CATEGORICAL": b""} if kind == "Categorical" else {}
    return from_arrow(Described(series.to_arrow(), unordered), name, exact)
