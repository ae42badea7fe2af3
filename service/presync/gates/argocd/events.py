"""Leaves a verdict on its Application as an Event, which Argo CD's pages show."""

from presync.engines.argocd.application import Application
from presync.gates.argocd.gate import DELETION
from presync.gates.events import Notice, describe, record_event
from presync.model.verdict import Decision, Verdict
from presync.report import wording
from presync.runtime.service import Runtime


def announce(service: Runtime, application: Application, verdict: Verdict, *, is_held: bool) -> None:
    """An `allow` leaves none."""
    client = service.clusters.local.read().client
    if verdict.decision is Decision.ALLOW or client is None:
        return
    what = "Deletion" if verdict.revision == DELETION else "Sync"
    subject = "the deletion" if verdict.revision == DELETION else verdict.revision
    tally = "it could not be checked" if verdict.error else wording.tally(verdict)
    if is_held:
        reason, headline = f"{what}Held", f"presync holds {subject}: {tally}"
    else:
        reason, headline = f"{what}Warning", f"presync checked {subject}, and does not hold it: {tally}"
    message = describe(verdict, headline, service.link(verdict))
    record_event(client, Notice(application.object, reason, message, verdict.revision, warning=True))
