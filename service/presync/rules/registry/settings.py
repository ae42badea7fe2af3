"""The configuration that a `registry` process ends up with: its file or the image's, then its environment.

https://github.com/distribution/distribution/blob/main/configuration/parser.go
"""

from typing import Any, NamedTuple

from presync.errors import RenderError
from presync.manifests.documents import load_values
from presync.model.objects import Key, Obj
from presync.rules.containers import Container, File

#: Stands for any part of the configuration that presync cannot read.
UNKNOWN: Any = object()

#: In a section that is known only in part, the key that answers for all the others.
_REST = "*"

_V2_PATH = "/etc/docker/registry/config.yml"
_V3_PATH = "/etc/distribution/config.yml"
_IMAGE_STORAGE = {
    "cache": {"blobdescriptor": "inmemory"},
    "filesystem": {"rootdirectory": "/var/lib/registry"},
}
_PREFIX = "REGISTRY_STORAGE"


class Settings(NamedTuple):
    #: The `storage` section.
    storage: Any
    #: The mounted file. None for the image's own, or one that cannot be found.
    file: File | None
    #: What has the last word on the cache, as a noun phrase.
    cache_origin: str
    #: Every ConfigMap and Secret that has a say.
    sources: frozenset[Key]

    def get(self, *path: str) -> Any:
        value = self.storage
        for part in path:
            if value is not UNKNOWN:
                value = value.get(part, value.get(_REST)) if isinstance(value, dict) else None
        return value

    @property
    def cache(self) -> Any:
        """`inmemory`, `redis`, `UNKNOWN`, or None: any other value turns it off."""
        section = self.get("cache")
        legacy = isinstance(section, dict) and not {"blobdescriptor", _REST} & section.keys()
        value = self.get("cache", "layerinfo" if legacy else "blobdescriptor")
        return value if value in ("inmemory", "redis", UNKNOWN) else None

    @property
    def read_only(self) -> bool:
        return self.get("maintenance", "readonly", "enabled") is True


def default_path(container: Container) -> str:
    """The file that the image's own command names. Version 3 moved it."""
    if version := container.image.version:
        return _V2_PATH if version[0] < 3 else _V3_PATH
    return _V2_PATH if container.mounted(_V2_PATH) and not container.mounted(_V3_PATH) else _V3_PATH


def settings_of(container: Container, path: str) -> Settings:
    """`path` is the command's argument, if it has one."""
    path = path or container.variable("REGISTRY_CONFIGURATION_PATH") or ""
    storage, file, origin = _from_file(container, path)
    for name, value in sorted(container.environment(_PREFIX).items()):
        parts = name.lower().split("_")
        if parts[1] == "storage":
            storage = _overwritten(storage, parts[2:], _parsed(value, container))
            if parts[2:] in ([], ["cache"], ["cache", "blobdescriptor"], ["cache", "layerinfo"]):
                origin = f"the variable {name}"
    sources = {*container.variable_sources(_PREFIX), *([file.source] if file else [])}
    return Settings(storage, file, origin, frozenset(sources))


def _from_file(container: Container, path: str) -> tuple[Any, File | None, str]:
    if container.mounted(path) is None:
        if path in (_V2_PATH, _V3_PATH):
            return _IMAGE_STORAGE, None, f"the image's own {path}, since nothing is mounted there"
        return UNKNOWN, None, path or "a file that is not named"
    files = list(container.files(path))
    file = next((each for each in files if container.read(each) is not None), files[0] if files else None)
    if file is None:
        return UNKNOWN, None, path
    document = _parsed(container.read(file), container)
    storage = document.get("storage") if isinstance(document, dict) else UNKNOWN
    return _as_section(storage), file, f"{file.entry} in {file.source}"


def _parsed(text: str | None, container: Container) -> Any:
    if text is None:
        return UNKNOWN
    try:
        return next(iter(load_values(text, "config", container.moment.plan.config.render)), None)
    except RenderError:
        return UNKNOWN


def _as_section(storage: Any) -> Any:
    """A bare word, as in `REGISTRY_STORAGE=s3`, is that driver and nothing else: no cache."""
    return {storage: {}} if isinstance(storage, str) else storage


def _overwritten(storage: Any, path: list[str], value: Any) -> Any:
    return _with(storage, path[:4], value) if path else _as_section(value)


def _with(section: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    known: Obj = section if isinstance(section, dict) else {_REST: UNKNOWN} if section is UNKNOWN else {}
    return known | {path[0]: _with(known.get(path[0], known.get(_REST)), path[1:], value)}
