"""rbac.authorization.k8s.io. See pkg/apis/rbac/validation."""

from presync.apiserver.builtin import checks, fields
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write, frozen, immutable_fields
from presync.model.objects import GroupKind, Obj
from presync.model.paths import Path

_GROUP = "rbac.authorization.k8s.io"


def _validate_role(write: Write) -> Refusals:
    for rule, path in fields.items(write.new, (), "rules"):
        yield from checks.forbidden(rule, path, "nonResourceURLs", "in a Role, only in a ClusterRole")


def _validate_cluster_binding(write: Write) -> Refusals:
    if write.new["roleRef"]["kind"] == "Role":
        yield invalid(("roleRef", "kind"), "it must be ClusterRole", "Role")
    for subject, path in fields.items(write.new, (), "subjects"):
        if subject["kind"] == "ServiceAccount":
            yield from checks.required(subject, path, "namespace")


def _policy_rule(rule: Obj, path: Path) -> Refusals:
    if "nonResourceURLs" not in rule:
        yield from checks.required(rule, path, "apiGroups", "resources")
    elif present := [name for name in ("resources", "apiGroups", "resourceNames") if name in rule]:
        yield from checks.forbidden(rule, path, present[0], "together with nonResourceURLs")


def _subject(subject: Obj, path: Path) -> Refusals:
    if subject["kind"] == "ServiceAccount":
        yield from fields.syntax(subject, path, "name", checks.SUBDOMAIN)
        yield from checks.forbidden(subject, path, "apiGroup", "for a ServiceAccount")
    elif subject["kind"] in ("User", "Group"):
        yield from fields.choice(subject, path, "apiGroup", (_GROUP,))


RULES = {
    GroupKind(_GROUP, "Role"): KindRules(validate=_validate_role),
    GroupKind(_GROUP, "RoleBinding"): immutable_fields("roleRef"),
    GroupKind(_GROUP, "ClusterRoleBinding"): KindRules(
        validate=_validate_cluster_binding, transition=frozen("roleRef")
    ),
}

CHECKS: dict[str, checks.Check] = {"rbac.v1.PolicyRule": _policy_rule, "rbac.v1.Subject": _subject}
REQUIRED = {
    "rbac.v1.AggregationRule": ("clusterRoleSelectors",),
    "rbac.v1.PolicyRule": ("verbs",),
    "rbac.v1.RoleRef": ("name",),
    "rbac.v1.Subject": ("name",),
}
CHOICES = {
    "rbac.v1.RoleRef": {"kind": ("Role", "ClusterRole"), "apiGroup": (_GROUP,)},
    "rbac.v1.Subject": {"kind": ("ServiceAccount", "User", "Group")},
}
SYNTAX = {"rbac.v1.RoleRef": {"name": fields.REFERENCE}}
