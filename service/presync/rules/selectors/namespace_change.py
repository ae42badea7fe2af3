"""One namespace before and after a sync, as the selector rules see it."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from presync.lazy import cached_property
from presync.model import kinds, workloads
from presync.model.findings import Finding, Unchecked
from presync.model.hooks import argocd_hook
from presync.model.objects import Key, Obj, Ref, dig, labels_of
from presync.model.selectors import LabelIndex, Selector, SelectorIndex, string_labels
from presync.plan.plan import Action, Plan
from presync.plan.view import ClusterView
from presync.rules.selectors.apps import THIS_APP, Apps, OwningApp
from presync.rules.selectors.stakes import may_have_run, reselected_namespaces
from presync.rules.selectors.traffic import pod_selector
from presync.rules.selectors.workload_index import KINDS, Workload, WorkloadIndex
from presync.state.base import Query

#: Thousands of selectors that all match each other would take minutes to go through, pair by pair.
MOST_MATCHES = 100_000


class _TooManyMatchesError(Exception):
    pass


class NamespaceChange:
    """The workloads, Services and budgets of one namespace, before and after the sync."""

    def __init__(self, plan: Plan, namespace: str) -> None:
        self.plan = plan
        self.namespace = namespace
        self._apps = plan.derived(Apps)
        self._matches = 0

    @cached_property
    def live(self) -> Mapping[Key, Obj]:
        return self._objects(ClusterView.before(self.plan))

    @cached_property
    def is_reselected(self) -> bool:
        """Whether the sync can change what a selector matches here. If not, a refused read is no gap."""
        return self.namespace in self.plan.derived(reselected_namespaces)

    @cached_property
    def lasting_pods(self) -> LabelIndex[Obj]:
        """The live Pods that have not ended and belong to no Job or hook."""
        return LabelIndex(
            (string_labels(labels_of(pod)), pod)
            for pod in self.before.of_kind(kinds.POD).values()
            if not (workloads.is_over(pod) or argocd_hook(pod))
            and dig(workloads.controller_of(pod), "kind") != kinds.JOB.kind
        )

    @cached_property
    def services(self) -> SelectorIndex[Obj]:
        services = self.after.of_kind(kinds.SERVICE).values()
        return SelectorIndex((pod_selector(service), service) for service in services)

    def _objects(self, view: ClusterView) -> dict[Key, Obj]:
        found: dict[Key, Obj] = {}
        for kind in KINDS:
            query, reader = Query(kind, self.namespace), self.plan.reader
            live = reader.find(query) if self.is_reselected or reader.may_read(query) else []
            found |= view.over(kind, live, self.namespace)
        return found

    @cached_property
    def before(self) -> WorkloadIndex:
        return WorkloadIndex(self.live, self.live)

    @cached_property
    def after(self) -> WorkloadIndex:
        return self.after_with({})

    @cached_property
    def created(self) -> list[Workload]:
        return [workload for key, workload in self.after.workloads.items() if key not in self.live]

    def after_with(self, instead: Mapping[Key, Obj | None]) -> WorkloadIndex:
        """The namespace after the sync, but with these objects in place of the predicted ones."""
        objects = {**self._objects(ClusterView.after(self.plan)), **instead}
        gone = self.plan.derived(_pruned)
        return WorkloadIndex({key: obj for key, obj in objects.items() if obj}, self.live, gone)

    def pods(self, selector: Selector | None) -> list[tuple[Workload, int]]:
        """`after.pods`, counted against the limit."""
        found = self.after.pods(selector)
        self._matches += len(found)
        if self._matches > MOST_MATCHES:
            raise _TooManyMatchesError
        return found

    def select(self, selector: Selector | None) -> list[Workload]:
        return list(dict.fromkeys(workload for workload, _ in self.pods(selector)))

    def renders(self, key: Key) -> bool:
        step = self.plan.by_key.get(key)
        return step is not None and step.manifest is not None

    def changes(self, key: Key) -> bool:
        step = self.plan.by_key.get(key)
        return step is not None and step.action is not Action.LEAVE

    def has_run(self, workload: Workload, selector: Selector | None) -> bool:
        """Whether this Job or hook has had Pods under `selector`, as far as what it leaves behind tells."""
        if selector is None or not workload.is_transient:
            return False
        if live := self.live.get(workload.key):
            return any(map(selector.matches, workloads.pod_labels(live)))
        step = self.plan.by_key.get(workload.key)
        return (
            step is not None and may_have_run(self.plan, step) and any(map(selector.matches, workload.labels))
        )

    def concerns(self, key: Key) -> bool:
        """Whether a fault that involves this object belongs in the verdict."""
        return self.renders(key)

    def app_of(self, subject: Key | Workload) -> OwningApp | None:
        if not isinstance(subject, Key) and subject.key in self.plan.by_key:
            return THIS_APP
        key = subject if isinstance(subject, Key) else subject.family
        return self._apps.of(key, self.live, quietly=not self.is_reselected)

    def newcomers(self, now: Iterable[Workload], earlier: Iterable[Workload]) -> list[Workload]:
        """Those of `now` that make a selection worse. One that only takes a renamed one's place does not."""
        known = {workload.family for workload in earlier if not workload.is_transient}
        new = [workload for workload in now if workload.family not in known]
        retired = [family for family in known if family in self.plan.by_key and not self.renders(family)]
        successors = [workload for workload in new if self.renders(workload.key)]
        return [each for each in new if each not in successors] if len(successors) <= len(retired) else new

    def examine(self, find: "Finder") -> Iterator[Finding | Unchecked]:
        self._matches = 0
        try:
            yield from find(self)
        except _TooManyMatchesError:
            reason = f"its selectors match more than {MOST_MATCHES:,} times, and the rest were not compared"
            if self.is_reselected:
                yield Unchecked(Ref("v1", kinds.NAMESPACE.kind, "", self.namespace), reason, warns=True)


Finder = Callable[[NamespaceChange], Iterable[Finding]]


def _pruned(plan: Plan) -> set[Key]:
    return {step.key for step in plan.steps if step.action is Action.PRUNE}


def namespace_changes(plan: Plan) -> dict[str, NamespaceChange]:
    return {namespace: NamespaceChange(plan, namespace) for namespace in plan.namespaces(KINDS) if namespace}


def in_each_namespace(find: Finder) -> Callable[[Plan], Iterator[Finding | Unchecked]]:
    def check(plan: Plan) -> Iterator[Finding | Unchecked]:
        for change in plan.derived(namespace_changes).values():
            yield from change.examine(find)

    return check
