"""One namespace before and after a sync, as the selector rules see it."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from presync.lazy import cached_property
from presync.model import kinds
from presync.model.findings import Finding, Unchecked
from presync.model.objects import Key, Obj, Ref
from presync.model.selectors import Selector
from presync.plan.plan import Action, Plan
from presync.plan.view import ClusterView
from presync.rules.selectors.apps import THIS_APP, Apps, OwningApp
from presync.rules.selectors.workload_index import KINDS, Workload, WorkloadIndex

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
        return ClusterView.before(self.plan).by_key(KINDS, self.namespace)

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
        objects = {**ClusterView.after(self.plan).by_key(KINDS, self.namespace), **instead}
        gone = {step.key for step in self.plan.steps if step.action is Action.PRUNE}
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

    def concerns(self, key: Key) -> bool:
        """Whether a fault that involves this object belongs in the verdict."""
        return self.renders(key)

    def app_of(self, subject: Key | Workload) -> OwningApp | None:
        if isinstance(subject, Key):
            return self._apps.of(subject, self.live)
        return THIS_APP if subject.key in self.plan.by_key else self._apps.of(subject.family, self.live)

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
            yield Unchecked(Ref("v1", kinds.NAMESPACE.kind, "", self.namespace), reason, warns=True)


Finder = Callable[[NamespaceChange], Iterable[Finding]]


def namespace_changes(plan: Plan) -> dict[str, NamespaceChange]:
    return {namespace: NamespaceChange(plan, namespace) for namespace in plan.namespaces(KINDS) if namespace}


def in_each_namespace(find: Finder) -> Callable[[Plan], Iterator[Finding | Unchecked]]:
    def check(plan: Plan) -> Iterator[Finding | Unchecked]:
        for change in plan.derived(namespace_changes).values():
            yield from change.examine(find)

    return check
