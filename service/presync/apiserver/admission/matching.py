"""Which requests a webhook's or a policy's rules and selectors match."""

from typing import NamedTuple

from presync.apiserver.admission.plugin import AdmissionState, Attributes
from presync.apiserver.prerequisites import namespace_key
from presync.model.catalog import Resource
from presync.model.kinds import NAMESPACE
from presync.model.objects import Obj, dig_maps, labels_of
from presync.model.paths import overlaps
from presync.model.selectors import Selector

_NAME_LABEL = "kubernetes.io/metadata.name"


class Match(NamedTuple):
    """That a request matches, or may."""

    #: The version in which the object is judged, which under `Equivalent` need not be the request's.
    resource: Resource
    #: What presync would have to know to be sure, as a noun.
    doubt: str = ""


class Criteria:
    """A webhook's rules and selectors, or a `MatchResources`. See `matching.Matcher` in k8s.io/apiserver."""

    def __init__(self, fields: Obj, state: AdmissionState) -> None:
        self._state = state
        self._rules = dig_maps(fields, "resourceRules") or dig_maps(fields, "rules")
        self._exclusions = dig_maps(fields, "excludeResourceRules")
        self._is_exact = fields.get("matchPolicy") == "Exact"
        self._namespaces = _selector(fields, "namespaceSelector")
        self._objects = _selector(fields, "objectSelector")
        self._covering: dict[tuple[Resource, str, bool], list[tuple[Obj, Resource]]] = {}

    def match(self, request: Attributes) -> Match | None:
        """With no rules, every resource matches, as for a binding."""
        resource = self._covered(request, excluding=False) if self._rules else request.resource
        if resource is None or (self._exclusions and self._covered(request, excluding=True)):
            return None
        if (own := self._selects_object(request)) is False:
            return None
        if (around := self._selects_namespace(request)) is False:
            return None
        if own is None:
            return Match(resource, "a label whose value presync cannot know")
        return Match(resource, "" if around else f"the labels of the namespace {request.key.namespace}")

    def _covered(self, request: Attributes, *, excluding: bool) -> Resource | None:
        if (asked := (request.resource, request.operation, excluding)) not in self._covering:
            rules = self._exclusions if excluding else self._rules
            pairs = [(rule, request.resource) for rule in rules]
            if not self._is_exact:
                others = equivalents(request.resource, self._state)
                pairs += ((rule, other) for rule in rules for other in others)
            self._covering[asked] = [pair for pair in pairs if _covers(*pair, request.operation)]
        for rule, resource in self._covering[asked]:
            if request.key.name in (rule.get("resourceNames") or [request.key.name]):
                return resource
        return None

    def _selects_object(self, request: Attributes) -> bool | None:
        if self._objects is None or (request.old and self._objects.matches(labels_of(request.old))):
            return True
        return _selects_new(self._objects, request)

    def _selects_namespace(self, request: Attributes) -> bool | None:
        if self._namespaces is None:
            return True
        if request.key.group_kind == NAMESPACE and request.object:
            return _selects_new(self._namespaces, request)
        name = request.key.namespace
        if request.key.group_kind == NAMESPACE:
            namespace = request.old
        elif name:
            namespace = self._state.get(namespace_key(name))
        else:
            return True
        if namespace:
            return self._namespaces.matches(labels_of(namespace) | {_NAME_LABEL: name or request.key.name})
        if any(each.key == _NAME_LABEL for each in self._namespaces.unmet({_NAME_LABEL: name})):
            return False
        return all(each.key == _NAME_LABEL for each in self._namespaces.requirements) or None


def equivalents(resource: Resource, state: AdmissionState) -> list[Resource]:
    """The other versions in which the cluster serves a resource."""
    same_kind = (each for each in state.catalog if each.kind == resource.kind and each != resource)
    return [each for each in same_kind if each.group_kind == resource.group_kind]


def _selector(fields: Obj, name: str) -> Selector | None:
    """None for one that selects everything."""
    selector = Selector.parse(fields.get(name))
    return selector if selector and selector.requirements else None


def _selects_new(selector: Selector, request: Attributes) -> bool | None:
    """None where it depends on a stand-in."""
    if request.object is None:
        return False
    unknown = {
        each
        for each in selector.requirements
        if any(overlaps(path, ("metadata", "labels", each.key)) for path in request.unknown)
    }
    return not set(selector.unmet(labels_of(request.object))) - unknown and (None if unknown else True)


def _covers(rule: Obj, resource: Resource, operation: str) -> bool:
    """As `rules.Matcher.Matches` in k8s.io/apiserver, for a request with no subresource."""

    def names(field: str, *wanted: str) -> bool:
        listed = rule.get(field)
        return isinstance(listed, list) and any(name in listed for name in ("*", *wanted))

    return (
        names("apiGroups", resource.group_kind.group)
        and names("apiVersions", resource.api_version.rpartition("/")[2])
        and names("resources", resource.plural, f"{resource.plural}/*", "*/*")
        and names("operations", operation)
        and rule.get("scope") != ("Cluster" if resource.namespaced else "Namespaced")
    )
