"""The containers that serve a registry, and those that collect its garbage."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from presync.model import kinds
from presync.model.objects import Key, Obj, dig, dig_maps, group_kind_of, key_of
from presync.model.workloads import containers, controller_of, replicas
from presync.plan.view import ClusterView
from presync.rules.containers import Container, containers_of
from presync.rules.registry.scripts import Words, commands_of, expanded
from presync.rules.registry.settings import Settings, default_path, settings_of
from presync.rules.registry.stores import Store, store_of

SERVERS = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)
JOBS = (kinds.CRON_JOB, kinds.JOB)

COLLECT = "garbage-collect"
_IMAGES = re.compile(r"(?:docker-)?(?:registry|distribution)")
_DRY_RUN = re.compile(r"--dry-run(?:=(?:true|True|TRUE|t|T|1))?|-[mq]*d[mq]*(?:=true)?")


@dataclass
class Process:
    container: Container
    #: The configuration file that its command names.
    config_path: str
    _settings: Settings | None = field(default=None, init=False)

    @property
    def key(self) -> Key:
        return key_of(self.container.workload)

    @property
    def settings(self) -> Settings:
        """Read only when asked for: most servers have no collector."""
        self._settings = self._settings or settings_of(self.container, self.config_path)
        return self._settings

    @property
    def store(self) -> Store | None:
        return store_of(self.container, self.settings)


@dataclass
class Collector(Process):
    #: The command that collects, and all that the container runs.
    command: Words
    script: list[Words]

    @property
    def execs(self) -> bool:
        """Whether it collects inside another Pod, by `kubectl exec`."""
        before = self.command[: self.command.index(COLLECT)]
        return any(map(_is_kubectl, before)) and bool({"exec", "rsh"} & set(before))

    def runs(self, *words: str) -> bool:
        """Whether one of its commands has all these words."""
        return any(
            set(words) <= {word.lower().partition("/")[0] for word in command} for command in self.script
        )


def _is_kubectl(word: str) -> bool:
    return posixpath.basename(word) in ("kubectl", "oc")


def servers_in(workloads: Iterable[Obj], moment: ClusterView) -> Iterator[Process]:
    for container in _candidates(workloads, moment, _may_serve):
        if (path := _served_config(container)) is not None:
            yield Process(container, path)


def _candidates(
    workloads: Iterable[Obj], view: ClusterView, sieve: Callable[[Obj], bool]
) -> Iterator[Container]:
    """`sieve` is a quick look at a container's spec, which spares nearly all a closer one."""
    for workload in workloads:
        if any(map(sieve, containers(workload))) and _is_active(workload):
            yield from (each for each in containers_of(workload, view) if sieve(each.spec))


def _may_serve(spec: Obj) -> bool:
    return _IMAGES.search(f"{spec.get('image')} {spec.get('command')} {spec.get('args')}") is not None


def _may_collect(spec: Obj) -> bool:
    """By its own words, or by a script that it mounts."""
    words = f"{spec.get('command')} {spec.get('args')}"
    return COLLECT in words or ("volumeMounts" in spec and ("/" in words or ".sh" in words))


def _served_config(container: Container) -> str | None:
    known_image = _IMAGES.fullmatch(container.image.name) is not None
    if not known_image and not any("serve" in word for word in container.words):
        return None
    if not container.spec.get("command"):
        argv = container.argv
        if known_image and not argv:
            return default_path(container)
        # The entry point of version 2 takes a bare file for `serve` with that file.
        if argv[:1] == ["serve"] or (known_image and argv[0].endswith((".yml", ".yaml"))):
            argv = argv[argv[0] == "serve" :]
            is_registry = known_image or _IMAGES.search(container.image.name)
            return _operand(argv) if is_registry else None
    for words in commands_of(container, lambda _: known_image):
        for index, word in enumerate(words[:-1]):
            starts = posixpath.basename(word) == "registry" or (known_image and word == "/entrypoint.sh")
            if starts and words[index + 1] == "serve":
                return _operand(expanded(words[index + 2 :], container))
            if starts and word == "/entrypoint.sh" and words[index + 1].endswith((".yml", ".yaml")):
                return words[index + 1]
    return None


def collectors_in(
    workloads: Iterable[Obj], moment: ClusterView, scripts: Callable[[Key], bool]
) -> Iterator[Collector]:
    """`scripts` says which ConfigMaps are worth reading for a mounted script."""
    for container in _candidates(workloads, moment, _may_collect):
        if collector := _collector(container, scripts):
            yield collector


def _collector(container: Container, scripts: Callable[[Key], bool]) -> Collector | None:
    commands = commands_of(container, scripts)
    for words in (expanded(words, container) for words in commands if COLLECT in words):
        index = words.index(COLLECT)
        program = words[index - 1] if index else container.image.name
        if not (_IMAGES.search(program) or program.startswith(("$", "/entrypoint"))):
            continue
        if not any(map(_DRY_RUN.fullmatch, words[index:])):
            script = [expanded(command, container) for command in commands]
            return Collector(container, _operand(words[index + 1 :]), words, script)
    return None


def _operand(words: Words) -> str:
    return next((word for word in words if ("/" in word and word[0] not in "->") or word.endswith("ml")), "")


def _is_active(workload: Obj) -> bool:
    kind = group_kind_of(workload)
    if kind not in (*JOBS, kinds.POD):
        return replicas(workload) > 0
    conditions = dig_maps(workload, "status", "conditions")
    finished = dig(workload, "status", "phase") in ("Succeeded", "Failed") or any(
        each.get("type") in ("Complete", "Failed") and each.get("status") == "True" for each in conditions
    )
    spawned = dig(controller_of(workload), "kind") == "CronJob"
    return not (finished or spawned or dig(workload, "spec", "suspend") is True)
