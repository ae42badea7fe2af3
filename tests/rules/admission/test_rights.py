"""The rights of an impersonated account, beside the real authorizer and its escalation check."""

import pytest

from presync.config.clusters import ClusterSettings
from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.model.apply import Method
from presync.model.users import UserInfo
from presync.pipeline import Request, check
from presync.render.sources import TextSource
from presync.state.live import Cluster
from tests.support.checks import as_text
from tests.support.objects import config_map, deployment, manifest, with_meta
from tests.support.programs import eventually

RBAC = "rbac.authorization.k8s.io"
WRITE = ["get", "create", "patch"]


def rule(resources, verbs, group="", **more):
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs, **more}


def role(name, *rules):
    return manifest(f"{RBAC}/v1", "Role", name, rules=list(rules))


def binding(name, to, kind="Role", subject=None):
    subjects = [subject or {"kind": "ServiceAccount", "name": "tenant"}]
    return manifest(
        f"{RBAC}/v1",
        "RoleBinding",
        name,
        roleRef={"apiGroup": RBAC, "kind": kind, "name": to},
        subjects=subjects,
    )


MAPS, ROLES = rule("configmaps", WRITE), rule("roles rolebindings", WRITE, RBAC)
SLOW = config_map(data={"mode": "slow"})
#: The account's rules, what is live, and what it applies.
CASES = {
    "it may": ([MAPS], [], [config_map()]),
    "another kind": ([MAPS], [], [config_map(), deployment()]),
    "any kind": ([rule("*", ["*"], "*")], [], [config_map(), deployment()]),
    "no create": ([rule("configmaps", ["get", "patch"])], [], [config_map()]),
    "no patch": ([rule("configmaps", ["get", "create"])], [config_map()], [SLOW]),
    "no patch, and no change": ([rule("configmaps", ["get"])], [config_map()], [config_map()]),
    "by name": ([rule("configmaps", WRITE, resourceNames=["settings"])], [config_map()], [SLOW]),
    "a create by name": ([rule("configmaps", WRITE, resourceNames=["settings"])], [], [config_map()]),
    "another name": ([rule("configmaps", WRITE, resourceNames=["other"])], [config_map()], [SLOW]),
    "another namespace": ([MAPS], [], [with_meta(config_map(), namespace="kube-public")]),
    "cluster scope": (
        [rule("*", ["*"], "*")],
        [],
        [manifest("node.k8s.io/v1", "RuntimeClass", "a", handler="a")],
    ),
    "a role within its rights": (
        [MAPS, ROLES],
        [],
        [role("new", rule("configmaps", ["get"])), binding("new", "new")],
    ),
    "a role beyond them": ([MAPS, ROLES], [], [role("new", rule("secrets", ["get"]))]),
    "a role with a wildcard": ([MAPS, ROLES], [], [role("new", rule("configmaps", ["*"]))]),
    "a subresource": ([ROLES, rule("*/log", ["get"])], [], [role("new", rule("pods/log", ["get"]))]),
    "escalate": ([ROLES, rule("roles", ["escalate"], RBAC)], [], [role("new", rule("secrets", ["get"]))]),
    "a binding beyond them": ([ROLES], [], [binding("new", "cluster-admin", "ClusterRole")]),
    "bind": (
        [ROLES, rule("clusterroles", ["bind"], RBAC)],
        [],
        [binding("new", "cluster-admin", "ClusterRole")],
    ),
    "a role that gives itself more": ([ROLES], [], [role("more", MAPS), binding("more", "more")]),
}


def verdict_as(plane, namespace, desired, method, kubeconfig=None):
    applier, config = KubectlApplier(method), Config()
    applier.user, applier.impersonates = UserInfo.service_account(namespace, "tenant"), True
    settings = ClusterSettings(name="test", kubeconfig=kubeconfig or plane.reader_kubeconfig)
    request = Request("shop", namespace, TextSource(as_text(desired)), applier)
    return check(request, Cluster(settings, config.state).read(), config)


@pytest.mark.parametrize("method", [Method.CLIENT, Method.SERVER])
@pytest.mark.parametrize("case", CASES)
def test_it_blocks_what_the_server_forbids(plane, namespace, case, method):
    rules, live, desired = CASES[case]
    group = (
        {"kind": "Group", "name": f"system:serviceaccounts:{namespace}"} if method is Method.SERVER else None
    )
    flags = ["-n", namespace, "--validate=false", *["--server-side"] * (method is Method.SERVER)]
    plane.apply(
        [*live, role("tenant", *rules, rule("events", ["list"])), binding("tenant", "tenant", subject=group)],
        *flags,
    )
    tenant = f"--as=system:serviceaccount:{namespace}:tenant"
    eventually(
        lambda: plane.kubectl("get", "events", "-n", namespace, tenant, check=False).returncode == 0,
        "the role",
    )

    verdict = verdict_as(plane, namespace, desired, method)

    done = plane.apply(desired, *flags[2:], *flags[:2] * (case != "another namespace"), tenant, check=False)
    assert done.returncode == 0 or "orbidden" in done.stderr, done.stderr
    blocks = {finding.rule for finding in verdict.findings if finding.severity == "block"}
    assert (blocks, verdict.error) == ({"admission-denied"} if done.returncode else set(), None), done.stderr


def test_bindings_that_cannot_be_read_warn_and_never_block(plane, namespace):
    account = plane.account(namespace, [rule("*", ["get", "list"], group) for group in ("", "apps", "batch")])

    verdict = verdict_as(plane, namespace, [config_map()], Method.SERVER, account)

    assert (verdict.decision, verdict.findings) == ("warn", ())
    assert any("rolebindings" in entry.reason for entry in verdict.unchecked)
