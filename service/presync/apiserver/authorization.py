"""What RBAC lets one user do, and the check that keeps the user from granting more than that."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from presync.apiserver.admission.plugin import AdmissionState
from presync.model import kinds
from presync.model.objects import GroupKind, Key, Obj, dig, dig_map, dig_maps, key_of, namespace_of
from presync.model.users import UserInfo
from presync.state.reader import Purpose

_RBAC = kinds.ROLE.group
_PURPOSE = Purpose(cost="the rights of the account that the engine impersonates were not checked")
_EVERYTHING = (
    {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]},
    {"verbs": ["*"], "nonResourceURLs": ["*"]},
)


class Right(NamedTuple):
    """One verb on one resource or, with a `group` of None, on one non-resource URL."""

    verb: str
    group: str | None
    resource: str
    name: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}{f'.{self.group}' if self.group else ''}"


class Authorizer:
    """The RBAC authorizer for one user, as `DefaultRuleResolver` in pkg/registry/rbac/validation."""

    def __init__(self, state: AdmissionState, user: UserInfo) -> None:
        self._state = state
        self._user = user
        self._rules: dict[str, list[Obj]] = {}

    def allows(self, right: Right, namespace: str) -> bool:
        return any(_covers(rule, right) for rule in self._rules_in(namespace))

    def escalation(self, obj: Obj, role: Obj | None) -> list[Right]:
        """The rights that a role grants, or a binding to `role`, and that the user may not hand out.

        As `ConfirmNoEscalation`, and the verbs `escalate` and `bind` that waive it.
        """
        key = key_of(obj)
        if key.group_kind in (kinds.ROLE, kinds.CLUSTER_ROLE):
            waiver = Right("escalate", _RBAC, f"{key.kind.lower()}s", key.name)
            rules = (
                _EVERYTHING if dig(obj, "aggregationRule", "clusterRoleSelectors") else dig_maps(obj, "rules")
            )
        else:
            bound = role_of(obj)
            waiver, rules = (
                Right("bind", _RBAC, f"{bound.kind.lower()}s", bound.name),
                dig_maps(role, "rules"),
            )
        if self.allows(waiver, key.namespace):
            return []
        return [right for right in dict.fromkeys(_rights_in(rules)) if not self.allows(right, key.namespace)]

    def _rules_in(self, namespace: str) -> list[Obj]:
        if namespace not in self._rules:
            kind: GroupKind = kinds.ROLE_BINDING if namespace else kinds.CLUSTER_ROLE_BINDING
            inherited = self._rules_in("") if namespace else []
            # An administrator needs no namespace's bindings to be read.
            is_admin = any(_covers(rule, Right("*", "*", "*")) for rule in inherited)
            bindings = () if is_admin else filter(self._binds, self._state.find(kind, namespace, _PURPOSE))
            roles = (self._state.get(role_of(binding), _PURPOSE) for binding in bindings)
            self._rules[namespace] = inherited + [rule for role in roles for rule in dig_maps(role, "rules")]
        return self._rules[namespace]

    def _binds(self, binding: Obj) -> bool:
        for subject in dig_maps(binding, "subjects"):
            kind, name = subject.get("kind"), str(subject.get("name"))
            if kind == "ServiceAccount":
                kind, name = (
                    "User",
                    UserInfo.service_account(subject.get("namespace") or namespace_of(binding), name).name,
                )
            if (kind, name) == ("User", self._user.name) or (kind == "Group" and name in self._user.groups):
                return True
        return False


def role_of(binding: Obj) -> Key:
    """The Role or ClusterRole that a binding names."""
    reference = dig_map(binding, "roleRef")
    kind = str(reference.get("kind"))
    return Key(
        _RBAC, kind, namespace_of(binding) if kind == kinds.ROLE.kind else "", str(reference.get("name"))
    )


def _listed(rule: Obj, field: str) -> list[str]:
    return list(map(str, listed)) if isinstance(listed := rule.get(field), list) else []


def _rights_in(rules: Iterable[Obj]) -> Iterator[Right]:
    """As `BreakdownRule`."""
    for rule in rules:
        verbs, groups, resources = (_listed(rule, field) for field in ("verbs", "apiGroups", "resources"))
        yield from (
            Right(*each) for each in product(verbs, groups, resources, _listed(rule, "resourceNames") or [""])
        )
        yield from (Right(verb, None, url) for verb, url in product(verbs, _listed(rule, "nonResourceURLs")))


def _covers(rule: Obj, right: Right) -> bool:
    """As `ruleCovers`, which for one right is also `RuleAllows`."""

    def has(field: str, *wanted: str) -> bool:
        return not {"*", *wanted}.isdisjoint(_listed(rule, field))

    if not has("verbs", right.verb):
        return False
    if right.group is None:
        return any(
            url == right.resource or (url.endswith("*") and right.resource.startswith(url.rstrip("*")))
            for url in _listed(rule, "nonResourceURLs")
        )
    _, slash, subresource = right.resource.partition("/")
    names = _listed(rule, "resourceNames")
    return (
        has("apiGroups", right.group)
        and has("resources", right.resource, *([f"*/{subresource}"] if slash else ()))
        and (not names or (bool(right.name) and right.name in names))
    )
