"""The command line. Each command is the `command` of the module of its name."""

import atexit
import contextlib
import gc
import importlib
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

import click

from presync import __version__
from presync.errors import explained

_COMMANDS = ("plan", "check", "report", "audit", "snapshot", "explain", "doctor", "serve", "argocd")
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


class Failed(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Imports a command only when it runs, so that none pays for another's libraries."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"presync.cli.{cmd_name}").command
        return command

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        with _never_status_1():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: click.Context) -> object:
        with _never_status_1():
            return super().invoke(ctx)


@contextlib.contextmanager
def _never_status_1() -> Iterator[None]:
    """Python and Click end with status 1 on a failure, and that means `block`."""
    try:
        yield
    except (click.ClickException, click.exceptions.Exit):
        raise
    except (KeyboardInterrupt, click.Abort):
        sys.exit(130)
    except UnicodeEncodeError as error:
        advice = "Set PYTHONIOENCODING=utf-8, or use -o json"
        raise Failed(
            f"the output has characters that its encoding, {sys.stdout.encoding}, lacks. {advice}"
        ) from error
    except Exception as error:
        raise Failed(str(explained(error, "the command"))) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="presync")
def cli() -> None:
    """Say, before Argo CD or Flux syncs, whether the sync will fail or quietly break something."""


def main() -> None:
    # Imports and manifests make many objects and hardly any cycles, so looking for those is wasted time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # A command says what failed in its own output. Only `serve` writes a log.
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        cli(prog_name="presync")
    except OSError:
        # Not even the message could be written.
        sys.exit(Failed.exit_code)
    finally:
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """Python flushes once more as it ends, and would change the exit status if that failed."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
