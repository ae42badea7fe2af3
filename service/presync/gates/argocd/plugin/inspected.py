"""What the plugin, which has the chart, tells the service for the chart rules."""

from dataclasses import dataclass

from presync.manifests.source import Inspection, Manifest, Render
from presync.model.objects import Obj
from presync.model.paths import Path


@dataclass(frozen=True, slots=True)
class InspectedChart:
    inspection: Inspection
    #: For each object in turn, its template and the paths that differ between renders.
    templates: tuple[tuple[str, tuple[Path, ...]], ...]

    @classmethod
    def of(cls, render: Render) -> "InspectedChart | None":
        templates = tuple((manifest.location, manifest.unstable) for manifest in render.manifests)
        return cls(render.inspection, templates) if render.inspection else None

    def manifest(self, index: int, obj: Obj) -> Manifest:
        location, unstable = self.templates[index] if index < len(self.templates) else ("", ())
        return Manifest(obj, location, unstable=unstable)
