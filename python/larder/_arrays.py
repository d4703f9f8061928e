"""Turns whatever a caller passes as an array into one that the extension module can borrow."""

from typing import Any

import numpy as np

from larder.errors import InvalidArgumentError


def as_plain_array(value: Any, list_type: str) -> Any:
    """Returns an aligned, row-major NumPy array in native byte order, copying only if it must.

    An array keeps its type. A list or a number gets `list_type`, unless that is empty.
    """
    if isinstance(value, np.ndarray | np.generic):
        array = value
    elif hasattr(value, "__dlpack__"):
        array = np.from_dlpack(value)
    elif hasattr(value, "__array__") or list_type in ("", "string"):
        array = np.asarray(value)
    else:
        array = _from_list(value, np.dtype(list_type))
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    return np.require(array, dtype, requirements="CAE")


def _from_list(value: Any, dtype: Any) -> Any:
    try:
        array = np.array(value, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise InvalidArgumentError(f"not an array of {dtype}: {error}") from None
    # NumPy would cut 1.5 down to the id 1, and turn None into NaN.
    given = np.array(value, object)
    if (np.equal(given, None) if dtype.kind == "f" else array != given).any():
        raise InvalidArgumentError(f"not an array of {dtype}: some values would change")
    return array
