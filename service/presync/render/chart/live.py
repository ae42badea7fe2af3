"""What a chart takes from the cluster or the release's history, which `helm template` does not have."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from presync.errors import RenderError
from presync.manifests.source import Unknown
from presync.manifests.yaml.stream import YamlReader
from presync.model.findings import Unchecked
from presync.model.objects import dig_map, key_of
from presync.render.chart import variants
from presync.render.chart.compare import PathsByObject, Rendered, apart_from, compare
from presync.render.chart.model import Chart
from presync.render.chart.reasons import Reasons
from presync.render.chart.renders import Renders, Variant
from presync.render.files import some_of
from presync.render.templates.features import TemplateFeatures

_FROM_LOOKUP = "it depends on `lookup`, which only Helm can answer"
_FROM_REVISION = "it depends on the release's revision"


class LiveInputs:
    """When Helm applies, a field that changes with a stand-in for one of these inputs is unknown."""

    def __init__(self, renders: Renders, reasons: Reasons) -> None:
        self._renders = renders
        self._features = features = reasons.survey
        self._lookup_in_text = reasons.lookup_in_text
        self._variants: dict[str, Variant] = {}
        target = renders.target
        if target.helm_applies and features.lookup_files:
            finding = partial(variants.finding_objects, looked_up=features.looked_up)
            self._variants[_FROM_LOOKUP] = renders.start(finding)
        if target.helm_applies and target.upgrade and features.revision_files:
            revised = partial(variants.at_revision, revision=target.revision + 1)
            self._variants[_FROM_REVISION] = renders.start(revised)

    def finish(self, unstable: PathsByObject) -> tuple[dict[int, list[Unknown]], PathsByObject]:
        """The unknown fields, and those that are still unstable: `lookup` may keep the others steady."""
        unknown: dict[int, list[Unknown]] = defaultdict(list)
        for reason, variant in self._variants.items():
            # If it fails, the chart's own entry under `unchecked` stands for the fields it would name.
            with contextlib.suppress(RenderError):
                for index, paths in apart_from(unstable, self._renders.compare(variant).changed).items():
                    unknown[index] += (Unknown(path, reason, kept=True) for path in paths)
        steadied = self._features.lookup_files if self._renders.target.helm_applies else frozenset()
        objects = self._renders.objects
        doubtful = {
            index: paths for index, paths in unstable.items() if objects[index].printed.file in steadied
        }
        kept = apart_from(self._unstable_despite_lookup(), doubtful) if doubtful else {}
        for index, paths in kept.items():
            unknown[index] += (Unknown(path, _FROM_LOOKUP, kept=True) for path in paths)
        return unknown, apart_from(kept, unstable)

    def _unstable_despite_lookup(self) -> PathsByObject:
        """What still differs between two renders when every `lookup` finds what an earlier release left."""
        renders, reader = self._renders, YamlReader(self._renders.target.settings)
        finding = finding_stored(renders, self._features)
        first, second = renders.start(finding), renders.start(finding, variants.later)
        try:
            found = [Rendered(each, obj) for each in first.result() for obj in each.objects(reader)]
            changed = compare(found, second.result(), reader).changed
        except RenderError:
            return {}
        by_key = {key_of(found[index].object): paths for index, paths in changed.items()}
        keys = enumerate(key_of(each.object) for each in renders.objects)
        return {index: by_key[key] for index, key in keys if key in by_key}

    def unchecked(self) -> Iterator[Unchecked]:
        if files := self._in_use(self._features.lookup_files) or self._lookup_in_text:
            yield Unchecked(
                None,
                f"`lookup` finds nothing in this render, and may find more under Helm: {files}",
                standing=True,
            )
        if files := self._in_use(self._features.revision_files):
            revision = self._renders.target.revision
            yield Unchecked(None, f"the release's revision is taken to be {revision}: {files}", standing=True)

    def _in_use(self, files: frozenset[str]) -> str:
        """Those of the root chart and of subcharts that are enabled, the ones that gave an object first."""
        rendered = {each.printed.file for each in self._renders.objects}
        enabled = {"", *map(_chart_of, rendered)}
        shown = [file for file in files if _chart_of(file) in enabled and not file.endswith("/NOTES.txt")]
        return some_of(sorted(shown, key=lambda file: (file not in rendered, file)))


def finding_stored(renders: Renders, features: TemplateFeatures) -> Callable[[Chart], Chart]:
    """The change by which `lookup` finds an object with every key of data that the main render has."""
    stored = {
        ("data", str(key))
        for each in renders.objects
        for field in ("data", "stringData")
        for key in dig_map(each.object, field)
    }
    return partial(variants.finding_objects, looked_up=features.looked_up | stored)


def _chart_of(file: str) -> str:
    return file.partition("templates/")[0]
