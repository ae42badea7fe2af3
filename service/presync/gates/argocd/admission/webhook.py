"""Answers the API server's AdmissionReviews, and records and announces each verdict once."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from prometheus_client import Counter, Histogram

from presync import deadline
from presync.errors import PresyncError
from presync.gates.argocd.admission.checks import Check, Checks
from presync.gates.argocd.admission.judge import Judge, Outcome
from presync.gates.argocd.admission.overrides import acceptance
from presync.gates.argocd.admission.questions import Question
from presync.gates.argocd.api import Api
from presync.gates.argocd.events import announce
from presync.gates.argocd.gate import ENGINE
from presync.gates.argocd.hook.command import qualified
from presync.gates.argocd.message import message
from presync.gates.events import gist
from presync.model.objects import Obj
from presync.model.verdict import ALLOW_REASON, ALLOW_REVISION, Decision, Verdict
from presync.report.shell import script
from presync.runtime.service import Runtime

_RESULTS = ("allowed", "denied", "pending", "reported", "dropped")
_SECONDS = (0.005, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30)
_TIDY_SECONDS = 5
#: Of the time for which the API server says that it waits.
_SHARE_OF_TIMEOUT = 0.85
_REFRESH_SECONDS = 5


class Webhook:
    """Safe to share between threads."""

    def __init__(self, service: Runtime, api: Api) -> None:
        self._service = service
        self._api = api
        self._settings = service.config.argocd
        self._is_gate = self._settings.admission.mode == "gate"
        self._checks = Checks(self._check)
        self._errands = ThreadPoolExecutor(8, thread_name_prefix="admission-errand")
        self._answers = Counter(
            "presync_argocd_admissions",
            "Syncs and deletions that the API server asked about.",
            ["result"],
            registry=service.registry,
        )
        for result in _RESULTS:
            self._answers.labels(result)
        self._delay = Histogram(
            "presync_argocd_admission_duration_seconds",
            "How long those waited for the answer.",
            buckets=_SECONDS,
            registry=service.registry,
        )

    def run(self) -> None:
        while not self._service.stopping.wait(_TIDY_SECONDS):
            self._checks.tidy()
        self._checks.close()

    def refusal(self, request: Obj, timeout: float = 30) -> str:
        """Why the write of this AdmissionRequest must not happen. Empty if it may."""
        if (question := Question.of(request, self._settings)) is None:
            return ""
        started = time.perf_counter()
        check = None if self._service.stopping.is_set() else self._checks.start(question)
        seconds = min(self._settings.admission.answer_seconds, _SHARE_OF_TIMEOUT * timeout)
        if not self._is_gate:
            result, refusal = "reported" if check else "dropped", ""
            if check:
                check.future.add_done_callback(lambda _: check.result(0))
        elif check and (outcome := check.result(seconds)):
            refusal = self._refusal(question, outcome.verdict)
            result = "denied" if refusal else "allowed"
        else:
            result, refusal = "pending", self._pending(question, check)
        self._answers.labels(result).inc()
        self._delay.observe(time.perf_counter() - started)
        return refusal

    def _check(self, question: Question, earlier: Outcome | None) -> Outcome:
        outcome = Judge(self._service, self._api, question).outcome(earlier)
        if outcome is earlier or question.is_rehearsal:
            return outcome
        verdict, is_held = outcome.verdict, self._is_gate and self._holds(outcome.verdict)
        if is_held and question.is_automated and (known := self._holding(verdict)):
            verdict = replace(verdict, id=known)
        else:
            self._service.record(verdict, latest=not question.is_dry_run, enforced=self._is_gate)
        is_held = is_held and not question.is_dry_run
        self._errands.submit(announce, self._service, question.application, verdict, is_held=is_held)
        return replace(outcome, verdict=verdict)

    def _holds(self, verdict: Verdict) -> bool:
        return verdict.holds(allow_errors=self._service.config.gate.on_error == "allow")

    def _holding(self, verdict: Verdict) -> str:
        """The id of the verdict by which the app is held already, if that says the same."""
        history = self._service.history
        with contextlib.suppress(PresyncError):
            for app in history.apps():
                if (app.latest.engine, app.latest.app) == (ENGINE, verdict.app) and app.held_since:
                    record = history.get(app.latest.id)
                    return app.latest.id if record and gist(record.verdict()) == gist(verdict) else ""
        return ""

    def _refusal(self, question: Question, verdict: Verdict) -> str:
        link = "" if question.is_rehearsal else self._service.link(verdict)
        if self._holds(verdict):
            return message(verdict, link, _way_on(question, verdict))
        return message(verdict, link, "The sync itself would pass.") if question.wants_verdict else ""

    def _pending(self, question: Question, check: Check | None) -> str:
        if check and question.is_automated and question.operation is not None:
            # A second check that is too slow would never meet its ask, unless the next one joins it.
            if check.is_second:
                self._errands.submit(self._refresh, question)
            else:
                check.future.add_done_callback(lambda _: self._errands.submit(self._refresh, question))
        state = "is still checking this" if check else "is too busy to check this, or is restarting"
        again = "Argo CD asks again by itself." if question.is_automated else "Try again in a moment."
        return f"presync {state}, and holds it until there is a verdict. {again}"

    def _refresh(self, question: Question) -> None:
        """Argo CD answers only once it has asked again, which nobody here needs to wait for."""
        with contextlib.suppress(PresyncError), deadline.within(_REFRESH_SECONDS):
            self._api.refresh(question.application)


def _way_on(question: Question, verdict: Verdict) -> str:
    app = question.application
    if question.is_dry_run or question.operation is None:
        return ""
    if question.is_running:
        terminate = f"argocd app terminate-op {qualified(app.instance)}"
        return f"Write it again once the sync is over. To end that now: {terminate}"
    marks = (f"{ALLOW_REVISION}={acceptance(question, verdict)}", f"{ALLOW_REASON}=REASON")
    annotate = (
        "kubectl",
        "annotate",
        "application.argoproj.io",
        app.name,
        "-n",
        app.namespace,
        "--overwrite",
    )
    cure = "it can be checked" if verdict.decision is Decision.ERROR else "nothing blocks it"
    if question.is_automated:
        refresh = f"argocd app get {qualified(app.instance)} --refresh"
        then = f"Once {cure}, Argo CD syncs by itself. To hurry that: {refresh}"
    elif question.is_rollback and verdict.decision is Decision.ERROR:
        then = "It could delete data. Give the Application that release's settings, so that it can be checked"
        then += ", or roll back without pruning." if question.may_prune_data else "."
    else:
        then = f"Once {cure}, sync again."
    return f"Nothing was applied. {then}\nTo let it through all the same: {script([(*annotate, *marks)])}"
