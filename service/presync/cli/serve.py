"""`presync serve`: the HTTP API, the gates and the pages."""

from dataclasses import replace
from pathlib import Path

import click

from presync.cli import options
from presync.config.root import Config
from presync.engines.offline import OfflineApply, assumed_destination
from presync.render.sources import PathSource
from presync.state.base import State
from presync.state.clusters import Clusters


@click.command("serve")
@click.option(
    "--bind",
    default="127.0.0.1:8080",
    show_default=True,
    metavar="HOST:PORT",
    help="Where to listen. Beyond loopback, a credential must be set.",
)
@options.config_option
@options.against_option
@options.cluster_options
def command(
    bind: str,
    config_file: Path | None,
    against: tuple[Path, ...],
    kubeconfig: Path | None,
    context: str | None,
) -> None:
    """Run the service.

    PRESYNC_TOKEN is the bearer token, PRESYNC_FLUX_HMAC_KEY the key of Flux's webhook, and
    PRESYNC_DATABASE_URL a PostgreSQL database to keep the history in, in place of SQLite.
    """
    # `presync --help` imports every command.
    from presync.runtime.environment import Environment
    from presync.web.access import is_loopback
    from presync.web.server import Server, listen
    from presync.web.service import Service

    config = options.with_local_cluster(options.open_config(config_file), kubeconfig, context)
    saved = _Against(against, config) if against else None
    clusters = Clusters(config, saved.destination if saved else None)
    with listen(bind, config.service) as listener:
        loopback = is_loopback(listener.getsockname()[0])
        service = Service(
            config, clusters, Environment(), loopback=loopback, assume=saved.assume if saved else None
        )
        Server(service, listener).run()


class _Against:
    """What `--against` names. Plain manifests are taken as applied in the way that each check describes."""

    def __init__(self, paths: tuple[Path, ...], config: Config) -> None:
        self._config = config
        self._sources = [options.source_at(path) for path in paths]
        self.destination = assumed_destination(self._sources, config, OfflineApply("default"))

    def assume(self, release: str, assumption: OfflineApply) -> State:
        if not (state := self.destination.read()).assumed:
            return state
        sources = [
            replace(each, release=release) if isinstance(each, PathSource) else each for each in self._sources
        ]
        return assumed_destination(sources, self._config, assumption).read()
