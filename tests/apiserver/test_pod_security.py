"""The Pod Security Standards, beside the real plugin, on seeded Pods at each level and version."""

import random

import pytest

from presync.apiserver.admission.pod_security.standards import violations
from presync.model.paths import replaced
from presync.state.client import ApiError
from tests.support.checks import found, online
from tests.support.objects import manifest, pod
from tests.support.plane import control_plane

PREFIX = "pod-security.kubernetes.io"
OWN, MAIN = ("spec", "securityContext"), ("spec", "containers", 0)
CONTEXT = (*MAIN, "securityContext")
STRICT = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
RESTRICTED = replaced(
    replaced(pod("one", {}), CONTEXT, STRICT),
    OWN,
    {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
)
EITHER = {
    "runAsNonRoot": [None, False, True],
    "runAsUser": [0, 1000],
    "seccompProfile": [None, {"type": "Unconfined"}, {"type": "RuntimeDefault"}],
    "appArmorProfile": [{"type": "Unconfined"}, {"type": "RuntimeDefault"}],
    "seLinuxOptions": [{"type": "container_engine_t"}, {"type": "spc_t"}, {"user": "u"}, {"level": "s0"}],
}
SYSCTLS = ("kernel.msgmax", "net.ipv4.tcp_rmem", "net.ipv4.tcp_fin_timeout", "net.ipv4.tcp_notsent_lowat")
EDITS = [
    *(((*place, name), value) for place in (OWN, CONTEXT) for name in EITHER for value in EITHER[name]),
    *((("spec", name), True) for name in ("hostNetwork", "hostPID", "hostIPC")),
    *[(("spec", "hostUsers"), False)] * 5,
    *(((*OWN, "sysctls"), [{"name": name, "value": "1"}]) for name in SYSCTLS),
    *(
        (("spec", "volumes"), [{"name": "v", **source}])
        for source in ({"hostPath": {"path": "/"}}, {"nfs": {"server": "s", "path": "/"}}, {"emptyDir": {}})
    ),
    *(((*CONTEXT, "capabilities", "add"), [name]) for name in ("NET_BIND_SERVICE", "CHOWN", "NET_ADMIN")),
    ((*CONTEXT, "capabilities"), None),
    ((*CONTEXT, "allowPrivilegeEscalation"), None),
    ((*CONTEXT, "procMount"), "Unmasked"),
    (CONTEXT, {"privileged": True}),
    ((*MAIN, "ports"), [{"containerPort": 80, "hostPort": 80}]),
    ((*MAIN, "livenessProbe"), {"tcpSocket": {"port": 80, "host": "db"}}),
    (("spec", "initContainers"), [{"name": "init", "image": "a"}]),
    (
        ("spec",),
        {
            "os": {"name": "windows"},
            "securityContext": {"runAsNonRoot": True},
            "containers": [{"name": "main", "image": "a"}],
        },
    ),
    (("metadata", "annotations"), {"container.apparmor.security.beta.kubernetes.io/main": "unconfined"}),
    (("metadata", "annotations"), {"seccomp.security.alpha.kubernetes.io/pod": "unconfined"}),
]


def compare(plane, rounds):
    chance, served, wrong, answers = random.Random(1), int(plane.version.split(".")[1]), [], set()
    for level in ("baseline", "restricted"):
        for minor in (7, 18, 21, 22, 24, 28, 31, 33, None):
            name = f"{level}-{minor}".lower()
            labels = {
                f"{PREFIX}/enforce": level,
                f"{PREFIX}/enforce-version": f"v1.{minor}" if minor else "latest",
            }
            plane.client.request(
                "POST", "/api/v1/namespaces", body={"metadata": {"name": name, "labels": labels}}
            )
            for _ in range(rounds):
                sent = RESTRICTED
                for path, value in chance.sample(EDITS, chance.choice((1, 1, 2, 3))):
                    sent = replaced(sent, path, value)
                try:
                    plane.client.request(
                        "POST", f"/api/v1/namespaces/{name}/pods", query={"dryRun": "All"}, body=sent
                    )
                    said = ""
                except ApiError as error:
                    said = error.body["message"]
                if not said or "violates PodSecurity" in said:
                    answers.add(bool(said))
                    if bool(said) != bool(ours := violations(sent, level, minor or served)):
                        wrong.append((name, sent, said, ours))
    assert wrong[:3] == []
    assert answers == {True, False}


def test_each_level_and_version_gets_the_servers_answer(plane):
    compare(plane, 40)


@pytest.mark.engines
@pytest.mark.parametrize("version", ["1.35", "1.37"])
def test_newer_servers(version):
    with control_plane(version, controllers=False) as plane:
        compare(plane, 80)


@pytest.mark.parametrize(
    ("label", "value"),
    [
        ("enforce", "Restricted"),
        ("warn", ""),
        ("audit-version", "1.30"),
        ("enforce-version", "v1.30"),
        ("enforce", "baseline"),
    ],
)
def test_a_namespaces_own_labels(plane, label, value):
    desired = [manifest("v1", "Namespace", "labelled", metadata={"labels": {f"{PREFIX}/{label}": value}})]

    verdict = online(plane, desired, "default")

    refused = plane.apply(desired, "--dry-run=server", check=False).returncode != 0
    assert found(verdict, "block") == [("admission-denied", "labelled")] * refused
