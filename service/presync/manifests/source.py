"""Sources, and the manifests that they render to."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from presync.config.render import RenderSettings
from presync.model.findings import Unchecked
from presync.model.objects import Key, Obj, Ref
from presync.model.paths import Path
from presync.model.values import value_class
from presync.model.version import KubeVersion

#: Stands in for a value that presync cannot know. It is valid as a name, as a label and as base64.
STAND_IN = "presync0unknown0"


@dataclass(frozen=True, slots=True)
class AppliedChart:
    """A chart and its values, for the render of the next revision to compare with. None of it is shown."""

    #: By their names in the chart's directory.
    files: Mapping[str, bytes] = field(repr=False)
    #: The text of each values file and assignment.
    values: tuple[bytes, ...] = field(repr=False)
    #: What it rendered.
    objects: tuple[Obj, ...] = field(repr=False)
    #: Helm's record of a release has their default values, and none of their files.
    has_subcharts: bool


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
    #: The revision of the release that Helm would write.
    revision: int = 1
    #: Also gather what the chart rules need, which may take extra renders.
    inspect: bool = True
    #: The source stands for what is live, so an object that is lost in reading it would pass for absent.
    saved: bool = False
    #: The chart that was applied last, if that is known.
    previous: AppliedChart | None = None
    #: Hears of objects that the render will probably hold, so that large ones can be read meanwhile.
    expect: Callable[[Iterable[Key]], None] | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Unknown:
    """A value that presync cannot know. The plan takes it as unchanged and lists it as unchecked."""

    path: Path
    reason: str
    #: It comes from something that this sync does not change, so a live value needs no entry.
    kept: bool = field(default=False, kw_only=True)
    #: Differs whenever the value may, as a hash of its ciphertext does. Empty if nothing tells.
    digest: str = field(default="", kw_only=True)


@value_class
class Manifest:
    """One rendered object, with its place in the source and the values that presync cannot know."""

    #: Has a string `apiVersion` and `kind`. Nothing else about it has been validated.
    object: Obj
    #: `file` or `file:line` in the source.
    location: str = ""
    unknown: tuple[Unknown, ...] = ()
    #: Paths that differ between two renders of the same source.
    unstable: tuple[Path, ...] = ()
    #: From a chart's `crds/` directory.
    chart_crd: bool = False
    #: Whether it differs from what the engine has applied. None where only the live object can tell.
    changed: bool | None = None
    #: Its template uses `lookup`, in a chart that refuses an upgrade while `lookup` finds nothing.
    looked_up: bool = False


@dataclass(frozen=True, slots=True)
class Mutation:
    """A write to `.Values`, found by the scan, by the probe or by both."""

    #: `file:line` of the call. Empty when only the probe saw the write.
    location: str
    #: The function that writes. Empty when only the probe saw the write.
    function: str
    #: The map that it writes into, from the `.Values` of the chart that runs it. `*` stands for a key
    #: that only a render knows.
    destination: Path
    #: What the probe saw change, from the root chart's values. Empty when these values skip the write.
    changed: tuple[Path, ...]
    in_dependency: bool
    #: The key that `set` or `unset` names.
    key: str = ""
    #: It reaches the values through a copy that still shares maps with them.
    through_copy: bool = False
    #: The previous chart is known, and did not make this write.
    is_new: bool = False


@dataclass(frozen=True, slots=True)
class Leak:
    """An object that comes out otherwise when each file is given the values afresh."""

    #: None when the file does not render at all that way.
    object: Ref | None
    file: str
    #: Empty when the object as a whole comes or goes.
    paths: tuple[Path, ...]
    in_dependency: bool


@dataclass(frozen=True, slots=True)
class UnusedValue:
    """A value that is set, that the previous chart read, and that this one does not."""

    path: Path
    #: Those that lose what it gave them.
    objects: tuple[Ref, ...]
    #: A path that only the new chart reads, and that is spelt much like it. Empty if there is none.
    successor: Path = ()


@dataclass(frozen=True, slots=True)
class InspectionGap:
    """Why the part of an inspection that one rule needs gave no answer."""

    rule: str
    reason: str
    warns: bool = False


@dataclass(frozen=True, slots=True)
class Inspection:
    """What the chart rules need to know about a chart's templates."""

    mutations: tuple[Mutation, ...] = ()
    leaks: tuple[Leak, ...] = ()
    gaps: tuple[InspectionGap, ...] = ()
    unused: tuple[UnusedValue, ...] = ()


@dataclass(frozen=True, slots=True)
class Render:
    """All the manifests of one source."""

    manifests: tuple[Manifest, ...]
    unchecked: tuple[Unchecked, ...] = ()
    #: For a chart: the gzipped size in bytes of the release record that Helm would store.
    #: Worked out only when Helm applies.
    release_size: int | None = None
    #: None unless the source is a chart that was inspected.
    inspection: Inspection | None = None
    #: The source is text that came out of a chart whose templates presync has not seen.
    prerendered: bool = False
    #: The chart is published outside the app's own source, so the team cannot edit it.
    third_party: bool = False
    #: For a chart that stands for what is live.
    applied: AppliedChart | None = None


class Source(Protocol):
    """Anything that renders to manifests: text, a directory, a chart or a kustomization."""

    def render(self, target: Target) -> Render:
        """The complete render, or `RenderError`. Never a part of it."""
        ...
