"""From a checkout to a verdict on each app that its change touches."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from presync.apiserver.tables import builtin_catalog
from presync.config.root import Config
from presync.engines.apps import App, Apps
from presync.engines.argocd.repository.application import ApplicationApp
from presync.errors import StateError
from presync.model.findings import Unchecked
from presync.model.objects import ref_of
from presync.model.verdict import Failure, Verdict
from presync.model.verdicts import Verdicts
from presync.model.version import DEFAULT_VERSION, KubeVersion
from presync.render.files import some_of
from presync.render.revisions.addresses import Address
from presync.render.revisions.checkout import NO_COMMIT, Checkout, open_checkout
from presync.render.revisions.revision import Remotes, Revision
from presync.render.revisions.tree import YAML_ENDINGS, joined
from presync.render.sandbox import sandbox
from presync.repository.changes import AppChange, changes_of, parents
from presync.repository.destination import Destination
from presync.repository.installations import Installations
from presync.repository.locations import Locations
from presync.repository.together import with_deletions, with_moves
from presync.state.base import State
from presync.state.clusters import Clusters
from presync.state.saved import SavedState

_MOST_THREADS = 16


@dataclass(frozen=True)
class PlanRequest:
    """Each field is the flag of `presync plan` with that name."""

    path: Path
    config: Config
    base: str | None = None
    #: The cluster of `--live`, or the saved state of `--against`.
    state: State | None = None
    live: bool = False
    apps: Sequence[str] = ()
    everything: bool = False
    repos: Mapping[str, Path] = field(default_factory=dict)
    allowed_hosts: Sequence[str] = ()
    kube_version: KubeVersion | None = None
    #: Told of each app that is rendered, and of how many there are.
    progress: Callable[[str, int], None] = lambda app, total: None


def plan(request: PlanRequest) -> Verdicts:
    """A failure that leaves no app to judge is raised. Any other is one app's `error`."""
    config, version = request.config, request.kube_version or DEFAULT_VERSION
    # One more than the cores, since a thread that waits for a renderer or a host leaves its core free.
    threads = min((os.cpu_count() or 1) + 1, _MOST_THREADS)
    with sandbox(config.render) as box, ThreadPoolExecutor(threads) as pool:
        checkout = open_checkout(request.path, request.base, box.directory, config.render)
        remotes = Remotes(checkout, box.directory, config.render, request.repos, request.allowed_hosts)
        installations = Installations(
            (Revision(remotes, is_base=True), Revision(remotes, is_base=False)),
            joined("", os.path.relpath(request.path.resolve(), checkout.root)),
            request.state,
            SavedState((), builtin_catalog(version), version),
            config,
            pool,
            Clusters(config) if request.live else None,
        )
        try:
            return _Run(request, checkout, installations).verdicts()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


class _Run:
    def __init__(self, request: PlanRequest, checkout: Checkout, installations: Installations) -> None:
        self._request = request
        self._checkout = checkout
        self._installations = installations

    def verdicts(self) -> Verdicts:
        request, found = self._request, self._installations.all
        _require_own_sources(found, self._checkout)
        for apps in found if request.everything or request.apps else ():
            apps.reveal(
                lambda app: (
                    request.everything
                    or any(each.strip("*").rpartition("/")[2] in app.text for each in request.apps)
                )
            )
        changes = [each for apps in found for each in changes_of(apps, everything=request.everything)]
        self._require_apps(found)
        judged = with_moves(with_deletions(dict(self._judged(changes))))
        by_id = {change.app.id: change for change in changes}
        locations, commit = Locations(self._checkout), self._checkout.head_commit
        revision = "" if commit == NO_COMMIT else commit
        verdicts = [
            locations.located(verdict, change.app, _files(change.before) | _files(change.after))
            for change, verdict in judged.items()
            if any(
                self._is_chosen(each.app)
                for each in (change, *(above for above, _ in parents(change, by_id) if change.after is None))
            )
        ]
        unread = self._unread(found)
        verdicts += self._unfollowed(found, {change.app.id for change in judged}, unread)
        verdicts += (
            Verdict(about or ".", engine="argocd", error=Failure.of(error))
            for apps in found
            for about, error in apps.failures.items()
            if isinstance(about, str)
        )
        return Verdicts.of((replace(each, revision=revision) for each in verdicts), unread)

    def _is_chosen(self, app: App) -> bool:
        names = (app.name, app.name.partition("/")[2], app.id.key.name)
        return any(fnmatchcase(name, each) for name in names for each in self._request.apps or ("*",))

    def _require_apps(self, found: list[Apps]) -> None:
        apps = (app for each in found for app in (*each.base.values(), *each.head.values()))
        if self._request.apps and not any(map(self._is_chosen, apps)):
            raise StateError(f"--app {' '.join(self._request.apps)} matches no app of the repository")

    def _judged(self, changes: list[AppChange]) -> Iterator[tuple[AppChange, Verdict]]:
        installations, request = self._installations, self._request
        by_cluster = defaultdict(list)
        for change in changes:
            by_cluster[change.app.cluster].append(change)
        for own in by_cluster.values():
            if not any(self._is_chosen(change.app) or change.after is None for change in own):
                continue
            app = own[0].app
            # One snapshot is that of the one destination, whatever the apps call it.
            is_only = len(by_cluster) == 1 and not request.live
            live = installations.live_of(app) or (request.state if is_only else None)
            destination = Destination(
                own,
                live,
                installations.home_of(app.installation),
                installations.empty,
                installations.api_versions(live),
                request.config,
                installations.pool,
                lambda each: request.progress(each.name, len(changes)),
                judges_all=request.everything,
            )
            destination.render(installations.all)
            destination.prepare()
            reason = "presync was given no way to this cluster, so it was judged against the base revision"
            gaps = (Unchecked(None, reason, warns=True),) if request.state and not live else ()
            for change in destination.changes:
                if verdict := destination.verdict(change):
                    yield change, replace(verdict, unchecked=(*verdict.unchecked, *gaps))

    def _unread(self, found: list[Apps]) -> list[str]:
        """The changed manifests and values below the entry point that no app reads."""
        checkout = self._checkout
        unread = {
            name for name in checkout.head.changed if name.endswith(YAML_ENDINGS) and "/." not in f"/{name}"
        }
        for apps in found:
            unread -= apps.entry_files
            for app in (*apps.base.values(), *apps.head.values()):
                unread -= app.files
        return sorted(unread)

    def _unfollowed(self, found: list[Apps], judged: set[object], unread: list[str]) -> Iterator[Verdict]:
        """What presync does not follow in an unchanged app may be what reads the change."""
        may_read = f". That may take in {some_of(unread)}" if unread else ""
        for app in (app for apps in found for app in apps.head.values() if self._checkout.head.changed):
            if app.id not in judged and self._is_chosen(app) and app.gaps:
                gaps = tuple(Unchecked(ref_of(app.object), gap + may_read, bool(unread)) for gap in app.gaps)
                yield Verdict(app.name, "", app.engine, app.cluster, app.namespace, unchecked=gaps)


def _files(app: App | None) -> frozenset[str]:
    return app.files if app else frozenset()


def _require_own_sources(found: list[Apps], checkout: Checkout) -> None:
    """In a fork or a mirror, every source would be fetched from elsewhere, and no change would be seen."""
    apps = [app for each in found for app in each.head.values() if isinstance(app, ApplicationApp)]
    if any(app.files for each in found for app in each.head.values()):
        return
    for source in (source for app in apps for source in app.sources):
        is_here = (
            source.path and checkout.head.under(source.path) and not source.revision.is_mapped(source.url)
        )
        if is_here and not source.revision.is_own(source.url, "") and (address := Address.parse(source.url)):
            raise StateError(
                f"no source names a Git remote of this checkout, though {source.path} of {address} is here. "
                f"If that is this repository, give --repo https://{address}={os.path.relpath(checkout.root)}"
            )
