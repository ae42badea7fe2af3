"""Commands as text to paste into a POSIX shell."""

import shlex
from collections.abc import Sequence

from presync.model.findings import Command
from presync.report.wording import printable

LET_IT_SYNC = "Let the sync go ahead, and run:"


def script(commands: Sequence[Command], after: Sequence[Command] = ()) -> str:
    """One command a line, with no prompt. Pasted whole, it stops at the first command that fails.

    `commands` and `after` can also be pasted each by itself. The lines are joined by `&&`, since `set -e`
    would close the terminal.
    """
    if not after:
        return _chain(commands, "")
    if not commands:
        return f"# {LET_IT_SYNC}\n{_chain(after, '')}"
    return "\n".join(("{", _chain(commands, "  "), "} && {", f"  # {LET_IT_SYNC}", _chain(after, "  "), "}"))


def _chain(commands: Sequence[Command], indent: str) -> str:
    return " &&\n".join(indent + printable(shlex.join(command)) for command in commands)
