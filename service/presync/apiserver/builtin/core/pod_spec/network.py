"""A Pod's ports, host name, DNS settings and host aliases."""

from presync.apiserver.builtin import checks, fields, ips
from presync.apiserver.builtin.core.pod_spec.context import PodWrite
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig, dig_map
from presync.model.paths import Path

_SEARCH_LABEL = r"_?[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
_SEARCH = checks.Syntax(
    rf"{_SEARCH_LABEL}(?:\.{_SEARCH_LABEL})*", 253, "at most 253 lower-case letters, digits and - _ ."
)
_HOSTNAME_OVERRIDE = checks.Syntax(
    checks.SUBDOMAIN.pattern, 64, "at most 64 lower-case letters, digits, inner hyphens and dots"
)


def validate(pod: PodWrite) -> Refusals:
    spec, path = pod.spec, pod.path
    yield from _host_ports(pod)
    if spec["dnsPolicy"] == "None" and not dig(spec, "dnsConfig", "nameservers"):
        yield invalid((*path, "dnsConfig", "nameservers"), "it is required when dnsPolicy is None")
    for index, server in enumerate(dig(spec, "dnsConfig", "nameservers") or ()):
        yield from ips.address(server, (*path, "dnsConfig", "nameservers", index), pod.version)
    if pod.minor < 33:
        yield from pod.unless_tolerated(_plain_searches)
    for alias, where in fields.items(spec, path, "hostAliases"):
        yield from ips.address(alias.get("ip", ""), (*where, "ip"), pod.version)
    if "hostnameOverride" in spec:
        yield from _HOSTNAME_OVERRIDE.check(spec["hostnameOverride"], (*path, "hostnameOverride"))
        for name in ("hostNetwork", "setHostnameAsFQDN"):
            if spec.get(name):
                yield from checks.forbidden(spec, path, "hostnameOverride", f"when {name} is true")


def _host_ports(pod: PodWrite) -> Refusals:
    """The containers run side by side. Each init container is checked by itself."""
    shared: set[object] = set()
    for container, path in pod.containers():
        is_init = path[-2] == "initContainers"
        taken = set() if is_init else shared
        for port, where in fields.items(container, path, "ports"):
            if not (number := port.get("hostPort")):
                continue
            if (address := (port.get("hostIP"), number, port["protocol"])) in taken:
                yield invalid((*where, "hostPort"), "another port has the same hostPort", number)
            elif pod.spec.get("hostNetwork") and not is_init and number != port["containerPort"]:
                yield invalid((*where, "hostPort"), "it must equal containerPort under hostNetwork", number)
            taken.add(address)


def _plain_searches(pod: PodWrite) -> Refusals:
    for index, search in enumerate(dig_map(pod.spec, "dnsConfig").get("searches", ())):
        if search == "." or "_" in search:
            yield from checks.SUBDOMAIN.check(search, (*pod.path, "dnsConfig", "searches", index))


def _dns_config(config: Obj, path: Path) -> Refusals:
    """See validatePodDNSConfig."""
    yield from fields.at_most(config, path, "nameservers", 3)
    yield from fields.at_most(config, path, "searches", 32)
    searches = config.get("searches", ())
    if len(" ".join(searches)) > 2048:
        yield invalid((*path, "searches"), "it may have at most 2048 characters, with a space between items")
    for index, search in enumerate(searches):
        if search != ".":
            yield from _SEARCH.check(search.removesuffix("."), (*path, "searches", index))


def _host_alias(alias: Obj, path: Path) -> Refusals:
    return checks.each(alias, path, "hostnames", checks.SUBDOMAIN)


def _container_port(port: Obj, path: Path) -> Refusals:
    yield from checks.port(port["containerPort"], (*path, "containerPort"))
    if "hostPort" in port:
        yield from checks.port(port["hostPort"], (*path, "hostPort"))


REQUIRED = {"core.v1.PodDNSConfigOption": ("name",)}
ENUMS = {"core.v1.ContainerPort": ("protocol",)}
SYNTAX = {"core.v1.ContainerPort": {"name": checks.PORT_NAME}}
CHECKS: dict[str, checks.Check] = {
    "core.v1.ContainerPort": _container_port,
    "core.v1.PodDNSConfig": _dns_config,
    "core.v1.HostAlias": _host_alias,
}
