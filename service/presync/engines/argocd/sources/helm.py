"""A chart, with the arguments that Argo CD would give Helm."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from presync.engines.argocd.sources.build import Build
from presync.engines.argocd.sources.parameters import HelmParameters
from presync.errors import RenderError
from presync.render.helm import HelmSource

_BARE_COMMA = re.compile(r"(?<!\\),")
_GLOB = re.compile(r"[*?\[]")
_OTHER_SOURCE = re.compile(r"\$(?!\{|ARGOCD_)|\w+://")


def helm_source(build: Build, given: HelmParameters) -> HelmSource:
    inline = (given.values.encode(errors="surrogateescape"),) if given.values else ()
    return HelmSource(
        build.directory,
        release=given.release_name or build.app.rpartition("_")[2],
        root=build.root,
        values=(*dict.fromkeys(_value_files(build, given)), *inline),
        sets=_assignments(build, given.parameters),
        set_strings=_assignments(build, given.string_parameters),
        set_files=tuple((name, _path(build, path)) for name, path in given.file_parameters.items()),
        include_crds=not given.skip_crds,
        skip_tests=given.skip_tests,
        skip_schema_validation=given.skip_schema_validation,
    )


def _assignments(build: Build, parameters: dict[str, str]) -> tuple[str, ...]:
    return tuple(f"{name}={_escaped(build.expand(value))}" for name, value in parameters.items())


def _escaped(value: str) -> str:
    is_list = value.startswith("{") and value.endswith("}")
    return value if is_list else _BARE_COMMA.sub(r"\\,", value)


def _value_files(build: Build, given: HelmParameters) -> Iterator[Path]:
    """A file that is both named and matched by a glob stands where it is named."""
    paths = [_path(build, entry) for entry in given.value_files]
    for entry, path in zip(given.value_files, paths, strict=True):
        if not path.is_relative_to(build.root):
            raise RenderError("leads outside the repository", file=entry)
        is_glob = _GLOB.search(pattern := str(path.relative_to(build.root)))
        if is_glob:
            names = glob.glob(pattern, root_dir=build.root, recursive=True, include_hidden=True)
            found = sorted((build.root / name for name in names), key=_files_first)
        else:
            found = [path] if path.exists() else []
        if not (found or given.ignore_missing_value_files):
            raise RenderError("there is no such values file", file=entry)
        yield from (each for each in found if not (is_glob and each in paths))


def _files_first(path: Path) -> tuple[tuple[str, ...], str]:
    return path.parent.parts, path.name


def _path(build: Build, entry: str) -> Path:
    if _OTHER_SOURCE.match(entry):
        raise RenderError(
            "a plugin gets only this repository's files. Keep the native Helm source, and add only the hook",
            file=entry.rpartition("@")[2],
        )
    return build.path(build.expand(entry))
