"""Whether a source may be gated, and whether Flux is ready for its pin to move."""

from presync.engines.flux.api import (
    HELM_CHART,
    HELM_RELEASE,
    KUSTOMIZATION,
    PIN_FIELDS,
    Artifact,
    applied_by,
    condition,
    is_observed,
    is_suspended,
    pin_for,
    source_of,
    text,
)
from presync.engines.flux.consumers import live_consumers, uses
from presync.gates.flux.pins import pin_of
from presync.model.kinds import DEPLOYMENT
from presync.model.objects import GroupKind, Key, Obj, dig, group_kind_of, key_of
from presync.state.base import Query, State
from presync.state.reader import Reader, optional

_OWN_LABEL = "app.kubernetes.io/name=presync"
#: With a difference in any of these, one revision gives two different artifacts.
_SHARED = ("url", "ignore", "include", "sparseCheckout", "recurseSubmodules", "layerSelector")


def refusal(live: Obj, state: State) -> str:
    """Why presync will only report on this source. Empty if it may be gated."""
    if group_kind_of(live) not in PIN_FIELDS:
        return f"a {live['kind']} cannot be pinned"
    if state.client is None:
        return "saved state cannot be written to"
    if _installs_presync(key_of(live), state, state.client.namespace):
        return (
            "it installs presync, and a broken presync would hold back its own repair. "
            "Remove any placeholder from spec.ref, so that it follows its branch or tag"
        )
    return ""


def mismatch(live: Obj, candidate: Obj) -> str:
    """Why a verdict on the candidate would not hold for the live source. Empty if it would."""
    for field in _SHARED:
        if (dig(live, "spec", field) or None) != (dig(candidate, "spec", field) or None):
            return f"spec.{field} differs between {key_of(live)} and its candidate, and must be the same"
    return ""


def is_ahead(live: Obj, candidate: Obj) -> bool:
    """Whether a source that is not pinned yet has fetched a revision that its candidate has not."""
    ours, theirs = (text(each, "status", "artifact", "lastUpdateTime") for each in (live, candidate))
    revisions = {text(each, "status", "artifact", "revision") for each in (live, candidate)}
    return dig(live, "spec", "ref") == dig(candidate, "spec", "ref") and len(revisions) > 1 and ours >= theirs


def unsettled(live: Obj, state: State) -> Key | None:
    """What has yet to take up the pinned revision. Until it has, the cluster is no baseline for the next."""
    source, artifact = key_of(live), Artifact.of(live)
    if not artifact or pin_for(source.group_kind, artifact.revision) != pin_of(live):
        return None if is_suspended(live) else source
    consumers = {key: obj for key, obj in live_consumers(state).items() if not is_suspended(obj)}
    direct = {key for key, obj in consumers.items() if uses(obj, source, state)}
    for key, obj in consumers.items():
        if key in direct and not _has_attempted(obj, artifact, state):
            return key
        if (key in direct or applied_by(obj, KUSTOMIZATION) in direct) and _is_applying(obj):
            return key
    return None


def _installs_presync(source: Key, state: State, namespace: str) -> bool:
    """Judged by the live objects, so that no commit can switch the gate off by looking like presync."""
    purpose = optional("it cannot tell whether this source installs presync itself")
    deployments, gap = Reader(state).read(Query(DEPLOYMENT, namespace, labels=_OWN_LABEL), purpose)
    if gap and gap.failed:
        raise gap.error
    releases = _appliers(deployments, HELM_RELEASE, state)
    installers = [*releases, *_appliers([*deployments, *releases], KUSTOMIZATION, state)]
    return any(uses(installer, source, state) for installer in installers)


def _appliers(objects: list[Obj], kind: GroupKind, state: State) -> list[Obj]:
    return [found for obj in objects if (key := applied_by(obj, kind)) and (found := state.get(key))]


def _has_attempted(consumer: Obj, artifact: Artifact, state: State) -> bool:
    attempted = text(consumer, "status", "lastAttemptedRevision")
    if group_kind_of(consumer) == KUSTOMIZATION:
        return attempted == artifact.revision
    named = source_of(consumer)
    if namespace_and_name := text(consumer, "status", "helmChart"):
        named = Key(*HELM_CHART, named.namespace, namespace_and_name.partition("/")[2])
    if named.group_kind != HELM_CHART:
        return artifact.revision.endswith(text(consumer, "status", "lastAttemptedRevisionDigest") or "none")
    chart = state.get(named)
    built = text(chart, "status", "observedSourceArtifactRevision") == artifact.revision
    return built and attempted == text(chart, "status", "artifact", "revision")


def _is_applying(consumer: Obj) -> bool:
    status = condition(consumer, "Ready").get("status")
    if text(condition(consumer, "Reconciling"), "message").startswith("Running health checks"):
        return False
    return status in (None, "Unknown") or (status == "True" and not is_observed(consumer))
