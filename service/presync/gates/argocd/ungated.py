"""Why a sync that has finished had no verdict."""

from datetime import UTC, datetime, timedelta

from presync.engines.argocd.application import Application, Sync
from presync.gates.argocd.admission.checks import UNDELIVERED_SECONDS
from presync.gates.argocd.admission.questions import has_broken_glass, is_exempt
from presync.gates.argocd.gate import ENGINE
from presync.gates.argocd.hook.pod import NAME_PREFIX
from presync.gates.argocd.operations import revision_of
from presync.model.objects import Obj, dig, dig_map
from presync.model.verdict import Decision
from presync.runtime.service import Runtime
from presync.store.records import Search

REASONS = (
    "exempt",
    "selective",
    "apply-strategy",
    "no-hook",
    "break-glass",
    "error",
    "retry-refresh",
    "no-revision",
    "not-asked",
)


def why_ungated(service: Runtime, application: Application) -> str:
    """One of `REASONS` for the app's last operation. Empty if it had a verdict, or needed none."""
    settings = service.config.argocd
    if not _ran_with_no_hook(application):
        return ""
    if is_exempt(application, settings):
        return "exempt"
    if settings.admission.mode != "off":
        return _why_not_admitted(service, application)
    sync = Sync.of(application.operation)
    return "selective" if sync.resources else "apply-strategy" if sync.apply_strategy else "no-hook"


def _why_not_admitted(service: Runtime, application: Application) -> str:
    """By the history, since another replica may have been asked."""
    state, sync = application.operation_state, application.operation
    revision = revision_of(sync, application.asked_revisions(dig_map(state, "syncResult")))
    earliest = _time(state.get("startedAt")) - timedelta(seconds=UNDELIVERED_SECONDS)
    summaries = service.history.summaries(Search(engine=ENGINE, app=application.instance, revision=revision))
    verdicts = [each for each in summaries if each.created_at >= earliest and not each.is_preview]
    held = set() if service.config.argocd.admission.mode == "report" else {Decision.BLOCK, Decision.ERROR}
    if service.config.gate.on_error == "allow":
        held.discard(Decision.ERROR)
    # Earlier syncs of this revision, as before a rollback, had verdicts of their own.
    if passed := next((each for each in verdicts if each.overridden or each.decision not in held), None):
        return "error" if passed.decision == Decision.ERROR else ""
    if has_broken_glass(application):
        return "break-glass"
    if verdicts and verdicts[0].decision == Decision.ERROR:
        return "error"
    if state.get("retryCount") and dig(state, "operation", "retry", "refresh"):
        return "retry-refresh"
    return "not-asked" if application.is_fixed_by(application.asked_revisions(sync)) else "no-revision"


def _time(stamp: object) -> datetime:
    try:
        return datetime.fromisoformat(str(stamp)).astimezone(UTC)
    except ValueError:
        return datetime.now(UTC)


def _ran_with_no_hook(application: Application) -> bool:
    """A sync that failed before it sent anything, or was a dry run, needed no verdict."""
    phase, results = application.operation_state.get("phase"), application.results
    if phase not in ("Succeeded", "Failed", "Error") or application.operation.get("dryRun"):
        return False
    if any(map(_is_hook_result, results)):
        return False
    return phase == "Succeeded" or any(result.get("status") in ("Synced", "Pruned") for result in results)


def _is_hook_result(result: Obj) -> bool:
    """A kustomization may have put a prefix before the hook's name."""
    is_pod = (result.get("kind"), result.get("hookType")) == ("Pod", "PreSync")
    return is_pod and NAME_PREFIX in str(result.get("name"))
