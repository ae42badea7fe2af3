"""Security contexts, the host's namespaces, and what each operating system rules out."""

import re
from collections.abc import Iterator

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core.pod_spec.context import PodWrite
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig
from presync.model.paths import Path

_SEGMENT = r"[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
_SYSCTL = checks.Syntax(
    rf"{_SEGMENT}(?:[./]{_SEGMENT})*", 253, "lower-case words with dots or slashes between them"
)
#: By the field that shares a namespace with the host, the sysctls that live in that namespace.
_HOST_SYSCTLS = {
    "hostNetwork": re.compile(r"net\..*"),
    "hostIPC": re.compile(r"kernel\.(sem|shm(all|max|mni|_rmid_forced)?|msg(max|mnb|mni)?)|fs\.mqueue\..*"),
}
_DNS_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?"
_NETBIOS = r'(?!\.)[^\\/:*?"<>|]{1,15}'
_WINDOWS_USER = checks.Syntax(
    rf"(?![\s\S]*[\x00-\x1f\x7f])(?:(?=[^\\]{{1,255}}\\)(?:{_NETBIOS}|{_DNS_LABEL}(?:\.{_DNS_LABEL})*)\\)?"
    r'(?![. ]+$)[^]["/\\:;|=,+*?<>@]{1,104}',
    checks.UNLIMITED,
    "a Windows user name, after an optional domain and a backslash",
)
_APP_ARMOR_PROFILE = checks.Syntax(r"(?s)\S(?:.*\S)?", 4095, "a name with no white space around it")
_LINUX_ONLY = (
    "allowPrivilegeEscalation",
    "appArmorProfile",
    "capabilities",
    "fsGroup",
    "fsGroupChangePolicy",
    "privileged",
    "procMount",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsUser",
    "seLinuxChangePolicy",
    "seLinuxOptions",
    "seccompProfile",
    "supplementalGroups",
    "supplementalGroupsPolicy",
    "sysctls",
)
_HOST_PROCESS = ("securityContext", "windowsOptions", "hostProcess")


def validate(pod: PodWrite) -> Refusals:
    spec, path = pod.spec, pod.path
    if spec.get("shareProcessNamespace") and spec.get("hostPID"):
        yield invalid((*path, "shareProcessNamespace"), "it may not be true together with hostPID", True)
    if spec.get("hostUsers") is False:
        yield from _user_namespace(pod)
    if "sysctls" in spec["securityContext"]:
        yield from pod.unless_tolerated(_host_sysctls)
    if "os" in spec:
        yield from _operating_system(pod)
    if "seLinuxChangePolicy" in spec["securityContext"]:
        is_in_use = dig(pod.old, "spec", "securityContext", "seLinuxChangePolicy") is not None
        allowed = ("Recursive", "MountOption") if pod.minor >= 37 or is_in_use else ("Recursive",)
        where = (*path, "securityContext")
        yield from fields.choice(spec["securityContext"], where, "seLinuxChangePolicy", allowed)
    for context, where in _contexts(pod):
        if context.get("procMount") == "Unmasked" and spec.get("hostUsers", True) and pod.minor >= 30:
            yield invalid((*where, "procMount"), "Unmasked needs hostUsers: false", "Unmasked")
        if context.get("allowPrivilegeEscalation") is False and context.get("privileged"):
            detail = "it may not be false for a container that is privileged"
            yield invalid((*where, "allowPrivilegeEscalation"), detail, False)
    yield from _system_admin(pod)
    yield from _host_processes(pod)


def _contexts(pod: PodWrite) -> Iterator[tuple[Obj, Path]]:
    for holder, path in ((pod.spec, pod.path), *pod.containers()):
        if context := holder.get("securityContext"):
            yield context, (*path, "securityContext")


def _system_admin(pod: PodWrite) -> Refusals:
    for context, path in _contexts(pod):
        if context.get("allowPrivilegeEscalation") is False and _has_system_admin(context):
            before = (each.get("securityContext", {}) for each in _old_containers(pod))
            was_so = any(
                _has_system_admin(each) and not each.get("allowPrivilegeEscalation") for each in before
            )
            if not (was_so and pod.minor >= 37):
                detail = "it may not be false for a container that has CAP_SYS_ADMIN"
                yield invalid((*path, "allowPrivilegeEscalation"), detail, False)


def _old_containers(pod: PodWrite) -> list[Obj]:
    return [each for group in ("containers", "initContainers") for each in dig(pod.old, "spec", group) or ()]


def _has_system_admin(context: Obj) -> bool:
    return "CAP_SYS_ADMIN" in (dig(context, "capabilities", "add") or ())


def _user_namespace(pod: PodWrite) -> Refusals:
    """See validateHostUsers."""
    for name in ("hostPID", "hostIPC"):
        yield from checks.forbidden(pod.spec, pod.path, name, "when hostUsers is false")
    yield from pod.unless_tolerated(_host_network_of_own_users)
    if pod.minor >= 34:
        yield from pod.unless_tolerated(_devices_of_own_users)


def _host_network_of_own_users(pod: PodWrite) -> Refusals:
    if pod.spec.get("hostUsers") is False:
        yield from checks.forbidden(pod.spec, pod.path, "hostNetwork", "when hostUsers is false")


def _devices_of_own_users(pod: PodWrite) -> Refusals:
    if pod.spec.get("hostUsers") is False:
        for container, path in pod.containers():
            yield from checks.forbidden(container, path, "volumeDevices", "when hostUsers is false")


def _host_sysctls(pod: PodWrite) -> Refusals:
    """See ValidateHostSysctl."""
    context = pod.spec.get("securityContext", {})
    for sysctl, path in fields.items(context, (*pod.path, "securityContext"), "sysctls"):
        name = sysctl["name"]
        dotted = name.translate(str.maketrans("./", "/.")) if re.match(r"[^./]*/", name) else name
        for shared, names in _HOST_SYSCTLS.items():
            if pod.spec.get(shared) and names.fullmatch(dotted):
                yield invalid((*path, "name"), f"this sysctl may not be set together with {shared}", name)


def _operating_system(pod: PodWrite) -> Refusals:
    """See validateLinux and validateWindows."""
    system = pod.spec["os"]["name"]
    if system == "linux":
        for context, path in _contexts(pod):
            yield from checks.forbidden(context, path, "windowsOptions", "for a Linux Pod")
    elif system == "windows":
        for name in ("hostUsers", "hostPID", "hostIPC", "shareProcessNamespace"):
            yield from checks.forbidden(pod.spec, pod.path, name, "for a Windows Pod")
        for context, path in _contexts(pod):
            for name in _LINUX_ONLY:
                yield from checks.forbidden(context, path, name, "for a Windows Pod")


def _host_processes(pod: PodWrite) -> Refusals:
    """See validateWindowsHostProcessPod."""
    if not any("windowsOptions" in context for context, _ in _contexts(pod)):
        return
    shared = dig(pod.spec, *_HOST_PROCESS)
    own = [(dig(container, *_HOST_PROCESS), (*path, *_HOST_PROCESS)) for container, path in pod.containers()]
    wanted = any(value for value, _ in own) if shared is None else shared
    for value, path in own:
        if bool(shared if value is None else value) != wanted:
            yield invalid(path, "it must be the same for the Pod and all its containers", value)
    if wanted and not pod.spec.get("hostNetwork"):
        yield invalid((*pod.path, "hostNetwork"), "it must be true for host process containers")


def _context(context: Obj, path: Path) -> Refusals:
    for name in context.keys() & ("runAsUser", "runAsGroup", "fsGroup"):
        yield from fields.within(context, path, name, 0, checks.LARGEST_INT32)


def _pod_context(context: Obj, path: Path) -> Refusals:
    yield from _context(context, path)
    for index, group in enumerate(context.get("supplementalGroups", ())):
        if not 0 <= group <= checks.LARGEST_INT32:
            detail = f"it must be from 0 to {checks.LARGEST_INT32}"
            yield invalid((*path, "supplementalGroups", index), detail, group)
    yield from checks.unique(context.get("sysctls", []), (*path, "sysctls"), "name")


def _profile(profile: Obj, path: Path) -> Refusals:
    where = (*path, "localhostProfile")
    if profile["type"] != "Localhost":
        yield from checks.forbidden(profile, path, "localhostProfile", "unless the type is Localhost")
    elif "localhostProfile" not in profile:
        yield invalid(where, "it is required")
    else:
        syntax = checks.RELATIVE_PATH if path[-1] == "seccompProfile" else _APP_ARMOR_PROFILE
        yield from syntax.check(profile["localhostProfile"], where)


def _windows_options(options: Obj, path: Path) -> Refusals:
    for name, syntax in (("gmsaCredentialSpecName", checks.SUBDOMAIN), ("runAsUserName", _WINDOWS_USER)):
        if name in options:
            yield from syntax.check(options[name], (*path, name))
    if not 0 < len(options.get("gmsaCredentialSpec", "unset").encode()) <= 64 * 1024:
        yield invalid((*path, "gmsaCredentialSpec"), "it may be neither empty nor longer than 64 KiB")


REQUIRED = {"core.v1.Sysctl": ("name",)}
ENUMS = {
    "core.v1.PodSecurityContext": ("fsGroupChangePolicy", "supplementalGroupsPolicy"),
    "core.v1.SecurityContext": ("procMount",),
    "core.v1.SeccompProfile": ("type",),
    "core.v1.AppArmorProfile": ("type",),
}
CHOICES = {"core.v1.PodOS": {"name": ("linux", "windows")}}
SYNTAX = {"core.v1.Sysctl": {"name": _SYSCTL}}
CHECKS: dict[str, checks.Check] = {
    "core.v1.PodSecurityContext": _pod_context,
    "core.v1.SecurityContext": _context,
    "core.v1.SeccompProfile": _profile,
    "core.v1.AppArmorProfile": _profile,
    "core.v1.WindowsSecurityContextOptions": _windows_options,
}
