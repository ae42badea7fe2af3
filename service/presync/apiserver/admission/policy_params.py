"""The parameter objects of a policy's binding. See `CollectParams` in k8s.io/apiserver."""

from presync.apiserver.admission.plugin import AdmissionState
from presync.apiserver.cel.values import FailedError, UnsupportedCelError
from presync.model.catalog import Resource
from presync.model.objects import GroupKind, Key, Obj, dig_map, group_of, labels_of, name_of
from presync.model.selectors import Selector


def param_resource(policy: Obj, state: AdmissionState) -> Resource | None:
    """None for a policy without parameters. Raises `FailedError` where the server cannot set it up."""
    if not (named := dig_map(policy, "spec", "paramKind")):
        return None
    api_version, kind = str(named.get("apiVersion")), str(named.get("kind"))
    if resource := state.catalog.exact(api_version, kind):
        return resource
    if _sees_all(GroupKind(group_of(api_version), kind), "", policy, state):
        raise FailedError(f"the cluster does not serve its paramKind, {kind} in {api_version}")
    raise UnsupportedCelError(f"parameters of the kind {kind}")


def params_of(
    binding: Obj, resource: Resource | None, namespace: str, state: AdmissionState
) -> list[Obj | None]:
    """The policy is evaluated once for each. Raises `FailedError` where the server cannot use the binding."""
    reference = dig_map(binding, "spec", "paramRef")
    if not (resource and reference):
        return [None]
    place = str(reference.get("namespace") or (namespace if resource.namespaced else ""))
    if place and not resource.namespaced:
        raise FailedError(f"its paramRef names a namespace, and a {resource.kind} has none")
    if resource.namespaced and not place:
        raise FailedError("its paramRef names no namespace, and the object has none to lend it")
    where = f" in {place}" if place else ""
    if name := reference.get("name"):
        key, wanted = Key(*resource.group_kind, place, str(name)), f"the {resource.kind} {name}{where}"
        found = [obj] if (obj := state.get(key)) else []
        is_certain = bool(found) or state.lacks(key)
    else:
        selector = Selector.parse(reference.get("selector"))
        wanted = f"a {resource.kind}{where} that its paramRef selects"
        listed = state.find(resource.group_kind, place)
        found = [obj for obj in listed if selector and selector.matches(labels_of(obj))]
        is_certain = bool(found) or _sees_all(resource.group_kind, place, binding, state, listed)
    if not is_certain:
        raise UnsupportedCelError(wanted)
    if not found and reference.get("parameterNotFoundAction") == "Deny":
        raise FailedError(f"it needs {wanted}, and there is none")
    return [*found]


def _sees_all(
    kind: GroupKind, namespace: str, asker: Obj, state: AdmissionState, listed: list[Obj] | None = None
) -> bool:
    """Whether presync sees every object of a kind, as it does if it can tell that one is absent."""
    return state.lacks(Key(*kind, namespace, f"{name_of(asker)}.absent" if listed else ""))
