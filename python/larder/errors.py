"""The exceptions that Larder raises.

Each is a `larder.Error`. Where Python has an exception for the same kind of fault, it is that too.
"""

import warnings


class Error(RuntimeError):
    """The base of Larder's exceptions."""


class InvalidArgumentError(Error, ValueError):
    """An input, a setting or a file is malformed."""


class OutOfRangeError(Error, IndexError):
    """An id or an index lies outside its table or axis."""


class NotFoundError(Error, FileNotFoundError, LookupError):
    """A file, a device, a generation or a row does not exist."""


class FailedPreconditionError(Error):
    """The call is valid, but not in the present state, or not on this machine."""


class UnimplementedError(Error, NotImplementedError):
    """Larder does not have the operator, type or option."""


class ResourceExhaustedError(Error):
    """Memory or the disk is full, or one of Larder's limits was exceeded."""


class UnavailableError(Error, ConnectionError):
    """A remote store did not answer. The call may be repeated."""


class PermissionDeniedError(Error, PermissionError):
    """The system or a store refused access."""


class DataLossError(Error):
    """A file or a store is damaged, or was changed while it was in use."""


_BY_STATUS_CODE = {
    "INVALID_ARGUMENT": InvalidArgumentError,
    "OUT_OF_RANGE": OutOfRangeError,
    "NOT_FOUND": NotFoundError,
    "FAILED_PRECONDITION": FailedPreconditionError,
    "UNIMPLEMENTED": UnimplementedError,
    "RESOURCE_EXHAUSTED": ResourceExhaustedError,
    "UNAVAILABLE": UnavailableError,
    "PERMISSION_DENIED": PermissionDeniedError,
    "UNAUTHENTICATED": PermissionDeniedError,
    "DATA_LOSS": DataLossError,
}


# The extension module calls the two functions below.


def _error_for(status_code: str, message: str) -> Error:
    return _BY_STATUS_CODE.get(status_code, Error)(message)


def _warn(message: str) -> None:
    # The stack holds this function, the package's method, and then the user's call.
    warnings.warn(message, RuntimeWarning, stacklevel=3)
