"""Whether a sync is a self-heal, and the commands that turn self-heal off for the length of a remedy."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from presync.engines.argocd.application import Application, application_key
from presync.engines.argocd.tracking import Tracking
from presync.model.applications import APPLICATION_SET
from presync.model.findings import Command
from presync.model.objects import Key, Obj, annotations_of, dig, dig_maps
from presync.plan.applier import Pause
from presync.state.base import State
from presync.state.reader import Reader, optional

#: Set while a remedy has self-heal off, so that a later verdict still says to turn it back on.
PAUSED = "presync/self-heal-paused"

_PURPOSE = optional("a remedy cannot pause what manages this Application, and may be undone by it")
_PAUSED_FIELDS = ["/spec/syncPolicy/automated/selfHeal", f"/metadata/annotations/{PAUSED.replace('/', '~1')}"]


class _Switch(NamedTuple):
    off: Command
    on: Command


class SelfHeal:
    """An app's self-heal, with everything above it that would undo a change to the Application."""

    def __init__(
        self, application: Application, state: State, tracking: Tracking, *, is_held: bool = False
    ) -> None:
        """While admission holds a revision, self-heal does not go back, and so needs no pause."""
        #: Whether the running operation is a self-heal.
        self.is_running = application.is_syncing and _is_self_heal(application)
        self._reader = Reader(state)
        self._tracking = tracking
        self._seen = {application.instance}
        needs_pause = not is_held or PAUSED in annotations_of(application.object)
        self._switches = list(self._upwards(application)) if needs_pause else []
        self.unchecked = list(self._reader.unchecked())

    def pause(self) -> Pause:
        """The outermost manager stops first and starts last."""
        return Pause(
            tuple(switch.off for switch in reversed(self._switches)),
            tuple(switch.on for switch in self._switches),
        )

    def _upwards(self, application: Application) -> Iterator[_Switch]:
        if not (application.self_heals or PAUSED in annotations_of(application.object)):
            return
        yield _Switch(_self_heal(application, on=False), _self_heal(application, on=True))
        managed = application.object
        if generator := self._generator_of(application):
            yield _exception_in(generator, application)
            managed = generator
        parent_name = self._tracking.app_of(managed)
        if parent_name and parent_name not in self._seen:
            self._seen.add(parent_name)
            if parent := self._read(application_key(parent_name, application.home)):
                yield from self._upwards(Application(parent, application.home))

    def _read(self, key: Key) -> Obj | None:
        return self._reader.get(key, purpose=_PURPOSE)

    def _generator_of(self, application: Application) -> Obj | None:
        for owner in dig_maps(application.object, "metadata", "ownerReferences"):
            if owner.get("kind") == APPLICATION_SET.kind:
                return self._read(Key(*APPLICATION_SET, application.namespace, str(owner.get("name"))))
        return None


def _is_self_heal(application: Application) -> bool:
    """Of the syncs that the controller's `autoSync` starts, only a self-heal names its objects."""
    is_automated = dig(application.operation_state, "operation", "initiatedBy", "automated")
    operation = application.operation
    return bool(operation.get("autoHealAttemptsCount") or (is_automated and operation.get("resources")))


def _self_heal(application: Application, *, on: bool) -> Command:
    change = {
        "metadata": {"annotations": {PAUSED: None if on else "true"}},
        "spec": {"syncPolicy": {"automated": {"selfHeal": on}}},
    }
    return _patch(application.object, change)


def _exception_in(generator: Obj, application: Application) -> _Switch:
    """An ApplicationSet puts back every field of its Applications that it is not told to leave alone.

    Its other exceptions name other teams' apps, so the commands edit the list without quoting it.
    """
    field = "ignoreApplicationDifferences"
    exception = {"name": application.name, "jsonPointers": _PAUSED_FIELDS}
    entries = dig_maps(generator, "spec", field)
    if entries in ([], [exception]):
        return _Switch(
            _patch(generator, {"spec": {field: [exception]}}), _patch(generator, {"spec": {field: None}})
        )
    place = f"/spec/{field}/{entries.index(exception) if exception in entries else len(entries)}"
    is_there = {"op": "test", "path": place, "value": exception}
    add = is_there if exception in entries else {"op": "add", "path": place, "value": exception}
    return _Switch(_patch(generator, [add]), _patch(generator, [is_there, {"op": "remove", "path": place}]))


def _patch(obj: Obj, change: Obj | list[Obj]) -> Command:
    resource, name = f"{obj['kind'].lower()}.argoproj.io", dig(obj, "metadata", "name")
    body = json.dumps(change, separators=(",", ":"))
    return (
        "kubectl",
        "patch",
        resource,
        name,
        "-n",
        dig(obj, "metadata", "namespace"),
        "--type=json" if isinstance(change, list) else "--type=merge",
        "-p",
        body,
    )
