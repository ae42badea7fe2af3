"""Hands a destination's changed Flux apps to the model by which the gate judges them together."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from presync.engines.apps import App, Apps
from presync.engines.flux.api import inventory
from presync.engines.flux.interim import may_prune_early
from presync.engines.flux.repository.consumers import ConsumerApp
from presync.engines.flux.siblings import ConsumerSync, Siblings
from presync.engines.flux.unknown import NotYetError
from presync.errors import PresyncError
from presync.model.flux_sources import dependencies
from presync.model.objects import Key, Obj
from presync.plan.applier import Applier
from presync.repository.changes import AppChange
from presync.state.base import State
from presync.state.reader import Reader


class FluxChanges:
    """`home` is Flux's own cluster, where presync can read that."""

    def __init__(self, installations: Sequence[Apps], state: State, home: State | None) -> None:
        self._installations = installations
        self._state = state
        self._home = home or state
        self._certain: dict[AppChange, bool] = {}

    def relate(self, lives: Mapping[AppChange, Obj | None], appliers: Mapping[AppChange, Applier]) -> None:
        """Tells each change and its applier of the others. `lives` has each app's own live object."""
        syncs = {
            change: self._sync(change, live, appliers.get(change))
            for change, live in lives.items()
            if isinstance(change.app, ConsumerApp) and not change.is_idle
        }
        heads = _consumers((apps.head.values() for apps in self._installations), syncs)
        parents = {app.id.key: app.parent.key if app.parent else None for app in heads}
        siblings = Siblings(syncs.values(), parents, self._home, self._state)
        is_pending = any(isinstance(change.new, NotYetError) for change in syncs)
        for change, sync in syncs.items():
            if change in appliers:
                others = replace(siblings.seen_from(sync), dropped_early=change.dropped_early)
                appliers[change].others = change.others = others
                self._certain[change] = not sync.object or siblings.is_certain(sync, is_pending)

    def is_certain(self, change: AppChange) -> bool | None:
        """As `Siblings.is_certain`. None for another engine's app."""
        return self._certain.get(change)

    def _sync(self, change: AppChange, live: Obj | None, applier: Applier | None) -> ConsumerSync:
        applied = applier.tracked(Reader(self._state).state, ()) if applier else inventory(live)
        rendered = {key: each.object for key, each in change.new_objects.items()}
        return ConsumerSync(
            change.app.id.key,
            change.after.object if change.after else None,
            live,
            None if isinstance(change.new, PresyncError) else rendered,
            frozenset(applied),
        )


def interim_app(change: AppChange, live: Obj | None) -> App | None:
    """The consumer with its old spec and the new files, if Flux may sync that and it is neither revision."""
    before, after = change.before, change.after
    if not (isinstance(before, ConsumerApp) and isinstance(after, ConsumerApp)):
        return None
    if not (before.files and may_prune_early(live)):
        return None
    mixed = before.with_files_of(after)
    return None if mixed.identity in (before.identity, after.identity) else mixed


def named_inputs(changes: Sequence[AppChange], installations: Sequence[Apps]) -> dict[Key, Obj]:
    """The base revision's Flux objects, and the ConfigMaps and Secrets that they name."""
    local = [change for change in changes if change.app.is_local]
    bases = list(_consumers((apps.base.values() for apps in installations), local))
    heads = _consumers((apps.head.values() for apps in installations), local)
    named = {each.key for app in (*bases, *heads) for each in dependencies(app.object)}
    rendered = bases[0].inputs.rendered if bases else {}
    return {key: obj for key, obj in rendered.items() if key.group or key in named}


def _consumers(groups: Iterable[Iterable[App]], changes: Iterable[AppChange]) -> Iterator[ConsumerApp]:
    """Those of the installations that these changes are in."""
    wanted = {change.app.installation for change in changes if isinstance(change.app, ConsumerApp)}
    return (
        app for apps in groups for app in apps if isinstance(app, ConsumerApp) and app.installation in wanted
    )
