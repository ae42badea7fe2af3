"""What was applied to a live object before this sync, and by whom."""

import contextlib
from collections.abc import Sequence

from presync.apiserver.custom.shaping import Shaper
from presync.apiserver.handler import Handler
from presync.apiserver.merge.fields import Manager, managers_of
from presync.apiserver.merge.last_applied import last_applied
from presync.apiserver.merge.methods import client_side_managers
from presync.apiserver.schema import Schema
from presync.lazy import cached_property
from presync.model import secrets
from presync.model.apply import Method, Role
from presync.model.objects import LAST_APPLIED, Obj, annotations_of, dig_map, dig_maps
from presync.model.paths import overlaps
from presync.plan.handlers import handlers_of
from presync.plan.places import Place, owns, path_in
from presync.plan.plan import Action, Plan, Step
from presync.rules.merges.managers import is_kubectl_apply, is_library, is_tool
from presync.rules.merges.revisions import Revisions


class History:
    """One object that the sync sends and the server accepts. Each part is worked out when first needed."""

    def __init__(self, plan: Plan, step: Step) -> None:
        assert step.treatment is not None
        assert step.predicted is not None
        self.plan = plan
        self.step = step
        self.request = step.treatment
        self.live: Obj = step.live or {}
        self.predicted = step.predicted

    @cached_property
    def handler(self) -> Handler:
        return self.plan.derived(handlers_of).of(self.request.manifest)

    @property
    def schema(self) -> Schema:
        return self.handler.schema

    @cached_property
    def wanted(self) -> Obj:
        """The manifest as the server would store it alone."""
        return self._stored(self.request.manifest)

    @cached_property
    def record(self) -> Obj | None:
        """The manifest that this engine last applied, where Helm or kubectl kept it."""
        if self.plan.applier.stores_release:
            if self.request.method is Method.REPLACE:
                return self.plan.derived(Revisions).deployed.get(self.step.key)
            # An object that Helm adopts is its own baseline.
            return None if self.request.baseline is self.request.manifest else self.request.baseline
        applies_server_side = any(each.operation == "Apply" for each in self.ours)
        if (self.request.method is Method.SERVER and applies_server_side) or self._is_record_by_hand:
            return None
        with contextlib.suppress(ValueError):
            return last_applied(self.live) or None
        return None

    @cached_property
    def attempts(self) -> list[Obj]:
        """The manifests of the upgrades that failed."""
        key, failed = self.step.key, self.plan.derived(Revisions).failed
        return [objects[key] for objects in failed if key in objects] if failed else []

    @cached_property
    def applied(self) -> list[Obj]:
        """The record and the attempts, each as the server would store it alone."""
        return [self._stored(each) for each in (self.record, *self.attempts) if each]

    @cached_property
    def managers(self) -> list[Manager]:
        return [each for each in managers_of(self.live) if each.subresource != "status"]

    @cached_property
    def ours(self) -> list[Manager]:
        """The entries of the engine's own manager."""
        return [each for each in self.managers if each.name == self.request.manager and not each.subresource]

    @cached_property
    def others(self) -> list[Manager]:
        return [each for each in self.managers if each.name != self.request.manager or each.subresource]

    @cached_property
    def tools(self) -> list[Manager]:
        """The other managers that applied manifests of this object before, or that kubectl stands in for."""
        writers = client_side_managers(self.live)
        known = [each for each in self.others if is_tool(each) or each.name in writers]
        if not (known or self.ours):
            return [each for each in self.others if each.operation == "Apply" and not each.subresource][:1]
        return [each for each in known if not self._is_by_hand(each)]

    @cached_property
    def strangers(self) -> list[Manager]:
        """The controllers and people among the managers."""
        return [each for each in self.others if each not in self.tools]

    @property
    def lacks_release(self) -> bool:
        """Whether Helm applies, and no record of the release says what it merges from."""
        return self.plan.applier.stores_release and not self.plan.derived(Revisions).history

    def is_known(self, place: Place) -> bool:
        """False where the manifest holds a stand-in for a value that presync cannot know."""
        unknown = self.step.manifest.unknown if self.step.manifest else ()
        return not any(overlaps(each.path, path_in(self.request.manifest, place)) for each in unknown)

    def owner(self, managers: Sequence[Manager], place: Place) -> Manager | None:
        return next((each for each in managers if owns(each.fields, place, self.schema)), None)

    def _is_by_hand(self, manager: Manager) -> bool:
        """Whether kubectl or a script wrote over the work of an engine, or made a Secret for one."""
        if manager.name == "kubectl-create":
            return secrets.is_secret(self.live)
        if not self.ours:
            return False
        if not (is_library(manager) or (is_kubectl_apply(manager) and not is_kubectl_apply(self.ours[0]))):
            return False
        entries = dig_maps(self.live, "metadata", "managedFields")
        theirs, ours = (
            max(str(entry.get("time") or "") for entry in entries if entry.get("manager") == name)
            for name in (manager.name, self.request.manager)
        )
        return theirs >= ours

    @property
    def _is_record_by_hand(self) -> bool:
        if not self.others or LAST_APPLIED not in annotations_of(self.live):
            return False
        writers = client_side_managers(self.live)
        return any(each.name in writers and self._is_by_hand(each) for each in self.others)

    def _stored(self, manifest: Obj) -> Obj:
        obj = self.handler.normal_form(manifest)
        if not self.handler.strategic:
            obj = Shaper(drops_nulls=True).shape(obj, self.schema)
        if secrets.is_secret(self.request.manifest) and "stringData" in obj:
            texts = {key: secrets.encode(str(text)) for key, text in dig_map(obj, "stringData").items()}
            obj = obj | {"data": dig_map(obj, "data") | texts, "stringData": None}
        return obj


def histories(plan: Plan) -> list[History]:
    return [History(plan, step) for step in plan.steps if _goes_through(step)]


def _goes_through(step: Step) -> bool:
    request = step.treatment
    if request is None or request.skip or request.role is not Role.RESOURCE or step.predicted is None:
        return False
    refusals = step.create_refusals if step.action is Action.RECREATE else step.refusals
    # Where the API is not served, or only in another version, the manifest stands in for a prediction.
    return not (refusals or step.unread or step.predicted is request.manifest)
