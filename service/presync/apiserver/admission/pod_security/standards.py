"""The baseline and restricted Pod Security Standards of each version, as `policy.DefaultChecks`."""

from collections.abc import Iterator
from typing import NamedTuple

from presync.model.objects import Obj, annotations_of, dig, dig_map, dig_maps
from presync.model.paths import Path

_CONFINED = ("RuntimeDefault", "Localhost")
_CAPABILITIES = frozenset(
    """AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID
    SYS_CHROOT""".split()  # noqa: SIM905
)
_RESTRICTED_VOLUMES = frozenset(
    "configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret".split()  # noqa: SIM905
)
#: Each with the first minor version of the standard that allows it.
_SELINUX_TYPES = {"container_t": 0, "container_init_t": 0, "container_kvm_t": 0, "container_engine_t": 31}
_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    "net.ipv4.tcp_fin_timeout": 29,
    "net.ipv4.tcp_keepalive_intvl": 29,
    "net.ipv4.tcp_keepalive_probes": 29,
    "net.ipv4.tcp_keepalive_time": 29,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
    "net.ipv4.tcp_notsent_lowat": 37,
    "net.ipv4.tcp_slow_start_after_idle": 37,
}
_HANDLERS = (
    ("livenessProbe",),
    ("readinessProbe",),
    ("startupProbe",),
    ("lifecycle", "postStart"),
    ("lifecycle", "preStop"),
)
_APPARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
_POD_CONTEXT = ("spec", "securityContext")


class Violation(NamedTuple):
    """One field of a Pod that a standard does not allow."""

    path: Path
    #: A clause such as `container web is privileged`.
    detail: str


class _Subject(NamedTuple):
    """A container, or the Pod itself, as the holder of a security context."""

    title: str
    path: Path
    spec: Obj

    @property
    def context(self) -> Obj:
        return dig_map(self.spec, "securityContext")

    def violation(self, detail: str, *field: str) -> Violation:
        return Violation((*self.path, "securityContext", *field), f"{self.title} {detail}")


def violations(pod: Obj, level: str, minor: int) -> list[Violation]:
    """What keeps `pod` from meeting `level` of the standard of Kubernetes 1.`minor`."""
    if level == "privileged":
        return []
    checks = _Checks(pod, minor, restricted=level == "restricted")
    return [
        *checks.host(),
        *checks.volumes(),
        *checks.contexts(),
        *checks.capabilities(),
        *checks.seccomp(),
        *checks.users(),
    ]


class _Checks:
    def __init__(self, pod: Obj, minor: int, *, restricted: bool) -> None:
        self._spec = dig_map(pod, "spec")
        self._annotations = annotations_of(pod)
        self._minor = minor
        self._restricted = restricted
        self._pod = _Subject("the Pod", ("spec",), self._spec)
        self._containers = [
            _Subject(f"container {each.get('name')}", ("spec", field, index), each)
            for field in ("initContainers", "containers", "ephemeralContainers")
            for index, each in enumerate(dig_maps(self._spec, field))
        ]
        #: Windows has no capabilities, seccomp or privilege escalation to restrict.
        self._is_windows = minor >= 25 and dig(self._spec, "os", "name") == "windows"
        self._has_user_namespace = minor >= 35 and self._spec.get("hostUsers") is False

    def host(self) -> Iterator[Violation]:
        for name in ("hostNetwork", "hostPID", "hostIPC"):
            if self._spec.get(name):
                yield Violation(("spec", name), f"the Pod sets {name}")
        for each in self._containers:
            for index, port in enumerate(dig_maps(each.spec, "ports")):
                if port.get("hostPort"):
                    path = (*each.path, "ports", index, "hostPort")
                    yield Violation(path, f"{each.title} uses the host port {port['hostPort']}")
            for handler in _HANDLERS if self._minor >= 34 else ():
                for action in ("httpGet", "tcpSocket"):
                    if dig(each.spec, *handler, action, "host"):
                        path = (*each.path, *handler, action, "host")
                        yield Violation(path, f"the {handler[-1]} of {each.title} names a host")

    def volumes(self) -> Iterator[Violation]:
        for index, volume in enumerate(dig_maps(self._spec, "volumes")):
            sources = sorted(volume.keys() - {"name"})
            is_unlisted = self._restricted and sources and _RESTRICTED_VOLUMES.isdisjoint(sources)
            if is_unlisted or "hostPath" in sources:
                yield Violation(
                    ("spec", "volumes", index), f"volume {volume.get('name')} is of type {sources[0]}"
                )

    def contexts(self) -> Iterator[Violation]:
        for each in self._containers:
            if each.context.get("privileged"):
                yield each.violation("is privileged", "privileged")
            is_masked = each.context.get("procMount", "Default") == "Default"
            if not is_masked and (self._restricted or not self._has_user_namespace):
                yield each.violation("unmasks /proc", "procMount")
            must_not_escalate = self._restricted and self._minor >= 8 and not self._is_windows
            if must_not_escalate and each.context.get("allowPrivilegeEscalation") is not False:
                yield each.violation(
                    "does not set allowPrivilegeEscalation to false", "allowPrivilegeEscalation"
                )
        for each in (self._pod, *self._containers):
            yield from self._profiles(each)
        for index, sysctl in enumerate(dig_maps(self._pod.context, "sysctls")):
            if _SYSCTLS.get(str(sysctl.get("name")), self._minor + 1) > self._minor:
                yield Violation(
                    (*_POD_CONTEXT, "sysctls", index), f"the Pod sets the sysctl {sysctl.get('name')}"
                )
        for key, profile in self._annotations.items():
            is_confined = profile in ("", "runtime/default") or str(profile).startswith("localhost/")
            if key.startswith(_APPARMOR_ANNOTATION) and not is_confined:
                yield Violation(
                    ("metadata", "annotations", key), f"the Pod asks for the AppArmor profile {profile}"
                )

    def _profiles(self, each: _Subject) -> Iterator[Violation]:
        if dig(each.context, "windowsOptions", "hostProcess"):
            yield each.violation("is a Windows host process", "windowsOptions", "hostProcess")
        if (apparmor := each.context.get("appArmorProfile")) and dig(apparmor, "type") not in _CONFINED:
            yield each.violation("is not confined by AppArmor", "appArmorProfile", "type")
        selinux = dig_map(each.context, "seLinuxOptions")
        for name in ("user", "role"):
            if selinux.get(name):
                yield each.violation(f"sets an SELinux {name}", "seLinuxOptions", name)
        if (kind := selinux.get("type")) and _SELINUX_TYPES.get(str(kind), self._minor + 1) > self._minor:
            yield each.violation(f"has the SELinux type {kind}", "seLinuxOptions", "type")

    def capabilities(self) -> Iterator[Violation]:
        is_strict = self._restricted and self._minor >= 22
        for each in () if is_strict and self._is_windows else self._containers:
            added, dropped = (dig(each.context, "capabilities", name) or () for name in ("add", "drop"))
            if extra := sorted(set(map(str, added)) - ({"NET_BIND_SERVICE"} if is_strict else _CAPABILITIES)):
                yield each.violation(f"adds the capabilities {', '.join(extra)}", "capabilities", "add")
            if is_strict and "ALL" not in dropped:
                yield each.violation("does not drop ALL capabilities", "capabilities", "drop")

    def seccomp(self) -> Iterator[Violation]:
        if self._minor < 19:
            yield from self._seccomp_annotations()
        elif not (self._restricted and self._is_windows):
            inherited = "seccompProfile" in self._pod.context
            for each in (self._pod, *self._containers):
                if "seccompProfile" in each.context:
                    if dig(each.context, "seccompProfile", "type") not in _CONFINED:
                        yield each.violation("is not confined by seccomp", "seccompProfile", "type")
                elif self._restricted and each is not self._pod and not inherited:
                    yield each.violation("has no seccompProfile, such as RuntimeDefault", "seccompProfile")

    def _seccomp_annotations(self) -> Iterator[Violation]:
        keys = (
            f"container.seccomp.security.alpha.kubernetes.io/{each.spec.get('name')}"
            for each in self._containers
        )
        for key in ("seccomp.security.alpha.kubernetes.io/pod", *keys):
            profile = str(self._annotations.get(key, "runtime/default"))
            if profile not in ("runtime/default", "docker/default") and not profile.startswith("localhost/"):
                yield Violation(
                    ("metadata", "annotations", key), f"the Pod asks for the seccomp profile {profile}"
                )

    def users(self) -> Iterator[Violation]:
        if not self._restricted or self._has_user_namespace:
            return
        for each in (self._pod, *self._containers):
            non_root = each.context.get("runAsNonRoot")
            is_unset = each is not self._pod and non_root is None and "runAsNonRoot" not in self._pod.context
            if non_root is False or is_unset:
                yield each.violation("does not set runAsNonRoot to true", "runAsNonRoot")
            if self._minor >= 23 and each.context.get("runAsUser") == 0:
                yield each.violation("runs as user 0", "runAsUser")
