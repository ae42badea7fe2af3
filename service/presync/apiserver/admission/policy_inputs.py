"""The variables of a policy's or a webhook's expressions. See admission/plugin/cel in k8s.io/apiserver."""

from functools import partial
from typing import Any

from presync.apiserver.admission.plugin import AdmissionState, Attributes
from presync.apiserver.admission.policy_objects import as_admitted, as_stored
from presync.apiserver.admission.policy_versions import converted
from presync.apiserver.cel import interpreter
from presync.apiserver.cel.values import FailedError, LazyMap, Unknown, UnsupportedCelError, type_of
from presync.apiserver.prerequisites import namespace_key
from presync.model.catalog import Resource
from presync.model.kinds import NAMESPACE
from presync.model.objects import Obj, dig, dig_map, dig_maps

_USER = Unknown("the user who sends the request")
_RIGHTS = Unknown("the rights of the user who sends the request")
_NOT_OF_A_NAMESPACE = ("managedFields", "ownerReferences")


class Inputs:
    """One request's variables, worked out once for each version in which it is judged."""

    def __init__(self, request: Attributes, state: AdmissionState) -> None:
        self._request, self._state = request, state
        self._scopes: dict[Resource, Obj] = {}

    def scope(self, resource: Resource) -> Obj:
        """What match conditions see, but for `params`. For them `namespaceObject` is null."""
        if resource not in self._scopes:
            request, version = self._request, self._state.version
            new = request.object and as_admitted(request.object, request.old, request.unknown, version)
            old = request.old and as_stored(request.old, version)
            self._scopes[resource] = {
                "object": converted(new, resource, self._state),
                "oldObject": converted(old, resource, self._state),
                "request": self._admission_request(resource, dig(new or old, "metadata", "name")),
                "namespaceObject": None,
                "authorizer": _RIGHTS,
                interpreter.VERSION: version,
            }
        return self._scopes[resource]

    def namespace_object(self) -> Obj | Unknown | None:
        """As `CreateNamespaceObject`."""
        if not (name := self._request.key.namespace):
            return None
        if not (namespace := self._state.get(namespace_key(name))):
            return Unknown(f"the namespace {name}")
        stored = as_stored(namespace, self._state.version)
        metadata = {key: value for key, value in stored["metadata"].items() if key not in _NOT_OF_A_NAMESPACE}
        metadata["labels"] = dig_map(metadata, "labels") | {"kubernetes.io/metadata.name": name}
        return {"metadata": metadata, "spec": stored["spec"], "status": stored["status"]}

    def _admission_request(self, matched: Resource, name: Any) -> Obj:
        """As `CreateAdmissionRequest`."""
        request = self._request
        unsure = Unknown(_USER.what, present=False)
        user: Obj = {"username": _USER, "groups": _USER, "uid": unsure, "extra": unsure}
        if request.user:
            user |= {"username": request.user.name, "groups": list(request.user.groups)}
        fields = {
            "kind": _group_version(matched) | {"kind": matched.kind},
            "resource": _group_version(matched) | {"resource": matched.plural},
            "requestKind": _group_version(request.resource) | {"kind": request.resource.kind},
            "requestResource": _group_version(request.resource) | {"resource": request.resource.plural},
            "name": name or Unknown("the object's name"),
            "operation": request.operation,
            "userInfo": user,
            "dryRun": False,
            "options": Unknown("the options of the request"),
        }
        if request.key.group_kind == NAMESPACE:
            # It is the name in the URL, which a POST does not have and an apply does.
            either = Unknown("the verb of the request", present=False)
            return fields | {"namespace": either if request.operation == "CREATE" else request.key.name}
        return fields | {"namespace": request.key.namespace} if request.key.namespace else fields


def _group_version(resource: Resource) -> Obj:
    group, _, version = resource.api_version.rpartition("/")
    return {"group": group, "version": version}


def with_variables(scope: Obj, policy_spec: Obj) -> Obj:
    """`scope` with a policy's `variables`, each evaluated when it is first read."""
    results: dict[str, Any] = {}

    def value(name: str, source: str) -> Any:
        if name not in results:
            try:
                results[name] = interpreter.evaluate(source, extended)
            except (FailedError, UnsupportedCelError) as error:
                results[name] = error
        if isinstance(results[name], Exception):
            raise results[name]
        return results[name]

    sources = {
        str(each.get("name")): str(each.get("expression")) for each in dig_maps(policy_spec, "variables")
    }
    extended = scope | {"variables": LazyMap({name: partial(value, name, sources[name]) for name in sources})}
    return extended


def conditions_hold(owner: Obj, scope: Obj) -> bool:
    """Whether a policy's or a webhook's `matchConditions` all hold, as `matchconditions.Matcher.Match`."""
    sources = (str(each.get("expression")) for each in dig_maps(owner, "matchConditions"))
    return interpreter.decided(False, (partial(interpreter.evaluate, source, scope) for source in sources))


def holds(source: str, scope: Obj) -> bool:
    result = interpreter.evaluate(source, scope)
    if type_of(result) != "bool":
        raise UnsupportedCelError
    return bool(result)
