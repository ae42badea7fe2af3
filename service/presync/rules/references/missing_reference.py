"""`missing-reference`: new Pods need a ConfigMap, Secret, key or claim, and will not find it."""

from collections import defaultdict
from collections.abc import Iterator

from presync.model import kinds
from presync.model.findings import Finding, Unchecked
from presync.model.objects import GroupKind, Key, Ref
from presync.plan import reads
from presync.plan.plan import Plan
from presync.remedy.wording import listing, named
from presync.rules.base import Rule
from presync.rules.references.consumers import Consumer, Start, consumers
from presync.rules.references.findings import Unmet, findings
from presync.rules.references.lacks import Fault, Lack
from presync.rules.references.needs import Form, Need, needs_of
from presync.rules.references.order import Phase, SyncOrder
from presync.rules.references.supply import Supply
from presync.state.base import Query
from presync.state.reader import Purpose


def check(plan: Plan) -> Iterator[Finding | Unchecked]:
    workloads = list(consumers(plan))
    outside = {need.source for each in workloads for need in each.needs if need.source not in plan.by_key}
    plan.reader.state.prefetch(reads.counterparts((key, "") for key in outside))
    causes: dict[tuple[Key, Fault, bool], list[Unmet]] = defaultdict(list)
    unknown: dict[tuple[GroupKind, str], list[Unmet]] = defaultdict(list)
    for unmet in (unmet for consumer in workloads for unmet in _unmet(plan, consumer)):
        source, lack = unmet.need.source, unmet.lack
        if lack.fault is not Fault.UNKNOWN:
            causes[source, lack.fault, lack.of_entry].append(unmet)
        elif unmet.is_new and unmet.consumer.start in (Start.WITH_THE_SYNC, Start.LATER):
            unknown[source.group_kind, source.namespace].append(unmet)
    for each in causes.values():
        yield from findings(RULE.id, each)
    for each in unknown.values():
        yield from _unchecked(plan, each)


def _unmet(plan: Plan, consumer: Consumer) -> Iterator[Unmet]:
    lacks = {need: plan.derived(Supply).lack(need, consumer) for need in consumer.needs}
    can_pull = any(need.form is Form.PULL_SECRET and lack is None for need, lack in lacks.items())
    for need, lack in lacks.items():
        if lack is None:
            continue
        is_new = _is_new(plan, consumer, need, lack)
        if lack.fault is Fault.ABSENT and not is_new and not plan.reader.state.complete:
            continue
        if need.form is Form.PULL_SECRET and can_pull:
            is_new = False
        if lack.fault is Fault.REMOVED and _ends_first(plan, consumer):
            lack = lack._replace(is_certain=False)
        yield Unmet(consumer, need, lack, is_new)


def _is_new(plan: Plan, consumer: Consumer, need: Need, lack: Lack) -> bool:
    """A hook is often deleted once it has run, so that nothing shows what it needed last time."""
    step = consumer.step
    if need.target in consumer.earlier or step is None or step.unread:
        return False
    if lack.fault is not Fault.UNKNOWN:
        return True
    if consumer.is_hook and step.live is None and plan.derived(SyncOrder).is_upgrade:
        return False
    return need.target not in plan.derived(_asked_today)


def _asked_today(plan: Plan) -> set[tuple[Key, str]]:
    needs = [need for step in plan.of_kind(*kinds.WORKLOADS) if step.live for need in needs_of(step.live)]
    return {target for need in needs for target in (need.target, (need.source, ""))}


def _ends_first(plan: Plan, consumer: Consumer) -> bool:
    """Whether it is a hook that has finished before anything is removed. It fails in the next sync."""
    return consumer.step is not None and plan.derived(SyncOrder).phases(consumer.step) == {Phase.BEFORE}


def _unchecked(plan: Plan, unmet: list[Unmet]) -> Iterator[Unchecked]:
    """One entry for a kind in a namespace. It is the reader's own, unless that has another loss to tell."""
    source, reader = unmet[0].need.source, plan.reader
    users, wanted = listing(named(each.consumer.key) for each in unmet), (each.need.source for each in unmet)
    cost = f"it cannot tell whether {users} will find what is needed of {listing(map(named, wanted))}"
    is_listed = reader.was_forbidden(source.group_kind, source.namespace)
    if is_listed or not reader.read(Query.of(source), Purpose(cost=cost)).gap:
        why = "presync could not read this kind" if is_listed else "the saved state may leave objects out"
        resource = plan.catalog.preferred(source.group_kind)
        ref = Ref(resource.api_version if resource else source.group, source.kind, source.namespace)
        yield Unchecked(ref, f"{why}, so {cost}")


RULE = Rule(
    id="missing-reference",
    summary="Pods need a ConfigMap, Secret, key or claim that will not be there.",
    default="block where this sync removes it, or waits for those Pods before it creates it; otherwise warn",
    explanation="""\
The API server does not look at what a Pod template refers to. The sync succeeds, and the Pods stay in
`CreateContainerConfigError`, `ContainerCreating` or `Pending`.

The rule follows `env`, `envFrom`, mounted volumes with their `items` and projected sources, a volume driver's
Secret, and claims, in every container of each workload and hook that gets new Pods. What is `optional` is
left out. It warns when the object or key is absent, when it is a hook that is deleted on success, and when a
claim is being deleted. A workload with no replicas and a Helm test get a note.

It blocks when the sync prunes the object or its owner, or drops the key, while a workload of any app still
refers to it: that one fails at its next Pod. Helm also prunes an object that has become a hook. And it blocks
when Helm or Argo CD waits for a hook or a wave whose Pods need what only a later one creates. A pull Secret,
and a key that a `subPath` names, never block.

It is silent about what something visible will make:

- an ExternalSecret, SealedSecret, Certificate or mounted SecretProviderClass of any app, with the keys that
  it declares;
- a StatefulSet's claim template, the token controller, and the ConfigMaps that every namespace gets;
- a workload of the sync that names the object, and that the app's roles allow to write its kind;
- a new or changed custom resource that names the object, or whose name is part of the object's.

Such a workload or a new custom resource that does not name the object lowers the warning to a note.

An object that presync may not read, or that plain `--against` manifests leave out, is unknown. It is listed
as unchecked only where the reference is new. An unreadable Secret of the app warns all the same if the engine
prunes it, or if its manifest has other keys and not this one, unless both sides are known to be unchanged.

The rule misses what a webhook injects or copies in, and the old Pods that a partition or a canary keeps.""",
    remedy="""\
Create the object or key, correct the reference, or mark it `optional`. Remove an object only once nothing
refers to it. Make what a hook needs a hook too, with a lower weight.""",
    check=check,
)
