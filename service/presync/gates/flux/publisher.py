"""Records and announces each outcome once, however often a held revision is checked again."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum

from presync.engines.flux.api import ENGINE
from presync.gates.events import Notice, describe, gist, record_event, serious
from presync.gates.flux import events
from presync.gates.flux.judge import Judgement, app_of
from presync.model.objects import Key, Obj, key_of
from presync.model.verdict import Decision, Verdict
from presync.report import wording
from presync.runtime.service import Runtime
from presync.state.base import State
from presync.store.records import HistoryError, Search


class EventReason(Enum):
    """An Event's reason, and how its message begins."""

    HELD = "RevisionHeld", "presync holds {revision}"
    PINNED = "RevisionPinned", "presync pinned {revision}"
    OVERRIDDEN = "RevisionOverridden", "presync let {revision} through on an operator's word"
    REPORTED = "RevisionReported", "presync checked {revision} (report only: Flux does not wait for it)"


class Publisher:
    def __init__(self, service: Runtime) -> None:
        self._service = service
        self._last: dict[Key, Verdict] = {}

    def last(self, source: Key) -> Verdict | None:
        """The latest verdict on this source, from any replica that shares the history."""
        with contextlib.suppress(HistoryError):
            for record in self._service.history.records(Search(engine=ENGINE, app=app_of(source), limit=1)):
                own, stored = self._last.get(source), record.verdict()
                return own if own and own.created_at >= stored.created_at else stored
        return self._last.get(source)

    def record(self, source: Key, verdict: Verdict, *, enforced: bool = True) -> tuple[Verdict, bool]:
        """The verdict under the id that it is kept by, and whether it is news."""
        last = self.last(source)
        if last and gist(last) == gist(verdict):
            return replace(verdict, id=last.id), False
        self._service.record(verdict, latest=True, enforced=enforced)
        self._last[source] = verdict
        return verdict, True

    def announce(
        self, live: Obj, judgement: Judgement, outcome: EventReason, state: State, *, news: bool
    ) -> None:
        for notice in self._notices(live, judgement, outcome):
            self.send(notice, state, news=news)

    def send(self, notice: Notice, state: State, *, news: bool) -> None:
        if state.client:
            record_event(state.client, notice)
        if news and (url := events.notification_url(state, self._service.config.flux)):
            events.notify(url, notice)

    def forget(self, source: Key) -> None:
        self._last.pop(source, None)
        with contextlib.suppress(HistoryError):
            self._service.history.forget(ENGINE, app_of(source))

    def _notices(self, live: Obj, judgement: Judgement, outcome: EventReason) -> Iterator[Notice]:
        whole = judgement.verdict
        reason, opening = outcome.value
        link = self._service.link(whole)

        def notice(about: Obj, verdict: Verdict) -> Notice:
            tally = "it could not be checked" if verdict.error else wording.tally(verdict)
            message = describe(verdict, f"{opening.format(revision=whole.revision)}: {tally}", link)
            if outcome is EventReason.HELD and whole.revision:
                message += f"\n{events.override_hint(key_of(live), whole.revision)}"
            warning = verdict.decision in (Decision.BLOCK, Decision.ERROR)
            return Notice(about, reason, message, whole.revision, warning)

        yield notice(live, whole)
        for part in judgement.parts:
            if part.consumer.live and (part.verdict.error or serious(part.verdict)):
                yield notice(part.consumer.live, replace(part.verdict, override=whole.override))
