"""Judges a source's candidate revision, and moves the pin if it passes."""

import logging
from dataclasses import replace
from typing import NamedTuple

from prometheus_client import Counter

from presync.engines.flux.api import MODE, PIN_FIELDS, Artifact, is_gated, pin_for, text, url_of
from presync.errors import PresyncError, StateError, contained
from presync.gates.events import Notice
from presync.gates.flux import pins, preconditions
from presync.gates.flux.judge import Judge, Judgement, failed
from presync.gates.flux.publisher import EventReason, Publisher
from presync.model.findings import Unchecked
from presync.model.flux_sources import MODES, PLACEHOLDER, has_placeholder
from presync.model.objects import Key, Obj, annotations_of, key_of, ref_of
from presync.model.verdict import Override, Verdict
from presync.runtime.service import Runtime
from presync.state.base import Query, State
from presync.state.client import Client

_SOON_SECONDS = 1.0

log = logging.getLogger(__name__)


class ReconcileResult(NamedTuple):
    """What a reconciliation saw, and when the source needs the next one."""

    #: The newest revision that its status showed.
    revision: str = ""
    #: Seconds until it must be reconciled again, even if nothing changes.
    again: float | None = None
    #: It is the candidate of this source, which is the one to reconcile.
    instead: Key | None = None


class Reconciler:
    """Reconciles one source at a time.

    It keeps nothing that matters: a restart, or another replica, comes to the same result.
    """

    def __init__(self, service: Runtime) -> None:
        self._service = service
        self._settings = service.config.flux
        self._judge = Judge(service)
        self._publisher = Publisher(service)
        self._pins = Counter("presync_flux_pins", "Moves of a Flux source's pin.", registry=service.registry)

    def look(self, key: Key, awaited: str = "") -> ReconcileResult:
        """An event leaves before the status it tells of, so a report waits for the revision `awaited`."""
        state = self._service.clusters.local.read()
        live = state.get(key)
        if live is None:
            log.info("no such source", extra={"source": str(key)})
            self._publisher.forget(key)
            self._judge.forget(key)
            return ReconcileResult()
        if MODE not in annotations_of(live) and (owner := _owner_of(key, state)):
            return ReconcileResult(instead=owner)
        mode = annotations_of(live).get(MODE, "report")
        if refusal := _refusal(live, mode, state):
            message = f"presync only reports on this source: {refusal}"
            self._publisher.send(Notice(live, "GateRefused", message, "", warning=True), state, news=True)
        elif is_gated(live) and state.client:
            return self._gate(live, state, state.client)
        if state.client and pins.is_own_pin(live) and mode in MODES:
            # Nothing would ever move this pin again. A misspelt mode, though, must not open the gate.
            if not has_placeholder(live):
                pins.release(state.client, live)
                return ReconcileResult(again=_SOON_SECONDS)
            self._follow_candidate(live, state, state.client)
        return self._report(live, state, awaited)

    def _follow_candidate(self, live: Obj, state: State, client: Client) -> None:
        """Without its pin this source would fetch nothing, not even the commit that removes its tag."""
        message = (
            f"presync does not gate this source, and moves its pin to each revision of its candidate. "
            f"Remove the tag {PLACEHOLDER} from spec.ref, and presync removes the pin"
        )
        self._publisher.send(Notice(live, "GateRefused", message, "", warning=True), state, news=True)
        artifact = Artifact.of(state.get(pins.candidate_of(live)))
        if artifact and pins.pin_of(live) != pin_for(key_of(live).group_kind, artifact.revision):
            self._move(client, live, artifact.revision)

    def _report(self, live: Obj, state: State, awaited: str) -> ReconcileResult:
        source, artifact = key_of(live), Artifact.of(live)
        if artifact is None or awaited not in ("", artifact.revision):
            return ReconcileResult()
        last = self._publisher.last(source)
        self._judge.notice(source, artifact, last.revision if last else "")
        if last is None or last.revision != artifact.revision or last.error:
            judgement = self._judge(live, live, state)
            caveat = Unchecked(
                ref_of(live), "it is not gated: this is a report, and Flux does not wait for it"
            )
            verdict, news = self._publisher.record(source, _noting(judgement.verdict, caveat), enforced=False)
            self._publisher.announce(
                live, judgement._replace(verdict=verdict), EventReason.REPORTED, state, news=news
            )
        return ReconcileResult(artifact.revision)

    def _gate(self, live: Obj, state: State, client: Client) -> ReconcileResult:
        source = key_of(live)
        caveats: list[Unchecked] = []
        candidate = state.get(pins.candidate_of(live))
        if candidate is None or key_of(candidate) == source:
            return self._hold(
                live, failed(source, "", f"its candidate {pins.candidate_of(live)} does not exist"), state
            )
        artifact, current = Artifact.of(candidate), Artifact.of(live)
        if artifact is None:
            return ReconcileResult()
        if current and not pins.pin_of(live):
            if preconditions.is_ahead(live, candidate):
                return ReconcileResult(artifact.revision, self._settings.recheck_seconds)
            # Until it has a pin it follows the branch, so it is first held where it is.
            try:
                self._move(client, live, current.revision)
            except StateError as error:
                message = f"presync only reports on this source, since it cannot write the pin: {error}"
                self._publisher.send(Notice(live, "PinFailed", message, "", warning=True), state, news=True)
                return self._report(live, state, "")._replace(again=self._settings.recheck_seconds)
            return ReconcileResult(artifact.revision, 0)
        if pins.pin_of(live) == pin_for(source.group_kind, artifact.revision) and not self._was_held(source):
            return ReconcileResult(artifact.revision)
        try:
            with contained("the wait for the previous revision"):
                busy = preconditions.unsettled(live, state) if pins.pin_of(live) else None
        except PresyncError as error:
            busy = None
            caveats.append(
                Unchecked(
                    ref_of(live), f"Flux may still be applying the previous revision: {error}", warns=True
                )
            )
        if busy and pins.seconds_pinned(live) < self._settings.settle_seconds:
            return ReconcileResult(artifact.revision, _SOON_SECONDS)

        if busy:
            reason = f"{busy} had not finished with the previous revision, so the cluster may yet change"
            caveats.append(Unchecked(ref_of(live), reason))
        judgement = self._judgement(live, candidate, artifact.revision, caveats, state)
        holds = judgement.verdict.holds(allow_errors=self._service.config.gate.on_error == "allow")
        if self._is_outdated(judgement.verdict, live, candidate, client):
            return ReconcileResult(artifact.revision, 0)
        return self._hold(live, judgement, state) if holds else self._admit(live, judgement, state, client)

    def _judgement(
        self, live: Obj, candidate: Obj, revision: str, caveats: list[Unchecked], state: State
    ) -> Judgement:
        source = key_of(live)
        mismatch = preconditions.mismatch(live, candidate)
        judgement = failed(source, revision, mismatch) if mismatch else self._judge(live, candidate, state)
        verdict = _noting(judgement.verdict, *caveats)
        if verdict.holds():
            override = Override.on(live, revision) or Override.on(live, pin_for(source.group_kind, revision))
            verdict = replace(verdict, override=override)
        return judgement._replace(verdict=verdict)

    def _is_outdated(self, verdict: Verdict, live: Obj, candidate: Obj, client: Client) -> bool:
        """Whether the verdict must be dropped: the pin has moved, or an error may be of a race's making."""
        if self._service.stopping.is_set():
            return True
        if (client.get(url_of(live)) or {}).get("spec") != live["spec"]:
            return True
        newest = (
            text(client.get(url_of(candidate)), "status", "artifact", "revision") if verdict.error else ""
        )
        return newest not in ("", verdict.revision)

    def _was_held(self, source: Key) -> bool:
        """A branch that is reset to the pinned revision ends a hold, and the history must show that."""
        last = self._publisher.last(source)
        return last is not None and last.holds(allow_errors=self._service.config.gate.on_error == "allow")

    def _hold(self, live: Obj, judgement: Judgement, state: State) -> ReconcileResult:
        verdict, news = self._publisher.record(key_of(live), judgement.verdict)
        self._publisher.announce(
            live, judgement._replace(verdict=verdict), EventReason.HELD, state, news=news
        )
        return ReconcileResult(verdict.revision, self._settings.recheck_seconds)

    def _admit(self, live: Obj, judgement: Judgement, state: State, client: Client) -> ReconcileResult:
        verdict, _ = self._publisher.record(key_of(live), judgement.verdict)
        try:
            moved = self._move(client, live, verdict.revision)
        except StateError as error:
            message = f"{verdict.revision} passed, but presync cannot move the pin: {error}"
            self._publisher.send(
                Notice(live, "PinFailed", message, verdict.revision, warning=True), state, news=True
            )
            raise
        if moved:
            outcome = EventReason.OVERRIDDEN if verdict.override else EventReason.PINNED
            self._publisher.announce(live, judgement._replace(verdict=verdict), outcome, state, news=True)
        return ReconcileResult(verdict.revision, 0)

    def _move(self, client: Client, live: Obj, revision: str) -> bool:
        if moved := pins.move(client, live, revision):
            self._pins.inc()
            log.info("pinned", extra={"source": str(key_of(live)), "revision": revision})
        return moved


def _refusal(live: Obj, mode: str, state: State) -> str:
    if mode not in MODES:
        return f"{MODE} is {mode!r}, and must be gate or report"
    return preconditions.refusal(live, state) if is_gated(live) else ""


def _owner_of(candidate: Key, state: State) -> Key | None:
    if candidate.group_kind not in PIN_FIELDS:
        return None
    for source in state.find(Query(candidate.group_kind, candidate.namespace)):
        if MODE in annotations_of(source) and pins.candidate_of(source) == candidate:
            return key_of(source)
    return None


def _noting(verdict: Verdict, *entries: Unchecked) -> Verdict:
    return replace(verdict, unchecked=(*verdict.unchecked, *entries))
