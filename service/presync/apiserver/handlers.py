"""Finding what serves a kind: the built-in tables, a CRD, or the cluster's own OpenAPI."""

from presync.apiserver.builtin.handler import BuiltinHandler
from presync.apiserver.custom.handler import CustomHandler
from presync.apiserver.handler import Handler
from presync.apiserver.schema import OBJECT_META, Schema, Types, builtin_types
from presync.apiserver.tables import nearest_minor
from presync.apiserver.write import RelatedObjects
from presync.lazy import cached_property
from presync.model.catalog import defined_kind
from presync.model.kinds import CRD
from presync.model.objects import GroupKind, Obj, group_of
from presync.state.base import Query
from presync.state.reader import Answer


class Handlers:
    def __init__(self, around: RelatedObjects) -> None:
        self._around = around
        self._state = around.reader.state
        self._found: dict[tuple[str, str], Handler] = {}
        self._served: dict[str, Types | None] = {}

    def of(self, obj: Obj) -> Handler:
        name = obj["apiVersion"], obj["kind"]
        if name not in self._found:
            self._found[name] = self._find(*name)
        return self._found[name]

    def exact(self, obj: Obj) -> Handler | None:
        """For a cluster that is newer than the tables, the handler that goes by its own OpenAPI."""
        api_version, kind = obj["apiVersion"], obj["kind"]
        if schema := self._served_schema(api_version, kind):
            handler = BuiltinHandler(GroupKind(group_of(api_version), kind), schema)
            self._found[api_version, kind] = handler
            return handler
        return None

    @cached_property
    def _builtin(self) -> Types:
        return builtin_types(nearest_minor(self._state.version))

    @cached_property
    def _brought(self) -> dict[GroupKind, Obj]:
        return {defined_kind(obj): obj for key, obj in self._around.rendered.items() if key.group_kind == CRD}

    def _find(self, api_version: str, name: str) -> Handler:
        kind = GroupKind(group_of(api_version), name)
        if schema := self._builtin.of_kind(api_version, name):
            return BuiltinHandler(
                kind, schema, lenient=self._state.version[:2] != (1, nearest_minor(self._state.version))
            )
        crd = Answer([self._brought[kind]]) if kind in self._brought else self._live_crd(kind)
        if not (crd.objects or crd.gap) and (schema := self._served_schema(api_version, name)):
            return BuiltinHandler(kind, schema)
        return CustomHandler.of(crd.first, api_version, self._builtin.named(OBJECT_META))

    def _live_crd(self, kind: GroupKind) -> Answer:
        resource = self._state.catalog.preferred(kind)
        if resource is None:
            return Answer([])
        return self._around.reader.read(Query(CRD, name=f"{resource.plural}.{kind.group}"))

    def _served_schema(self, api_version: str, kind: str) -> Schema | None:
        if api_version not in self._served:
            is_served = self._state.catalog.exact(api_version, kind)
            document = self._around.reader.openapi(api_version) if is_served else None
            self._served[api_version] = Types.served(document, self._builtin) if document else None
        types = self._served[api_version]
        return types.of_kind(api_version, kind) if types else None
