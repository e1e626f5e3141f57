"""One library's column becomes one of ours."""

import datetime
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from bayeslin.arrays import Array, days_since_1970, is_sparse
from bayeslin.data.columns import Column, Dates, Kind, Labels, as_labels, kind_of, label_of
from bayeslin.data.text import interpret
from bayeslin.errors import InputError


def convert(values: Any, name: str, kind: Kind | None, place: Callable[[int], str]) -> Column:
    """Values from NumPy, pandas, Arrow, polars, SciPy or a list, as `kind` if one is expected."""
    column = _native(values, name)
    if kind == "category" and kind_of(column) != "matrix":
        return as_labels(column)
    if isinstance(column, Labels) and (kind is not None or not column.declared):
        return interpret(column, name, kind, place)
    if kind == "date" and kind_of(column) == "number":
        return Dates(np.asarray(column, float))
    return column


def _native(values: Any, name: str) -> Column:
    if type(values) is np.ndarray:
        return _from_numpy(values, name)
    if isinstance(values, Labels | Dates):
        return values
    if is_sparse(values):
        from scipy.sparse import csr_array

        return csr_array(values, dtype=float)
    library = type(values).__module__.partition(".")[0]
    if library == "pandas" and np.ndim(values) == 1:
        return _from_pandas(values, name)
    if library == "pyarrow" or (library == "polars" and hasattr(values, "dtype")):
        return from_arrow(values if library == "pyarrow" else values.to_arrow(), name)
    if isinstance(values, np.ma.MaskedArray):
        return _from_numpy(np.where(values.mask, np.nan, values.data), name)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name!r} differ in length. Make them equal.") from None
    # NumPy turns a list that mixes text and NaN into text, "nan" included.
    return _from_numpy(np.asarray(values, object) if array.dtype.kind == "U" else array, name)


def _from_numpy(array: Array, name: str) -> Column:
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
        calendar = np.datetime_data(array.dtype)[0] in "YM"
        array = array.astype(f"{code}8[D]") if calendar else array
        return Dates(days_since_1970(array)) if code == "M" else array / np.timedelta64(1, "D")
    return _from_objects(array.astype(str) if code == "S" else array, name)


def _from_objects(array: Array, name: str) -> Column:
    import pandas as pd

    try:
        codes, distinct = pd.factorize(array)
    except TypeError:
        return _from_numpy(np.array(array.tolist()), name)
    if all(isinstance(value, datetime.date | np.datetime64) for value in distinct) and len(
        distinct
    ):
        return _from_pandas(pd.to_datetime(distinct, utc=True).take(codes, fill_value=pd.NaT), name)
    if all(isinstance(v, numbers.Number) and not isinstance(v, bool) for v in distinct):
        return np.append(distinct.astype(float), np.nan)[codes]
    return Labels(codes, tuple(map(label_of, distinct)))


def _from_pandas(series: Any, name: str) -> Column:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(np.asarray(series), name)
    if isinstance(dtype, pd.CategoricalDtype):
        values = pd.Categorical(series)
        return Labels(values.codes, tuple(map(label_of, values.categories)), declared=True)
    if isinstance(dtype, pd.PeriodDtype):
        return _from_numpy(np.asarray(pd.PeriodIndex(series).to_timestamp()), name)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _from_numpy(np.asarray(pd.DatetimeIndex(series).tz_convert(None)), name)
    if isinstance(dtype, pd.SparseDtype):
        return _from_numpy(np.asarray(series), name)
    import pyarrow as pa

    return from_arrow(pa.array(series), name)


def from_arrow(array: Any, name: str) -> Column:
    """An Arrow array or chunked array as a column."""
    import pyarrow as pa

    types = pa.types
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if types.is_fixed_size_list(kind):
        cells = array.values.slice(array.offset * kind.list_size, len(array) * kind.list_size)
        matrix = _numbers(cells).reshape(len(array), kind.list_size)
        return np.where(_present(array)[:, None], matrix, np.nan) if array.null_count else matrix
    if types.is_temporal(kind) and not types.is_time(kind):
        return _from_numpy(array.to_numpy(zero_copy_only=False), name)
    if any(test(kind) for test in (types.is_floating, types.is_integer, types.is_decimal)):
        return _numbers(array)
    if types.is_null(kind):
        return np.full(len(array), np.nan)
    if types.is_nested(kind):
        raise InputError(f"{name!r} holds {kind} values. Give numbers, text or dates.")
    declared = types.is_dictionary(kind)
    coded = array if declared else array.dictionary_encode()
    codes = np.nan_to_num(_numbers(coded.indices), nan=-1).astype(np.int32)
    return Labels(codes, tuple(map(label_of, coded.dictionary.to_pylist())), declared)


# These two read Arrow's buffers, because its own `to_numpy` imports pandas, which takes 0.3 s.
def _numbers(array: Any) -> Array:
    if not len(array):
        return np.empty(0)
    if array.type != "double":
        array = array.cast("double", safe=False)
    values = np.frombuffer(array.buffers()[1], float, len(array), 8 * array.offset)
    return np.where(_present(array), values, np.nan) if array.null_count else values


def _present(array: Any) -> Array:
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].astype(bool)
