"""The writes that presync judges: those that start or redirect a sync, and an ApplicationSet's deletions."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

from presync.config.argocd import ArgocdSettings
from presync.engines.argocd.application import APPLICATION, Application, Sync, sources_in
from presync.gates.argocd.gate import DELETION
from presync.gates.argocd.operations import revision_of
from presync.model.applications import APPLICATION_SET, has_resources_finalizer, resources
from presync.model.kinds import VALIDATING_WEBHOOKS
from presync.model.objects import Key, Obj, annotations_of, dig, dig_map, dig_maps, labels_of
from presync.model.verdict import ALLOW_REASON, ALLOW_REVISION
from presync.rules.apply.cascade.walk import may_cascade

#: With this label at `true`, the webhook's configuration keeps the API server from asking at all.
BREAK_GLASS = "presync/break-glass"

_APPLICATION_SET_CONTROLLER = re.compile(r"system:serviceaccount:[^:]+:.*applicationset-controller")


def is_exempt(application: Application, settings: ArgocdSettings) -> bool:
    """By name, or as the app that deploys presync's own webhook."""
    own = Key(*VALIDATING_WEBHOOKS, "", settings.admission.webhook_configuration)
    return settings.exempts(application.instance) or own in resources(application.object)


def has_broken_glass(application: Application) -> bool:
    return labels_of(application.object).get(BREAK_GLASS) == "true"


def _origins(application: Application) -> list[list[object]]:
    return [
        [source.get(name) or "" for name in ("repoURL", "path", "chart")] for source in application.sources
    ]


@dataclass(frozen=True, slots=True)
class Question:
    """May this operation start? With no operation: may this Application be deleted?"""

    application: Application
    #: As it is before the write, which is how Argo CD's API knows it. None if it is being created.
    stored: Application | None
    operation: Obj | None
    #: The write itself is a dry run, so it must leave no trace.
    is_rehearsal: bool = False
    asked_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def of(cls, request: Obj, settings: ArgocdSettings) -> "Question | None":
        """From an AdmissionRequest. None for any other write, and for an app that is exempt."""
        new, old = (dig_map(request, side) for side in ("object", "oldObject"))
        application = Application(new or old, settings.namespace)
        stored = Application(old, settings.namespace) if old else None
        api_version = str(application.object.get("apiVersion"))
        if (api_version.partition("/")[0], application.object.get("kind")) != APPLICATION:
            return None
        if is_exempt(application, settings) or has_broken_glass(application):
            return None
        is_rehearsal = request.get("dryRun") is True
        if request.get("operation") == "DELETE":
            question = cls(application, stored, None, is_rehearsal)
            by_controller = _APPLICATION_SET_CONTROLLER.fullmatch(str(dig(request, "userInfo", "username")))
            cascades = has_resources_finalizer(old) and not dig(old, "metadata", "deletionTimestamp")
            return question if by_controller and cascades and question.generator else None
        operation = dig_map(new, "operation")
        if not isinstance(operation.get("sync"), dict):
            return None
        question = cls(application, stored, operation, is_rehearsal)
        is_redirected = question.is_redirected and question.may_prune_data
        return question if is_redirected or not question.is_running else None

    @property
    def sync(self) -> Obj:
        return dig_map(self.operation, "sync")

    @property
    def revision(self) -> str:
        """As it was asked for."""
        if self.operation is None:
            return DELETION
        return revision_of(self.sync, self.application.asked_revisions(self.sync))

    @property
    def is_fixed(self) -> bool:
        """Whether it would mean the same render if it were asked again. A branch may move."""
        app = self.application
        is_local = self.operation is None or bool(self.sync.get("manifests"))
        return is_local or app.is_fixed_by(app.asked_revisions(self.sync))

    @property
    def generator(self) -> Key | None:
        """The ApplicationSet that made the Application."""
        owners = dig_maps(self.application.object, "metadata", "ownerReferences")
        names = (str(each.get("name")) for each in owners if each.get("kind") == APPLICATION_SET.kind)
        return next((Key(*APPLICATION_SET, self.application.namespace, name) for name in names), None)

    @property
    def is_running(self) -> bool:
        """Whether the operation began with an earlier write."""
        return self.operation is not None and self.operation == dig(
            self.stored and self.stored.object, "operation"
        )

    @property
    def is_redirected(self) -> bool:
        """A running operation follows the destination, and also the sources unless it names its own."""
        app, stored = self.application, self.stored
        if stored is None or stored.destination != app.destination:
            return stored is not None
        return not (sources_in(self.sync) or self.sync.get("manifests")) and _origins(stored) != _origins(app)

    @property
    def may_prune_data(self) -> bool:
        """Whether the operation prunes, among objects that may hold data or deploy such objects."""
        sync, at_stake = Sync.of(self.sync), filter(may_cascade, resources(self.application.object))
        return sync.prune and not self.sync.get("dryRun") and any(map(sync.selects, at_stake))

    @property
    def is_dry_run(self) -> bool:
        return self.is_rehearsal or bool(self.sync.get("dryRun"))

    @property
    def is_automated(self) -> bool:
        """Whether a controller asks, and so will ask again by itself."""
        return self.operation is None or bool(dig(self.operation, "initiatedBy", "automated"))

    @property
    def wants_verdict(self) -> bool:
        """`argocd app sync --dry-run --info presync=show`. A refusal is all that Argo CD shows its user."""
        return self.is_dry_run and {"name": "presync", "value": "show"} in dig_maps(self.operation, "info")

    @property
    def is_rollback(self) -> bool:
        """Argo CD's API rolls back to an entry of the history, with the apply strategy and no automation."""
        app = self.application
        if not (sources_in(self.sync) and Sync.of(self.sync).apply_strategy) or self.is_automated:
            return False
        asked = app.asked_revisions(self.sync), sources_in(self.sync)
        history = dig_maps(app.object, "status", "history")
        return any((app.asked_revisions(entry), sources_in(entry)) == asked for entry in history)

    @property
    def is_unstored(self) -> bool:
        """Whether the same write brings the settings to sync, which Argo CD's API cannot render yet."""
        app, stored = self.application, self.stored
        if self.operation is None or self.sync.get("manifests"):
            return False
        return (
            stored is None or app.destination != stored.destination or not stored.has_settings_of(app.sources)
        )

    @property
    def digest(self) -> str:
        """Equal for two asks that are sure to get the same answer from the same cluster."""
        app = self.application
        marks = [annotations_of(app.object).get(name) for name in (ALLOW_REVISION, ALLOW_REASON)]
        listed = [
            [entry.get(name) for name in (*Key._fields, "status")]
            for entry in dig_maps(app.object, "status", "resources")
        ]
        whole = [app.instance, app.object.get("spec"), self.operation, marks, listed, app.invalid_spec]
        flags = [self.is_rehearsal, self.is_unstored, self.is_running, dig(app.object, "metadata", "uid")]
        return hashlib.sha256(json.dumps([whole, flags], sort_keys=True).encode()).hexdigest()
