"""The verdict on one question to the webhook."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from presync import deadline
from presync.engines.argocd.application import Sync, key_in
from presync.errors import PresyncError, StateError, contained
from presync.gates.argocd.admission.overrides import overridden
from presync.gates.argocd.admission.questions import Question
from presync.gates.argocd.api import Api
from presync.gates.argocd.gate import SyncGate
from presync.gates.argocd.operations import RenderedOperation
from presync.model.applications import resources
from presync.model.findings import Remedy, Unchecked
from presync.model.kinds import STATEFUL_SET
from presync.model.objects import Obj, Ref, dig, dig_maps
from presync.model.verdict import Decision, Override, Verdict
from presync.pipeline import unless_late
from presync.plan import reads
from presync.remedy.stateful import loses_claims
from presync.rules.apply.cascade.walk import may_cascade
from presync.runtime.service import Runtime
from presync.state.base import Query, State
from presync.state.observed import Observations
from presync.state.reader import Reader

_UNSTORED = (
    "this write changes the Application's source or destination and starts a sync, and Argo CD's API "
    "renders only what is stored"
)
_REDIRECTED = (
    "this write changes the destination or the source of a sync that is under way, which would then prune "
    "what the app has from the old one"
)
_KEEP_THE_APP = (
    "Have the ApplicationSet generate the app again. To drop the app and keep its objects, delete the "
    "Application yourself with --cascade=false. If the data is meant to go, do so with the cascade."
)


@dataclass(frozen=True, slots=True)
class Outcome:
    """A verdict, and what it rests on."""

    verdict: Verdict
    rendered: RenderedOperation | None = None
    #: None where fresh reads cannot show that it still holds.
    observations: tuple[Observations, Observations] | None = None


class Judge:
    """Serves one question, with reads of its own."""

    def __init__(self, service: Runtime, api: Api, question: Question) -> None:
        self._service = service
        self._api = api
        self._question = question
        self._application = question.application
        self._gate = SyncGate(service, api)
        self._is_gate = service.config.argocd.admission.mode == "gate"

    def outcome(self, earlier: Outcome | None = None) -> Outcome:
        """Never raises. The verdict of `earlier` stands only if every object that it read is unchanged."""
        question = self._question
        with deadline.within(self._service.config.check_seconds):
            try:
                with contained("the check of a sync"):
                    outcome = self._outcome(earlier)
            except PresyncError as error:
                outcome = Outcome(self._gate.failure(self._application, error, question.revision))
            verdict = overridden(question, unless_late(outcome.verdict))
            if (
                verdict.decision is Decision.ERROR
                and not verdict.override
                and (why := self._why_errors_pass())
            ):
                verdict = replace(verdict, override=Override(verdict.revision, why))
        return outcome if verdict is outcome.verdict else Outcome(verdict)

    def _outcome(self, earlier: Outcome | None) -> Outcome:
        question, gate = self._question, self._gate
        if question.is_unstored:
            raise StateError(_REDIRECTED if question.is_running else _UNSTORED)
        if not self._is_gate:
            self._read_ahead(gate.state_of(self._application))
        if earlier and earlier.observations and gate.still_sees(self._application, earlier.observations):
            return earlier
        rendered = earlier.rendered if earlier else None
        if question.operation is not None and rendered is None:
            rendered = RenderedOperation.fetch(self._api, self._application, question.operation)
        with self._service.slot(wait=True):
            if rendered:
                verdict = rendered.verdict(gate, is_held=self._is_gate and not question.is_dry_run)
            else:
                verdict = self._on_deletion()
        if not self._is_gate and not question.is_dry_run:
            late = self._applied_first(gate.state_of(self._application))
            verdict = replace(verdict, unchecked=(*verdict.unchecked, *late))
        # What a webhook said to a dry run leaves no trace in any object.
        can_stand = not (verdict.error or self._service.config.state.confirm)
        if not question.is_fixed:
            return Outcome(verdict)
        return Outcome(verdict, rendered, gate.observations(self._application) if can_stand else None)

    def _on_deletion(self) -> Verdict:
        verdict = self._gate.verdict_on_deletion(self._application)
        generator = self._question.generator
        assert generator is not None
        if dig(Reader(self._gate.home).get(generator), "metadata", "deletionTimestamp"):
            reason = f"the {generator} is itself being deleted"
            verdict = replace(verdict, override=Override(verdict.revision, reason))
        note = f"The {generator} no longer generates the app, and its controller asks to delete it."
        findings = (
            replace(each, remedy=Remedy(_KEEP_THE_APP), notes=(note, *each.notes))
            for each in verdict.findings
        )
        return replace(verdict, findings=tuple(findings))

    def _why_errors_pass(self) -> str:
        question = self._question
        if question.is_unstored and not question.is_running:
            return "to refuse the write would keep the new settings out for ever"
        if question.is_rollback and not (question.may_prune_data or self._may_scale_data_away()):
            return "presync does not hold a rollback that it cannot judge"
        return ""

    def _may_scale_data_away(self) -> bool:
        """Whether the app has a StatefulSet in sight whose claims go with its replicas."""
        keys = [key for key in resources(self._application.object) if key.group_kind == STATEFUL_SET]
        with contextlib.suppress(PresyncError):
            reader = Reader(self._gate.state_of(self._application))
            return any(loses_claims(reader.get(key) or {}, "whenScaled") for key in keys)
        return False

    def _read_ahead(self, state: State) -> None:
        """In report mode Argo CD does not wait, so what it may change is read before anything else."""
        entries = dig_maps(self._application.object, "status", "resources")
        state.prefetch(reads.counterparts((key_in(entry), _api_version(entry)) for entry in entries))

    def _applied_first(self, state: State) -> Iterator[Unchecked]:
        """The objects with data that Argo CD had deleted by the time that presync read them."""
        question, reader = self._question, Reader(state)
        sync = Sync.of(question.sync)
        for entry in dig_maps(self._application.object, "status", "resources"):
            key = key_in(entry)
            is_due = question.operation is None or (
                entry.get("requiresPruning") and sync.prune and sync.selects(key)
            )
            if is_due and may_cascade(key) and dig(entry, "health", "status") != "Missing":
                found, gap = reader.read(Query.of(key, _api_version(entry)))
                if not gap and (not found or dig(found, 0, "metadata", "deletionTimestamp")):
                    reason = "Argo CD deleted it before presync could read it, and data may have gone with it"
                    yield Unchecked(Ref(_api_version(entry), *key[1:]), reason, warns=True)


def _api_version(entry: Obj) -> str:
    return f"{entry.get('group') or ''}/{entry.get('version')}".removeprefix("/")
