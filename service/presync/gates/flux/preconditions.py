"""Whether a source may be gated, and whether Flux is ready for its pin to move."""

from presync.engines.flux.api import (
    EXTERNAL_ARTIFACT,
    GIT_REPOSITORY,
    HELM_CHART,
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
from presync.engines.flux.composition import includes_of
from presync.engines.flux.consumers import live_consumers, uses
from presync.gates.flux.pins import pin_of
from presync.model.flux_sources import ARTIFACT_GENERATOR, may_generate, sources_of
from presync.model.flux_sources import mismatch as mismatch
from presync.model.objects import Key, Obj, dig, group_kind_of, key_of
from presync.state.base import Query, State
from presync.state.reader import Reader


def refusal(live: Obj, state: State) -> str:
    """Why presync will only report on this source. Empty if it may be gated."""
    if group_kind_of(live) not in PIN_FIELDS:
        return f"a {live['kind']} cannot be pinned"
    if state.client is None:
        return "saved state cannot be written to"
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
        is_indirect = key not in direct and _is_composed(obj, source, state)
        if is_indirect and not _has_taken(obj, Artifact.of(state.get(source_of(obj)))):
            return key
        if (key in direct or is_indirect or applied_by(obj, KUSTOMIZATION) in direct) and _is_applying(obj):
            return key
    return None


def _is_composed(consumer: Obj, source: Key, state: State) -> bool:
    """Whether its source includes `source`, or is generated from that."""
    named = source_of(consumer)
    if named.group_kind == GIT_REPOSITORY:
        return any(key == source for key, _, _ in includes_of(state.get(named)))
    generators = (
        Reader(state).find(Query(ARTIFACT_GENERATOR, named.namespace))
        if named.group_kind == EXTERNAL_ARTIFACT
        else []
    )
    return any(may_generate(each, named.name) and source in sources_of(each).values() for each in generators)


def _has_taken(consumer: Obj, artifact: Artifact | None) -> bool:
    is_known = artifact is not None and group_kind_of(consumer) == KUSTOMIZATION
    return (
        not (artifact and is_known) or text(consumer, "status", "lastAttemptedRevision") == artifact.revision
    )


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
