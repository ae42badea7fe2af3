"""One Reloader, as its Deployment's flags configure it.

https://github.com/stakater/Reloader/blob/v1.4.21/internal/pkg/util/util.go
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from presync.apiserver.prerequisites import namespace_key
from presync.model import kinds
from presync.model.objects import GroupKind, Key, Obj, dig_maps, key_of, labels_of
from presync.model.selectors import Requirement, Selector, string_labels
from presync.model.workloads import containers, replicas
from presync.plan.view import ClusterView
from presync.rules.containers import containers_of
from presync.rules.reloads.names import DEFAULT_NAMES, PROVIDER_CLASS, Names, is_true

#: Kinds that Reloader restarts, and kinds that it runs again.
SERVERS = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.ROLLOUT)
JOBS = (kinds.CRON_JOB, kinds.JOB)

_SWITCHES = frozenset(
    {"auto-reload-all", "enable-csi-integration", "enable-ha", "enable-pprof", "sync-after-restart"}
)
_ACTS_ON_SINCE = {kinds.CRON_JOB: (1, 0, 42), kinds.JOB: (1, 3, 0)}
_IGNORE_SINCE = (1, 4, 6)
_IMAGE = re.compile(r"stakater[/-]reloader(?:[:@]|$)")
_TERM = re.compile(r"(?:[^,(]|\([^()]*\))+")
_SET_TERM = re.compile(r"(\S+)\s+(in|notin)\s*\((.*)\)")


@dataclass(frozen=True)
class Reloader:
    """With no arguments: one that runs with its defaults."""

    key: Key | None = None
    version: tuple[int, ...] = ()
    #: Every value given for each flag, in order.
    flags: dict[str, list[str]] = field(default_factory=dict)
    #: `KUBERNETES_NAMESPACE`.
    only_namespace: str = ""
    names: Names = DEFAULT_NAMES

    def __str__(self) -> str:
        return f"Reloader {self.key.namespace}/{self.key.name}" if self.key else "Reloader"

    @property
    def reloads_all(self) -> bool:
        return is_true(self._flag("auto-reload-all"))

    @property
    def sees_recreation(self) -> bool:
        return "true" in (self._flag("reload-on-create"), self._flag("reload-on-delete"))

    @property
    def knows_ignore(self) -> bool:
        return not self._predates(_IGNORE_SINCE)

    def skips_namespace(self, namespace: str, moment: ClusterView) -> str:
        """Why it restarts nothing there, as a clause. Like the next two, empty if it may."""
        if self._flag("webhook-url"):
            return "only calls its --webhook-url"
        if listed := self._list("namespaces") or [name for name in [self.only_namespace] if name]:
            return "" if namespace in listed else f"watches only {', '.join(listed)}"
        if namespace in self._list("namespaces-to-ignore"):
            return f"has {namespace} in --namespaces-to-ignore"
        if selector := self.selector("namespace-selector"):
            found = moment.get(namespace_key(namespace))
            if found is None and moment.plan.reader.was_forbidden(kinds.NAMESPACE, ""):
                return ""
            labels = string_labels(labels_of(found or {})) | {"kubernetes.io/metadata.name": namespace}
            if not selector.matches(labels):
                return f"watches only namespaces with the labels {selector}"
        return ""

    def skips_workload(self, kind: GroupKind) -> str:
        if kind not in SERVERS + JOBS:
            return f"does not act on a {kind.kind}"
        if kind == kinds.ROLLOUT and self._flag("is-Argo-Rollouts") != "true":
            return "runs without --is-Argo-Rollouts=true"
        if f"{kind.kind.lower()}s" in self._list("ignored-workload-types"):
            return f"has {kind.kind.lower()}s in --ignored-workload-types"
        if self._predates(_ACTS_ON_SINCE.get(kind, ())):
            return f"is too old to act on a {kind.kind}"
        return ""

    def skips_source(self, kind: GroupKind, source: Obj | None = None) -> str:
        if kind == PROVIDER_CLASS and not is_true(self._flag("enable-csi-integration")):
            return "runs without --enable-csi-integration"
        if f"{kind.kind.lower()}s" in map(str.lower, self._list("resources-to-ignore")):
            return f"has {kind.kind.lower()}s in --resources-to-ignore"
        selector = self.selector("resource-label-selector")
        if selector and source is not None and not selector.matches(string_labels(labels_of(source))):
            return f"watches only {kind.kind}s with the labels {selector}"
        return ""

    def selector(self, flag: str) -> Selector | None:
        terms = _TERM.findall(",".join(self._list(flag)))
        return Selector(frozenset(_requirement(term.strip()) for term in terms)) if terms else None

    def _flag(self, name: str) -> str:
        return self.flags.get(name, [""])[-1]

    def _list(self, name: str) -> list[str]:
        # The chart puts literal quotes around one value, and pflag reads lists as CSV.
        return [item for value in self.flags.get(name, ()) for item in value.strip('"').split(",") if item]

    def _predates(self, version: tuple[int, ...]) -> bool:
        return len(self.version) == 3 and self.version < version


def reloaders_in(deployment: Obj, moment: ClusterView) -> Iterator[Reloader]:
    if not any(map(_is_reloader, containers(deployment))) or replicas(deployment) == 0:
        return
    for container in (each for each in containers_of(deployment, moment) if _is_reloader(each.spec)):
        flags = _flags(container.argv)
        yield Reloader(
            key_of(deployment),
            container.image.version,
            flags,
            container.variable("KUBERNETES_NAMESPACE") or "",
            Names({name: values[-1] for name, values in flags.items() if name.endswith("-annotation")}),
        )


def _is_reloader(container: Obj) -> bool:
    # The chart's variable gives away an image that a mirror has renamed.
    return _IMAGE.search(str(container.get("image"))) is not None or any(
        entry.get("name") == "RELOADER_DEPLOYMENT_NAME" for entry in dig_maps(container, "env")
    )


def _flags(argv: list[str]) -> dict[str, list[str]]:
    flags = defaultdict(list)
    words = iter(argv)
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            flags[name].append(value if equals else "true" if name in _SWITCHES else next(words, ""))
    return dict(flags)


def _requirement(term: str) -> Requirement:
    if listed := _SET_TERM.fullmatch(term):
        values = tuple(value.strip() for value in listed[3].split(","))
        return Requirement(listed[1], "In" if listed[2] == "in" else "NotIn", values)
    if term.startswith("!"):
        return Requirement(term[1:].strip(), "DoesNotExist")
    key, *comparison = (part.strip() for part in re.split(r"(!=|==|=|:)", term, maxsplit=1))
    if not comparison or comparison[1] == "*":
        return Requirement(key, "Exists")
    return Requirement(key, "NotIn" if comparison[0] == "!=" else "In", (comparison[1],))
