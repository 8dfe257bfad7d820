"""An exception for each of the protocol's error codes."""


class Error(Exception):
    """Any failure. It is raised as it is only for a code that a later daemon added."""

    code = "unknown"
    reason: "str | None" = None  # the protocol's, such as "replaced"


class InvalidArgumentError(Error):
    """The call is wrong: an argument, a frame's size, a damaged picture."""

    code = "invalid_argument"


class NotFoundError(Error):
    """There is no such model, version or file."""

    code = "not_found"


class InvalidModelError(Error):
    """A model's files are damaged, or do not belong together."""

    code = "invalid_model"


class UnsupportedError(Error):
    """The daemon or its cores cannot do this."""

    code = "unsupported"


class TooLargeError(Error):
    """The call is past a limit, which the message names."""

    code = "too_large"


class BusyError(Error):
    """The daemon stayed full, or a newer frame replaced this one."""

    code = "busy"


class DeadlineExceededError(Error):
    """The frame's deadline or the client's timeout passed."""

    code = "deadline_exceeded"


class UnauthorizedError(Error):
    """The token is missing or unknown, or its role is too low."""

    code = "unauthorized"


class UnavailableError(Error):
    """The daemon cannot be reached, or a core or its disk failed."""

    code = "unavailable"


class InternalError(Error):
    """A fault in the daemon, or an answer that breaks the protocol."""

    code = "internal"


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def error_of(given: object) -> Error:
    """Tracebacks go to terminals, so control characters in the message are spelled out."""
    if not isinstance(given, dict) or not all(
        isinstance(given.get(key), str) for key in ("code", "message")
    ):
        return malformed("its error is not {code, message}")
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in given["message"][:4096])
    error = _BY_CODE.get(given["code"], Error)(printable)
    error.code, error.reason = given["code"], given.get("reason")
    return error


def replaced() -> BusyError:
    error = BusyError("a newer frame replaced this one before it reached the daemon")
    error.reason = "replaced"
    return error


def malformed(fault: str) -> InternalError:
    return InternalError(f"the answer is malformed: {fault}; is this tidld's RPC port?")
