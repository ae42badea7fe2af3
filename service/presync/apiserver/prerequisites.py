"""What must be there before the API server looks at an object: its API and its namespace."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from presync.apiserver.tables import builtin_catalog
from presync.model.apply import Cause, Refusal
from presync.model.catalog import Catalog
from presync.model.findings import Unchecked
from presync.model.kinds import JOB, NAMESPACE, POD
from presync.model.objects import Key, Obj, Ref, dig, dig_maps, group_kind_of, group_of, namespace_of, ref_of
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
        self._makers: dict[str, Key | None] = {}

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
        alike = (each.kind for each in self._catalog if each.api_version == api_version)
        if spelt := next((each for each in alike if each.lower() == kind.lower()), None):
            return Refusal(Cause.INVALID, ("kind",), f"the kind is {spelt}, not {kind}", status=_NOT_FOUND)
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
            detail = f"the namespace {name} is being deleted{_held_by(live)}"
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
        if maker := self._maker_of(name):
            reason = f"it does not exist, so the sync fails unless {maker.kind} {maker.name} creates it first"
            return Unchecked(Ref("v1", "Namespace", "", name), reason, warns=True)
        detail = f"the namespace {name} does not exist, and this sync does not create it"
        return Refusal(Cause.INVALID, ("metadata", "namespace"), detail, status=_NOT_FOUND)

    def _maker_of(self, name: str) -> Key | None:
        """An object of the sync that may make this namespace, such as an OpenShift Project."""
        if name not in self._makers:
            outside = ((key, obj) for key, obj in self._rendered.items() if key.namespace != name)
            self._makers[name] = next((key for key, obj in outside if self._may_make(key, obj, name)), None)
        return self._makers[name]

    def _may_make(self, key: Key, obj: Obj, name: str) -> bool:
        """A custom resource that names it, or a Job or Pod whose command does."""
        if key.group_kind in (JOB, POD):
            spec = dig(obj, "spec", "template", "spec") or obj.get("spec")
            containers = (*dig_maps(spec, "initContainers"), *dig_maps(spec, "containers"))
            command = " ".join(_strings([[each.get("command"), each.get("args")] for each in containers]))
            return name in re.split(r"[^\w.-]+", command)
        return not self._is_builtin(key.group) and name in (key.name, *_strings(obj.get("spec")))

    def _is_builtin(self, group: str) -> bool:
        builtin = builtin_catalog(self._reader.state.version)
        return group == "extensions" or any(resource.group_kind.group == group for resource in builtin)


def _held_by(namespace: Obj | None) -> str:
    """What the namespace controller says that it is waiting for."""
    conditions = dig_maps(namespace, "status", "conditions")
    waits = [str(each.get("message")) for each in conditions if each.get("status") == "True"]
    return f" ({'. '.join(waits)})" if waits else ""


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
