"""Commands that turn self-heal off for the length of a remedy, and on again."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from presync.engines.argocd.application import Application
from presync.engines.argocd.tracking import Tracking
from presync.errors import ForbiddenError
from presync.model.findings import Command, Unchecked
from presync.model.objects import GroupKind, Key, Obj, annotations_of, dig, dig_maps, ref_of
from presync.plan.applier import Pause
from presync.state.base import State

#: Set while a remedy has self-heal off, so that a later verdict still says to turn it back on.
PAUSED = "presync/self-heal-paused"

_APPLICATION_SET = GroupKind("argoproj.io", "ApplicationSet")
_PAUSED_FIELDS = ["/spec/syncPolicy/automated/selfHeal", f"/metadata/annotations/{PAUSED.replace('/', '~1')}"]


class _Switch(NamedTuple):
    off: Command
    on: Command


class SelfHeal:
    """An app's self-heal, with everything above it that would undo a change to the Application."""

    def __init__(self, application: Application, state: State, tracking: Tracking) -> None:
        self._state = state
        self._tracking = tracking
        self._seen = {application.instance}
        self._switches: list[_Switch] = []
        self.unchecked: list[Unchecked] = []
        try:
            for switch in self._upwards(application):
                self._switches.append(switch)
        except ForbiddenError:
            reason = "presync may not read what manages this Application, which may turn self-heal back on"
            self.unchecked.append(Unchecked(ref_of(application.object), reason))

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
        if parent_name not in self._seen:
            self._seen.add(parent_name)
            if parent := Application.find(self._state, parent_name, application.home):
                yield from self._upwards(parent)

    def _generator_of(self, application: Application) -> Obj | None:
        for owner in dig_maps(application.object, "metadata", "ownerReferences"):
            if owner.get("kind") == _APPLICATION_SET.kind:
                return self._state.get(Key(*_APPLICATION_SET, application.namespace, str(owner.get("name"))))
        return None


def _self_heal(application: Application, *, on: bool) -> Command:
    change = {
        "metadata": {"annotations": {PAUSED: None if on else "true"}},
        "spec": {"syncPolicy": {"automated": {"selfHeal": on}}},
    }
    return _patch(application.object, change)


def _exception_in(generator: Obj, application: Application) -> _Switch:
    """An ApplicationSet puts back every field of its Applications that it is not told to leave alone."""
    field = "ignoreApplicationDifferences"
    exception = {"name": application.name, "jsonPointers": _PAUSED_FIELDS}
    others = [entry for entry in dig_maps(generator, "spec", field) if entry != exception]
    return _Switch(
        _patch(generator, {"spec": {field: [*others, exception]}}),
        _patch(generator, {"spec": {field: others or None}}),
    )


def _patch(obj: Obj, change: Obj) -> Command:
    resource, name = f"{obj['kind'].lower()}.argoproj.io", dig(obj, "metadata", "name")
    body = json.dumps(change, separators=(",", ":"))
    return (
        "kubectl",
        "patch",
        resource,
        name,
        "-n",
        dig(obj, "metadata", "namespace"),
        "--type=merge",
        "-p",
        body,
    )
