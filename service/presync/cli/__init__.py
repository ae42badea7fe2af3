"""The command line. Each command is the `command` of the module of its name."""

import atexit
import gc
import importlib
import sys

import click

from presync import __version__
from presync.errors import PresyncError

_COMMANDS = ("check", "audit", "snapshot", "explain", "serve", "argocd")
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

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except PresyncError as error:
            raise Failed(str(error)) from None
        except KeyboardInterrupt:
            # Click would exit with 1, which means `block`.
            sys.exit(130)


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
    cli(prog_name="presync")
