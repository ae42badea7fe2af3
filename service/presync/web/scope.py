"""Keeps a token's checks, and what it sees of others' verdicts, within its namespaces."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

from presync.errors import OutOfReachError
from presync.manifests.source import Render, Source, Target
from presync.model.findings import Command, Finding, Unchecked
from presync.model.kinds import CRD, NAMESPACE, PRIORITY_CLASS, RUNTIME_CLASS, STORAGE_CLASS
from presync.model.objects import GroupKind, Obj, Ref, group_kind_of, name_of, namespace_of
from presync.model.verdict import Verdict
from presync.state.base import ForwardingState, Query, State
from presync.store.records import Record
from presync.web.access import Caller

#: They belong to no team, and say how a team's own objects behave.
_SHARED = frozenset({CRD, PRIORITY_CLASS, RUNTIME_CLASS, STORAGE_CLASS})
_WITHHELD = "This is about an object outside the namespaces of your token."
_OTHERS_WITHHELD = "It is also about objects outside the namespaces of your token."
_COMMANDS_WITHHELD = (
    "Its commands also change objects outside the namespaces of your token, and are not shown."
)


class Confined(ForwardingState):
    """A source and its destination, as a caller with only some namespaces may see them.

    A read out of reach is forbidden before the cluster is asked, so the verdict is the same whether or
    not the object exists.
    """

    def __init__(self, caller: Caller, source: Source, state: State) -> None:
        super().__init__(state)
        self._caller = caller
        self._source = source
        self._shared = _SHARED

    def render(self, target: Target) -> Render:
        render = self._source.render(target)
        # To check a manifest of a shared kind would show the live one's fields and owner.
        self._shared = _SHARED - {group_kind_of(manifest.object) for manifest in render.manifests}
        return render

    @property
    def client(self) -> None:
        """A dry run has the service's rights, and its answer could quote anything."""
        return None

    def find(self, query: Query) -> list[Obj]:
        if not self._allows(query):
            raise OutOfReachError(
                f"this token may not read {query.kind} in {query.namespace or 'the cluster'}"
            )
        return [obj for obj in self.inner.find(query) if self._shows(query.kind, obj)]

    def prefetch(self, queries: Iterable[Query]) -> None:
        self.inner.prefetch(query for query in queries if self._allows(query))

    def _allows(self, query: Query) -> bool:
        if query.kind == NAMESPACE:
            return self._caller.reaches_namespace(query.name)
        if query.kind in self._shared:
            return True
        # The API server ignores the namespace of a kind that has none.
        resource = self.catalog.preferred(query.kind)
        return resource is None or (resource.namespaced and self._caller.reaches_namespace(query.namespace))

    def _shows(self, kind: GroupKind, obj: Obj) -> bool:
        namespace = name_of(obj) if kind == NAMESPACE else namespace_of(obj)
        return kind in self._shared or self._caller.reaches_namespace(namespace)


def as_seen_by(caller: Caller, record: Record) -> Verdict:
    """An app of the caller's may also have objects elsewhere. What was found there is withheld."""
    verdict = record.verdict()
    if not caller.confined or record.caller == caller.name:
        return verdict

    def shown(ref: Ref | None) -> bool:
        if ref is None:
            return True
        return caller.reaches_namespace(ref.name if ref[:2] == ("v1", "Namespace") else ref.namespace)

    findings = (
        _within_reach(part, caller, verdict)
        if (part := _shown_part(finding, shown))
        else Finding(finding.rule, finding.severity, None, _WITHHELD)
        for finding in verdict.findings
    )
    unchecked = (
        entry if shown(entry.object) else Unchecked(None, _WITHHELD, entry.warns)
        for entry in verdict.unchecked
    )
    plan = tuple(entry for entry in verdict.plan if shown(entry.object))
    return replace(verdict, findings=tuple(findings), unchecked=tuple(unchecked), plan=plan)


def _shown_part(finding: Finding, shown: Callable[[Ref | None], bool]) -> Finding | None:
    """A finding with only the objects that may be shown. Its notes may speak of any, so they go too."""
    own = tuple(each for each in finding.objects if shown(each.object))
    if own == finding.objects:
        return finding if shown(finding.object) else None
    if not own:
        return None
    first = own[0]
    return replace(
        finding,
        object=first.object,
        field=first.field,
        location=first.location,
        notes=(_OTHERS_WITHHELD,),
        objects=own if len(own) > 1 else (),
    )


def _within_reach(finding: Finding, caller: Caller, verdict: Verdict) -> Finding:
    """A remedy may pause what manages the app, such as an ApplicationSet that other teams share."""
    remedy = finding.remedy
    if remedy is None or all(_is_own(each, caller, verdict) for each in (*remedy.commands, *remedy.after)):
        return finding
    summary = f"{remedy.summary} {_COMMANDS_WITHHELD}"
    return replace(finding, remedy=replace(remedy, summary=summary, commands=(), after=()))


def _is_own(command: Command, caller: Caller, verdict: Verdict) -> bool:
    if command[2:4] == ("application.argoproj.io", verdict.app.rpartition("_")[2]):
        return True
    namespaces = [value for flag, value in pairwise(command) if flag in ("-n", "--namespace")]
    return bool(namespaces) and all(map(caller.reaches_namespace, namespaces))
