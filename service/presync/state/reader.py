"""The one place where a read that is forbidden, or that fails, becomes a gap in the verdict."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from presync.errors import ForbiddenError, OutOfReachError, StateError
from presync.model.findings import Unchecked
from presync.model.kinds import SECRET
from presync.model.objects import GroupKind, Key, Obj, Ref
from presync.state.base import ForwardingState, Query, State

_OPENAPI = GroupKind("", "OpenAPI")
# More optional kinds than this, unread at the same cost, make one entry.
_MOST_LISTED = 3

log = logging.getLogger(__name__)


class Weight(IntEnum):
    """How much of the decision rests on a read."""

    #: Forbidden, it is listed as unchecked. Failed, it warns.
    OPTIONAL = 0
    #: Forbidden, it warns, unless `state.expectForbidden` lists its kind. Failed, it is an error.
    NEEDED = 1
    #: The same, but it warns whatever its kind.
    ESSENTIAL = 2


class Purpose(NamedTuple):
    """Why something is read."""

    weight: Weight = Weight.NEEDED
    #: What is lost without it, as a clause that follows "so".
    cost: str = "nothing that depends on its live objects was checked"


def optional(cost: str) -> Purpose:
    return Purpose(Weight.OPTIONAL, cost)


NEEDED = Purpose()


class Gap(NamedTuple):
    """A read that gave no answer. Its objects may or may not exist."""

    query: Query
    purpose: Purpose
    error: StateError

    @property
    def failed(self) -> bool:
        """Whether the read went wrong, and was not merely refused."""
        return not isinstance(self.error, ForbiddenError)


class Answer(NamedTuple):
    """The result of one read. With a `gap`, the lack of objects proves nothing."""

    objects: list[Obj]
    gap: Gap | None = None

    @property
    def first(self) -> Obj | None:
        return self.objects[0] if self.objects else None


class Reader:
    """One verdict's reads. None raises, and each that gave no answer is listed by `unchecked`.

    `state` is the same destination for code that takes a `State`. Its reads do raise, but only once the gap
    is on record, and a `Reader` that is made of it shares that record. So no caller can lose a gap.
    """

    def __init__(self, state: State, expect_forbidden: Iterable[str] = ()) -> None:
        self._log = state if isinstance(state, _LoggedState) else _LoggedState(state)
        self.state: State = self._log
        self._expected = frozenset(expect_forbidden)

    @property
    def unlogged(self) -> State:
        """The destination alone, for another verdict, which keeps its own record of gaps."""
        return self._log.inner

    def read(self, query: Query, purpose: Purpose = NEEDED) -> Answer:
        return self._log.read(query, purpose)

    def find(self, query: Query, purpose: Purpose = NEEDED) -> list[Obj]:
        """The objects that presync can see. To conclude that there are none, ask `lacks`."""
        return self.read(query, purpose).objects

    def get(self, key: Key, api_version: str = "", purpose: Purpose = NEEDED) -> Obj | None:
        """The object, if presync can see it. To conclude that there is none, ask `lacks`."""
        return self.read(Query.of(key, api_version), purpose).first

    def lacks(self, query: Query) -> bool:
        """Whether it is a fact that nothing matches: the read was answered, by a state that is complete."""
        objects, gap = self.read(query)
        return not (objects or gap) and self.state.complete

    def may_read(self, query: Query) -> bool:
        """For a caller with another way to the same objects. A refusal here is no gap, so none is kept."""
        return self._log.may_read(query)

    def openapi(self, api_version: str) -> Obj | None:
        return self._log.read_openapi(api_version)

    @property
    def has_gaps(self) -> bool:
        return bool(self._log.gaps)

    def was_forbidden(self, kind: GroupKind, namespace: str) -> bool:
        """Whether an earlier read of this kind was forbidden or failed, so that it may hide objects."""
        return (kind, namespace) in self._log.gaps

    @property
    def secrets(self) -> list[Obj]:
        """Every Secret that has been read, whose values must stay out of the verdict."""
        return list(self._log.secrets.values())

    def failures(self) -> list[StateError]:
        """Why reads that the decision rests on went wrong."""
        gaps = (gap for each in self._log.gaps.values() for gap in each.values())
        return [gap.error for gap in gaps if gap.failed and gap.purpose.weight > Weight.OPTIONAL]

    def unchecked(self) -> Iterator[Unchecked]:
        """An entry for each kind and namespace, by the weightiest read that it lacks."""
        alike: dict[Purpose, list[list[Gap]]] = defaultdict(list)
        for recorded in self._log.gaps.values():
            gaps = sorted(recorded.values(), key=_weightiest_first)
            if gaps[0].purpose.weight is Weight.OPTIONAL and not gaps[0].failed:
                alike[gaps[0].purpose].append(gaps)
            else:
                yield self._entry(gaps)
        for purpose, groups in alike.items():
            kinds = sorted({str(gaps[0].query.kind) for gaps in groups})
            if len(kinds) <= _MOST_LISTED:
                yield from map(self._entry, groups)
            else:
                some = f"{', '.join(kinds[:_MOST_LISTED])} and {len(kinds) - _MOST_LISTED} more kinds"
                yield Unchecked(None, f"presync may not read {some}, so {purpose.cost}")

    def _entry(self, gaps: list[Gap]) -> Unchecked:
        (query, (weight, cost), error), kind = gaps[0], gaps[0].query.kind
        resource = self.state.catalog.preferred(kind)
        if gaps[0].failed:
            why = f"presync could not read this kind ({error.message})"
        elif isinstance(error, OutOfReachError) or resource is None:
            why = error.message
        else:
            verbs = " and ".join(sorted({"get" if gap.query.name else "list" for gap in gaps}))
            name = f"{resource.plural}.{kind.group}".removesuffix(".")
            everywhere = " in all namespaces" if resource.namespaced and not query.namespace else ""
            why = f"presync may not read this kind (it needs the right to {verbs} {name}{everywhere})"
        is_expected = bool({str(kind), kind.kind} & self._expected)
        return Unchecked(
            Ref(resource.api_version if resource else kind.group, kind.kind, query.namespace),
            f"{why}, so {cost}",
            warns=gaps[0].failed
            or weight is Weight.ESSENTIAL
            or (weight is Weight.NEEDED and not is_expected),
        )


def _weightiest_first(gap: Gap) -> tuple[bool, int, bool]:
    return not gap.failed, -gap.purpose.weight, gap.purpose == NEEDED


class _LoggedState(ForwardingState):
    """A state that remembers its gaps, and the Secrets that it gave out."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        #: By kind and namespace, one for each verb, purpose and sort of failure.
        self.gaps: dict[tuple[GroupKind, str], dict[object, Gap]] = {}
        self.secrets: dict[int, Obj] = {}

    def find(self, query: Query) -> list[Obj]:
        objects, gap = self.read(query, NEEDED)
        if gap:
            raise gap.error
        return objects

    def read(self, query: Query, purpose: Purpose) -> Answer:
        try:
            objects = self.inner.find(query)
        except StateError as error:
            return Answer([], self._record(Gap(query, purpose, error)))
        if query.kind == SECRET:
            self.secrets.update((id(obj), obj) for obj in objects)
        return Answer(objects)

    def may_read(self, query: Query) -> bool:
        try:
            self.inner.find(query)
        except StateError as error:
            return not isinstance(error, ForbiddenError)
        return True

    def read_openapi(self, api_version: str) -> Obj | None:
        try:
            return self.inner.openapi(api_version)
        except StateError as error:
            purpose = optional(f"objects of {api_version} were not checked against the cluster's own schema")
            self._record(Gap(Query(_OPENAPI), purpose, error))
            return None

    def _record(self, gap: Gap) -> Gap:
        known = self.gaps.setdefault((gap.query.kind, gap.query.namespace), {})
        is_new = known.setdefault((bool(gap.query.name), gap.purpose, gap.failed), gap) is gap
        if is_new and gap.failed:
            log.warning("a read failed", extra={"kind": str(gap.query.kind), "error": str(gap.error)})
        return gap
