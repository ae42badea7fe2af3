"""Reads for which "forbidden" is an answer: they come back empty, and the verdict says so."""

from collections.abc import Iterable, Iterator

from presync.errors import ForbiddenError, NotSavedError
from presync.model.findings import Unchecked
from presync.model.objects import GroupKind, Key, Obj, Ref
from presync.state.base import Query, State


class Reader:
    """For a read that is only nice to have, ask `state` and catch `ForbiddenError` instead."""

    def __init__(self, state: State, expect_forbidden: Iterable[str] = ()) -> None:
        self.state = state
        self._expected = frozenset(expect_forbidden)
        self._forbidden: dict[tuple[GroupKind, str], str] = {}

    def find(self, query: Query) -> list[Obj]:
        try:
            return self.state.find(query)
        except ForbiddenError as error:
            why = error.message if isinstance(error, NotSavedError) else "presync may not read this kind"
            self._forbidden[query.kind, query.namespace] = why
            return []

    def get(self, key: Key, api_version: str = "") -> Obj | None:
        found = self.find(Query(key.group_kind, key.namespace, key.name, api_version=api_version))
        return found[0] if found else None

    def was_forbidden(self, kind: GroupKind, namespace: str) -> bool:
        """Whether an empty answer about this kind may hide objects."""
        return (kind, namespace) in self._forbidden

    def unchecked(self) -> Iterator[Unchecked]:
        for (kind, namespace), why in self._forbidden.items():
            resource = self.state.catalog.preferred(kind)
            yield Unchecked(
                Ref(resource.api_version if resource else kind.group, kind.kind, namespace),
                f"{why}, so nothing that depends on its live objects was checked",
                warns=not {str(kind), kind.kind} & self._expected,
            )
