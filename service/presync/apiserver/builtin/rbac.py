"""rbac.authorization.k8s.io. See pkg/apis/rbac/validation."""

from presync.apiserver.builtin import checks
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import KindRules, Write, frozen, immutable_fields
from presync.model.objects import GroupKind, Obj
from presync.model.paths import Path

_GROUP = "rbac.authorization.k8s.io"


def _validate_cluster_binding(write: Write) -> Refusals:
    if write.new["roleRef"]["kind"] == "Role":
        yield invalid(("roleRef", "kind"), "it must be ClusterRole", "Role")
    for index, subject in enumerate(write.new.get("subjects", ())):
        if subject["kind"] == "ServiceAccount":
            yield from checks.required(subject, ("subjects", index), "namespace")


def _policy_rule(rule: Obj, path: Path) -> Refusals:
    if "nonResourceURLs" in rule:
        yield from checks.forbidden(rule, path, "resources", "together with nonResourceURLs")
    else:
        yield from checks.required(rule, path, "apiGroups", "resources")


RULES = {
    GroupKind(_GROUP, "RoleBinding"): immutable_fields("roleRef"),
    GroupKind(_GROUP, "ClusterRoleBinding"): KindRules(
        validate=_validate_cluster_binding, transition=frozen("roleRef")
    ),
}

CHECKS: dict[str, checks.Check] = {"rbac.v1.PolicyRule": _policy_rule}
