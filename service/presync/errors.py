"""The failures that end a check with the decision `error`, or stop presync from starting."""

import contextlib
import errno
import logging
import os
import traceback
from collections.abc import Iterator
from pathlib import Path

log = logging.getLogger(__name__)


class PresyncError(Exception):
    """A failure whose message is fit to show to the user as it is."""

    def __init__(self, message: str, *, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        if self.file is None:
            return self.message
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.message}"


class ConfigError(PresyncError):
    """The settings are unusable."""


class RenderError(PresyncError):
    """The source gave no complete render."""


class LimitError(RenderError):
    """The input is past one of the stated limits."""


class StateError(PresyncError):
    """The destination could not be read."""


class ForbiddenError(StateError):
    """The account may not do this. For a read, the object may or may not exist."""


class TimedOutError(StateError):
    """The API server did not answer in time."""


class DeadlineError(TimedOutError):
    """The time for the whole verdict is over, or it was cancelled. That says nothing about the source."""


class OutOfReachError(ForbiddenError):
    """No right of the account would allow this read, so the object may or may not exist."""


class NotSavedError(OutOfReachError):
    """A snapshot does not cover this read, so the object may or may not exist."""


class InternalError(PresyncError):
    """presync itself failed. The message says where, and never quotes the exception."""


@contextlib.contextmanager
def contained(work: str) -> Iterator[None]:
    """Log any unexpected exception of this `work`, and raise it again as a `PresyncError`."""
    try:
        yield
    except PresyncError:
        raise
    except Exception as error:
        raise explained(error, work) from None


def explained(error: Exception, work: str) -> PresyncError:
    """`error` as a failure that is fit to show. An unexpected one is logged.

    An exception's own text may quote a Secret or a token, so only its type and place are told.
    """
    if isinstance(error, PresyncError):
        return error
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, OSError) and error.errno and error.errno in errno.errorcode:
        failure = PresyncError(f"{work} failed: {os.strerror(error.errno)}")
    else:
        place = f" at {'/'.join(Path(frames[-1].filename).parts[-2:])}:{frames[-1].lineno}" if frames else ""
        failure = InternalError(
            f"presync failed with {type(error).__name__}{place}, in {work}. This is a bug in presync"
        )
    stack = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
    log.error("%s", failure, extra={"exception": type(error).__name__, "stack": stack})
    return failure
