"""Pairs of a collector and a server that work on the same blobs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from presync.model.objects import Key, dig
from presync.model.selectors import Selector
from presync.model.workloads import replicas, template_labels
from presync.rules.registry.processes import COLLECT, Collector, Process
from presync.rules.registry.settings import UNKNOWN
from presync.rules.registry.stores import is_resolved, volumes_of

_TARGET = re.compile(
    r"(?:deploy(?:ments?)?|sts|statefulsets?|ds|daemonsets?|svc|services?|pods?)(?:\.apps)?/(.+)"
)
_ORDINAL = re.compile(r"-\d+$")
_EQUALITY = re.compile(r"([\w./-]+)==?([\w.-]+)")


@dataclass(frozen=True)
class SharedStore:
    collector: Collector
    server: Process
    #: How presync knows that they share a store, as a clause. Empty if it only cannot rule that out.
    link: str

    @property
    def objects(self) -> frozenset[Key]:
        """All that has a part in it."""
        return frozenset({self.collector.key, self.server.key, *self.server.settings.sources})

    @property
    def takes_turns(self) -> bool:
        """Whether the server is down while the collector runs."""
        if self.collector.key != self.server.key:
            return self.collector.runs("scale", "--replicas=0") or self.collector.runs(
                "scale", "--replicas", "0"
            )
        workload = self.server.container.workload
        surges = workload["kind"] == "Deployment" and dig(workload, "spec", "strategy", "type") != "Recreate"
        return self._runs_at_start and replicas(workload) == 1 and not surges

    @property
    def _runs_at_start(self) -> bool:
        container = self.collector.container
        is_init = (
            container.position[0] == "initContainers" and container.spec.get("restartPolicy") != "Always"
        )
        return self.collector.key == self.server.key and is_init

    @property
    def is_cached(self) -> bool:
        """Whether the server may go on answering from descriptors that it took before the collection."""
        cache = self.server.settings.cache
        return cache is not None and not (cache == "inmemory" and self._runs_at_start and self.takes_turns)

    def reliefs(self) -> Iterator[str]:
        """What makes the harm less than certain, a sentence each."""
        settings, runs = self.server.settings, self.collector.runs
        if not self.link:
            yield "presync cannot tell whether the two use the same store."
        if settings.cache is UNKNOWN:
            yield f"presync cannot read {settings.cache_origin}, so it cannot tell whether the cache is on."
        elif unread := self.server.container.unread_imports:
            yield f"presync cannot read {unread[0]}, whose variables may turn the cache off."
        if settings.read_only:
            yield "The server is read-only, so the harm waits until it takes pushes again."
        restarts = runs("rollout", "restart") or runs("delete", "pod") or runs("delete", "pods")
        if settings.cache == "inmemory" and (restarts or self.takes_turns or self._runs_at_start):
            yield "The server is also restarted, which empties the cache if it reaches every replica."
        if settings.cache == "redis" and (runs("flushall") or runs("flushdb")):
            yield "The script also flushes Redis, which leaves only the time in between."


def pair(collector: Collector, server: Process) -> SharedStore | None:
    link = _exec_link(collector, server) if collector.execs else _store_link(collector, server)
    return None if link is None else SharedStore(collector, server, link)


def _store_link(collector: Collector, server: Process) -> str | None:
    """As `SharedStore.link`, or None if they do not share one."""
    if collector.key == server.key and collector.container.position == server.container.position:
        return "they run in one container"
    shared = server.settings.file if collector.settings.file == server.settings.file else None
    if collector.store and server.store:
        if collector.store == server.store:
            return f"both use the {server.store}"
        # A volume that is private to a Pod may still be backed by something shared, as a CSI volume is.
        return "" if shared and collector.store.kind == server.store.kind == "volume" else None
    served = [server.store] if server.store else volumes_of(server.container)
    for store in served:
        if any(volume.holds(store) for volume in volumes_of(collector.container)):
            return f"both mount the {store}"
    if shared:
        return f"both are configured by {shared.source}"
    private = any(each.store is None and is_resolved(each.settings) for each in (collector, server))
    return None if private or collector.key.namespace != server.key.namespace else ""


def target_namespace(collector: Collector) -> str:
    """Where its `kubectl exec` goes."""
    named = next(_option(collector.command, "-n", "--namespace"), "$")
    return collector.key.namespace if named.startswith("$") else named


def _exec_link(collector: Collector, server: Process) -> str | None:
    if target_namespace(collector) != server.key.namespace:
        return None
    words = collector.command[: collector.command.index(COLLECT)]
    named = {found[1] for word in words if (found := _TARGET.fullmatch(word)) and "$" not in word}
    named |= {word for word in words if _ORDINAL.search(word)}
    texts = (text for command in collector.script for text in _option(command, "-l", "--selector"))
    selectors = [each for text in texts if (each := Selector.of_labels(dict(_EQUALITY.findall(text))))]
    labels = template_labels(server.container.workload)
    if server.key.name in named | {_ORDINAL.sub("", name) for name in named} or (
        not named and any(selector.matches(labels) for selector in selectors)
    ):
        return "it runs the command inside the server's Pod"
    return None if named or selectors else ""


def _option(words: list[str], *names: str) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""], strict=True):
        name, _, value = word.partition("=")
        if name in names:
            yield value or following
