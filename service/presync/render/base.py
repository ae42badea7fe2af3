"""What every source takes and gives."""

from dataclasses import dataclass
from typing import Protocol

from presync.config.render import RenderSettings
from presync.model.findings import Unchecked
from presync.model.objects import Obj
from presync.model.paths import Path
from presync.model.version import KubeVersion


@dataclass(frozen=True, slots=True)
class Target:
    """The destination, as far as a render depends on it."""

    namespace: str
    version: KubeVersion
    api_versions: tuple[str, ...]
    settings: RenderSettings
    #: Helm itself will apply this, so `lookup` and the release's revision will be live.
    helm_applies: bool = False
    #: Render as an upgrade of an existing release.
    upgrade: bool = False
    #: Also gather what the chart rules need, which may take extra renders.
    inspect: bool = True


@dataclass(frozen=True, slots=True)
class Unknown:
    """A value that presync cannot know. The plan takes it as unchanged and lists it as unchecked."""

    path: Path
    reason: str


@dataclass(frozen=True, slots=True)
class Manifest:
    #: Has a string `apiVersion` and `kind`. Nothing else about it has been validated.
    object: Obj
    #: `file` or `file:line` in the source.
    location: str = ""
    unknown: tuple[Unknown, ...] = ()
    #: Paths that differ between two renders of the same source.
    unstable: tuple[Path, ...] = ()
    #: From a chart's `crds/` directory.
    chart_crd: bool = False


@dataclass(frozen=True, slots=True)
class Render:
    manifests: tuple[Manifest, ...]
    unchecked: tuple[Unchecked, ...] = ()
    #: For a chart: the gzipped size in bytes of the release record that Helm would store.
    release_size: int | None = None


class Source(Protocol):
    def render(self, target: Target) -> Render:
        """The complete render, or `RenderError`. Never a part of it."""
        ...
