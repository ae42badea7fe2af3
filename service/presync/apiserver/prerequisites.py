"""What must be there before the API server looks at an object: its API and its namespace."""

from collections.abc import Mapping

from presync.apiserver.tables import builtin_catalog
from presync.model.apply import Cause, Refusal
from presync.model.catalog import Catalog
from presync.model.findings import Unchecked
from presync.model.kinds import NAMESPACE
from presync.model.objects import Key, Obj, Ref, dig, group_kind_of, group_of, namespace_of, ref_of
from presync.state.base import Query
from presync.state.reader import Reader

_NOT_FOUND = 404
_FORBIDDEN = 403


def namespace_key(name: str) -> Key:
    return Key(*NAMESPACE, "", name)


class Prerequisites:
    """Checks that an object's API is served, and its namespace as the NamespaceLifecycle plugin does."""

    def __init__(
        self,
        reader: Reader,
        catalog: Catalog,
        rendered: Mapping[Key, Obj],
        destination: str,
        creates_destination: bool | None,
    ) -> None:
        self._reader = reader
        self._catalog = catalog
        self._rendered = rendered
        self._destination = destination
        self._creates_destination = creates_destination

    def api(self, obj: Obj) -> Refusal | Unchecked | None:
        api_version, kind = obj["apiVersion"], obj["kind"]
        if self._catalog.exact(api_version, kind):
            return None
        if api_version in self._catalog.unsure:
            return Unchecked(
                ref_of(obj), f"the server of {api_version} does not answer discovery", warns=True
            )
        served = self._catalog.preferred(group_kind_of(obj))
        if not (self._reader.state.complete or served or self._is_builtin(group_of(api_version))):
            reason = "presync sees no CRD for this kind, so its objects' own rules were not checked"
            return Unchecked(Ref(api_version, kind), reason)
        instead = f"; it serves {served.api_version}" if served else ", and this sync brings no CRD for it"
        detail = f"the cluster does not serve {kind} in {api_version}{instead}"
        return Refusal(Cause.INVALID, ("apiVersion",), detail, status=_NOT_FOUND)

    def namespace(self, obj: Obj) -> Refusal | Unchecked | None:
        """Asked only about an object that is to be created."""
        name = namespace_of(obj)
        if not name:
            return None
        live = self._reader.get(namespace_key(name))
        if dig(live, "metadata", "deletionTimestamp"):
            detail = f"the namespace {name} is being deleted"
            return Refusal(Cause.INVALID, ("metadata", "namespace"), detail, status=_FORBIDDEN)
        if namespace_key(name) in self._rendered or not self._reader.lacks(Query(NAMESPACE, name=name)):
            return None
        if name == self._destination and self._creates_destination:
            return None
        if name == self._destination and self._creates_destination is None:
            reason = (
                "it does not exist, so the sync fails unless the engine creates it (see --create-namespace)"
            )
            return Unchecked(Ref("v1", "Namespace", "", name), reason, warns=True)
        detail = f"the namespace {name} does not exist, and this sync does not create it"
        return Refusal(Cause.INVALID, ("metadata", "namespace"), detail, status=_NOT_FOUND)

    def _is_builtin(self, group: str) -> bool:
        builtin = builtin_catalog(self._reader.state.version)
        return group == "extensions" or any(resource.group_kind.group == group for resource in builtin)
