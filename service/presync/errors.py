"""The failures that end a check with the decision `error`, or stop presync from starting."""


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


class NotSavedError(ForbiddenError):
    """A snapshot does not cover this read, so the object may or may not exist."""
