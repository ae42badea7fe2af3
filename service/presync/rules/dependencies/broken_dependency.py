"""`broken-dependency`: Flux will wait for ever."""

from collections import defaultdict
from collections.abc import Iterator

from presync.manifests.source import STAND_IN
from presync.model import kinds
from presync.model.consumers import (
    HELM_RELEASE,
    KUSTOMIZATION,
    RESOURCE_SET,
    applied_by,
    is_suspended,
    takes_objects_along,
)
from presync.model.findings import Finding, Remedy, Severity
from presync.model.flux_sources import (
    ARTIFACT_GENERATOR,
    EXTERNAL_ARTIFACT,
    SOURCE_GROUP,
    Dependency,
    awaited,
    dependencies,
    may_generate,
)
from presync.model.objects import Key, Obj, dig, key_of
from presync.plan.plan import Action, Plan, Step
from presync.plan.view import ClusterView
from presync.remedy.kubectl import is_custom
from presync.remedy.wording import listing
from presync.rules.apply.cascade.members import served
from presync.rules.base import Rule
from presync.rules.dependencies.gated_sources import frozen_sources
from presync.rules.references import producers
from presync.state.base import Query
from presync.state.reader import optional

_CONSUMERS = (KUSTOMIZATION, HELM_RELEASE)
_DEEPEST = 10
_DATA = (kinds.CONFIG_MAP, kinds.SECRET)
_DEPENDENTS = optional("it cannot tell whether one needs an object that the sync prunes")
_MAKERS = optional("it cannot tell whether one makes an object that a consumer names")


def check(plan: Plan) -> Iterator[Finding]:
    yield from _missing(plan)
    yield from _removed(plan)
    yield from _cycles(plan)
    yield from frozen_sources(plan, RULE.id)


def _written(plan: Plan) -> Iterator[tuple[Step, Obj]]:
    for step in plan.of_kind(*_CONSUMERS):
        if step.predicted and step.action is not Action.LEAVE:
            yield step, step.predicted


def _missing(plan: Plan) -> Iterator[Finding]:
    """What a consumer newly names. One that is pruned by this sync falls under `_removed`."""
    for step, obj in _written(plan):
        before = set(dependencies(step.live)) if step.live else set()
        for needed in dict.fromkeys(each for each in dependencies(obj) if each not in before):
            key = needed.key
            if needed.optional or not (key.kind and key.name) or STAND_IN in key.name + key.namespace:
                continue
            if key in plan.by_key or any(plan.reader.read(Query.of(key))) or _is_made(plan, key):
                continue
            if _is_unseen(plan) and key in plan.derived(_named_already):
                continue
            doubt = "it is suspended" if is_suspended(obj) else _may_arrive(plan, step, key)
            yield Finding(
                RULE.id,
                Severity.WARN if doubt else Severity.BLOCK,
                step.ref,
                f"it waits for {key}, which presync does not see"
                if doubt
                else f"Flux will wait for ever for {key}, which is neither in the cluster nor in this sync",
                needed.field,
                Remedy(f"Correct {needed.field}, or add the {key.kind} in the same commit."),
                notes=(f"This does not block, since {doubt}.",) if doubt else (),
                cause=f"they wait for {key}, which presync does not see",
            )


def _named_already(plan: Plan) -> set[Key]:
    """Where presync does not see the cluster, what a live consumer names is taken to be there."""
    found = ClusterView.before(plan).by_key(_CONSUMERS, "", _DEPENDENTS)
    return {each.key for obj in found.values() for each in dependencies(obj)}


def _is_made(plan: Plan, key: Key) -> bool:
    """Whether an object that is there after the sync declares this one."""
    after = ClusterView.after(plan)
    if key.group_kind == kinds.SECRET:
        found = after.by_key(served(plan, producers.KINDS), key.namespace, _MAKERS)
        return key in producers.by_secret(found.values())
    if key.group_kind != EXTERNAL_ARTIFACT:
        return False
    generators = after.by_key(served(plan, [ARTIFACT_GENERATOR]), key.namespace, _MAKERS).values()
    return any(may_generate(each, key.name) for each in generators)


def _is_unseen(plan: Plan) -> bool:
    return plan.applier.others.unrendered is None and not plan.reader.state.complete


def _may_arrive(plan: Plan, step: Step, key: Key) -> str:
    """Why the absence of `key` is no fact, as a clause."""
    unrendered = plan.applier.others.unrendered
    if _is_unseen(plan):
        return "presync does not see the whole cluster"
    for other in sorted(unrendered or ()):
        obj = plan.object_after(other) or {}
        if other.group_kind != HELM_RELEASE and key not in (each.key for each in dependencies(obj)):
            return f"{other} was not rendered, and may bring it"
    if key.group_kind == EXTERNAL_ARTIFACT:
        return "any controller may publish an ExternalArtifact"
    if unrendered is None and (maker := next(_new_deployers(plan, step), None)):
        return f"{maker} may bring it"
    if key.group_kind not in _DATA:
        return ""
    namespace = Query(kinds.NAMESPACE, name=key.namespace)
    if not dig(plan.reader.read(namespace, _MAKERS).first, "metadata", "resourceVersion"):
        return "its namespace is new, and a controller may copy it there"
    for each in plan.steps:
        if _is_operated(each) and each.action is not Action.LEAVE and key.name in str(each.predicted):
            return f"the controller of {each.key} may make it"
    return ""


def _new_deployers(plan: Plan, step: Step) -> Iterator[Key]:
    """Outside a review of a whole revision, nothing says what these will apply."""
    others = plan.of_kind(KUSTOMIZATION, RESOURCE_SET)
    return (each.key for each in others if each is not step and each.action in (Action.CREATE, Action.UPDATE))


def _is_operated(step: Step) -> bool:
    return is_custom(step.key) and not step.key.group.endswith(".toolkit.fluxcd.io")


def _removed(plan: Plan) -> Iterator[Finding]:
    gone = {
        step.key: step
        for step in plan.steps
        if step.action is Action.PRUNE and step.key not in plan.applier.others.moves
        if step.key.group_kind in (*_CONSUMERS, *_DATA) or step.key.group == SOURCE_GROUP
    }
    # Only Flux's own kinds may be named from another namespace.
    namespaces = {key.namespace if key.group_kind in _DATA else "" for key in gone}
    waiting: dict[Key, dict[Key, Dependency]] = defaultdict(dict)
    for namespace in [""] if "" in namespaces else sorted(namespaces):
        found = ClusterView.after(plan).by_key(served(plan, _CONSUMERS), namespace, _DEPENDENTS)
        for key, obj in found.items():
            for needed in () if is_suspended(obj) else dependencies(obj):
                if needed.key in gone and not needed.optional and not _goes_too(plan, obj):
                    waiting[needed.key][key] = needed
    for key, dependents in waiting.items():
        if not _is_made(plan, key):
            field = next(iter(dependents.values())).field
            yield Finding(
                RULE.id,
                Severity.BLOCK,
                gone[key].ref,
                f"the sync prunes it, and Flux will then wait for ever with {listing(dependents)}",
                remedy=Remedy(f"Put it back, or take it out of their {field} in the same commit."),
            )


def _goes_too(plan: Plan, obj: Obj) -> bool:
    """Whether the deletion of a consumer above it takes this one along."""
    for _ in range(_DEEPEST):
        key = next(filter(None, (applied_by(obj, kind) for kind in (*_CONSUMERS, RESOURCE_SET))), None)
        step = plan.by_key.get(key) if key else None
        owner = step.live if step else key and plan.reader.get(key, purpose=_DEPENDENTS)
        if not (owner and takes_objects_along(owner)) or (step and step.action is not Action.PRUNE):
            return False
        if step:
            return step.key not in plan.applier.others.moves
        obj = owner
    return False


def _cycles(plan: Plan) -> Iterator[Finding]:
    reported: set[Key] = set()
    for step, obj in _written(plan):
        added = [key for key in awaited(obj) if key not in awaited(step.live)]
        if step.key not in reported and (cycle := _way_back(plan, key_of(obj), added)):
            reported.update(cycle)
            yield Finding(
                RULE.id,
                Severity.BLOCK,
                step.ref,
                f"its dependencies form a cycle: {' waits for '.join(key.name for key in cycle)}",
                "spec.dependsOn",
                Remedy("Remove one of these entries from spec.dependsOn."),
            )


def _way_back(plan: Plan, start: Key, first: list[Key]) -> tuple[Key, ...]:
    pending: list[tuple[Key, ...]] = [(start, key) for key in first]
    seen = set(first)
    for way in pending:
        if way[-1] == start:
            return way
        following = [key for key in awaited(plan.object_after(way[-1])) if key not in seen]
        seen.update(following)
        pending += ((*way, key) for key in following)
    return ()


RULE = Rule(
    id="broken-dependency",
    summary="Flux will wait for ever for an object that is not there, or will fetch nothing more.",
    default="block; warn where the object may exist outside what presync sees",
    explanation="""\
A Kustomization or HelmRelease does not sync until all that it names is there, so no later change reaches it
and its drift is not corrected. The rule finds

- an entry of `dependsOn`, `sourceRef`, `chartRef`, `valuesFrom` or `substituteFrom` that newly names nothing;
- an object that the sync prunes while a consumer still names it;
- a new cycle in `dependsOn`;
- a change after which a [gated source](flux.md) would fetch no later commit, not even the revert;
- a consumer that newly reads a gated source's candidate, and so would get every commit unjudged.

What the other consumers of a revision bring counts as there, and so does a Secret that an ExternalSecret,
SealedSecret or Certificate declares. It warns where the object may yet come: from a consumer that was not
rendered, from an operator's resource that names it, or into a namespace that is new.""",
    remedy="Correct the name, or add or remove both sides in one commit.",
    check=check,
)
