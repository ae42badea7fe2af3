"""Renders one HelmRelease as helm-controller does: names, values, then post-renderers."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from presync.engines.flux.api import HELM_GROUP, text
from presync.engines.flux.failures import FluxRenderError, as_in_flux
from presync.engines.flux.helmrelease.charts import ChartArtifact, ChartFinder
from presync.engines.flux.helmrelease.values import merged, set_target
from presync.engines.flux.inputs import Inputs
from presync.engines.flux.kustomization import generator
from presync.engines.flux.kustomization.build import weight_of
from presync.engines.flux.unknown import UNKNOWN, NotYetError, has_unknown, strings, with_stand_ins_listed
from presync.errors import PresyncError, RenderError
from presync.lazy import cached_property
from presync.manifests.documents import load_mapping
from presync.manifests.source import Manifest, Render, Target
from presync.model.consumers import release_name
from presync.model.findings import Unchecked
from presync.model.hooks import helm_hook
from presync.model.objects import (
    Key,
    Obj,
    clone,
    dig_map,
    dig_maps,
    key_of,
    name_of,
    namespace_of,
    ref_of,
    with_metadata,
)
from presync.render.helm import HelmSource
from presync.render.kustomize import KustomizeSource
from presync.render.sandbox import sandbox
from presync.state import releases


class Release:
    """A HelmRelease with its inputs resolved, and a `Source` for it."""

    def __init__(self, obj: Obj, inputs: Inputs, finder: ChartFinder | None = None) -> None:
        inputs.refuse_denied_reference(obj)
        self.object = obj
        self.spec = dig_map(obj, "spec")
        self.name = release_name(obj)
        self.namespace = text(self.spec, "targetNamespace") or namespace_of(obj)
        self.storage_namespace = text(self.spec, "storageNamespace") or namespace_of(obj)
        self.place = (self.name, self.namespace, self.storage_namespace)
        self._inputs = inputs
        self._caveats: list[str] = []
        self._finder = finder or ChartFinder(obj, inputs)
        with as_in_flux(always=True):
            self.values = self._values()
        #: Equal for two revisions when helm-controller has nothing to do between them.
        self.identity = (
            self._finder.identity(),
            self.values,
            self.place,
            [self.spec.get(name) for name in ("postRenderers", "commonMetadata", "kubeConfig")],
        )

    @cached_property
    def chart(self) -> ChartArtifact:
        if has_unknown([self.name, self.namespace, self.spec.get("chart"), self.spec.get("chartRef")]):
            raise NotYetError("its name or its chart depends on a value that presync cannot read", warns=True)
        with as_in_flux():
            return self._finder.fetch()

    def render(self, target: Target) -> Render:
        action = dig_map(self.spec, "upgrade" if target.upgrade else "install")
        values = merged(self._stored_values(), self.values) if action.get("preserveValues") else self.values
        render = self._kept(values, bool(action.get("disableSchemaValidation")), target)
        if isinstance(render, FluxRenderError):
            raise self._failure(render, values)
        caveats = (Unchecked(ref_of(self.object), caveat, standing=True) for caveat in self._caveats)
        unchecked = (*render.unchecked, *self._finder.ungated(), *caveats)
        return replace(render, unchecked=unchecked, third_party=self._finder.is_third_party)

    def _kept(self, values: Obj, skips_schema: bool, target: Target) -> Render | FluxRenderError:
        chart, context = self.chart, self._inputs.shop
        if not self._finder.names_by_content:
            return self._render(values, skips_schema, target)
        recipe = (
            (chart.root.name, chart.directory.relative_to(chart.root), chart.metadata.get("version")),
            (key_of(self.object), self.spec, values, context.controllers.helm3_defaults),
            (replace(target, previous=None), target.previous and target.previous.values),
        )
        return context.cache.get(
            hashlib.sha256(ascii(recipe).encode()).digest(),
            lambda: self._render(values, skips_schema, target),
            _weight,
            lasting=True,
        )

    def _render(self, values: Obj, skips_schema: bool, target: Target) -> Render | FluxRenderError:
        source = HelmSource(
            self.chart.directory,
            self.name,
            root=self.chart.root,
            values=(json.dumps(values, ensure_ascii=False).encode(),),
            skip_schema_validation=skips_schema,
            version=str(self.chart.metadata.get("version") or ""),
        )
        try:
            with as_in_flux():
                render = source.render(target)
                manifests = self._post_rendered(render.manifests, target)
        except FluxRenderError as error:
            return FluxRenderError(error.message, file=error.file, line=error.line)
        if has_unknown(self.spec) or has_unknown(values):
            manifests = [with_stand_ins_listed(manifest) for manifest in manifests]
        return replace(render, manifests=tuple(manifests))

    def _failure(self, error: FluxRenderError, values: Obj) -> PresyncError:
        """helm-controller has the real values and can ask the cluster, so it may get past this."""
        if has_unknown(values) and (unread := self._inputs.shop.unread):
            return self._inputs.forbidden(min(unread), f"the chart got stand-ins, and refuses them ({error})")
        if has_unknown(values):
            reason = f"it fails with stand-ins for the values that presync cannot read: {error}"
            return NotYetError(reason, warns=True)
        file = generator.inside(self.chart.directory, error.file or "")
        looks_up = file.is_file() and b"lookup " in file.read_bytes()
        return (RenderError if looks_up else FluxRenderError)(error.message, file=error.file, line=error.line)

    def _values(self) -> Obj:
        inline = clone(dig_map(self.spec, "values"))
        values: Obj = {}
        for reference in dig_maps(self.spec, "valuesFrom"):
            key = Key("", text(reference, "kind"), namespace_of(self.object), text(reference, "name"))
            content = self._content(key, reference)
            if content is None:
                continue
            if target := text(reference, "targetPath"):
                values, read = merged(values, inline), [content]
                set_target(values, target, content, literal=bool(reference.get("literal")))
            elif content == UNKNOWN and key in self._inputs.shop.unread:
                raise self._inputs.forbidden(key, "it does not know the release's values")
            elif content == UNKNOWN:
                raise NotYetError(f"presync cannot read its values in {key}", warns=True)
            else:
                document = load_mapping(content, str(key), self._inputs.shop.config.render)
                values, read = merged(values, document), [string for _, string in strings(document)]
            if key.kind == "Secret":
                self._inputs.shop.secrets.update(read)
        return merged(values, inline)

    def _content(self, key: Key, reference: Obj) -> str | None:
        entries = self._inputs.entries(key)
        if entries.caveat:
            self._caveats.append(f"valuesFrom: {entries.caveat}")
        if not entries.readable:
            return UNKNOWN
        name = text(reference, "valuesKey") or "values.yaml"
        content = (entries.data or {}).get(name)
        if content is not None or reference.get("optional"):
            return content
        if key in self._inputs.rendered:
            raise RenderError(f"valuesFrom: {key} has no key {name!r}")
        what = (
            f"{key}, which {self._inputs.absence(key)}"
            if entries.data is None
            else f"{name!r} in {key}, which is not there yet"
        )
        raise NotYetError(f"its values come from {what}", warns=True)

    def _stored_values(self) -> Obj:
        records = self._inputs.shop.state.find(releases.history_query(self.name, self.storage_namespace))
        baseline = releases.baseline(releases.history(records))
        return dig_map(baseline.record, "config") if baseline else {}

    def _post_rendered(self, manifests: Sequence[Manifest], target: Target) -> list[Manifest]:
        default = "nohooks" if self._inputs.shop.controllers.helm3_defaults else "combined"
        with_hooks = (self.spec.get("postRenderStrategy") or default) != "nohooks"
        crds, untouched, rendered = [], [], []
        for manifest in manifests:
            if manifest.chart_crd:
                crds.append(manifest)
            elif helm_hook(manifest.object) and not with_hooks:
                untouched.append(manifest)
            else:
                rendered.append(manifest)
        for renderer in dig_maps(self.spec, "postRenderers"):
            if rendered and (edits := dig_map(renderer, "kustomize")):
                rendered = _kustomized(rendered, edits, target)
        common = dig_map(self.spec, "commonMetadata")
        origin = {
            f"{HELM_GROUP}/name": name_of(self.object),
            f"{HELM_GROUP}/namespace": namespace_of(self.object),
        }
        labels, annotations = dig_map(common, "labels") | origin, dig_map(common, "annotations")
        return [
            *(replace(each, object=with_metadata(each.object, labels=origin)) for each in crds),
            *(
                replace(each, object=with_metadata(each.object, labels=labels, annotations=annotations))
                for each in rendered
            ),
            *untouched,
        ]


def _weight(render: Render | FluxRenderError) -> int:
    if isinstance(render, FluxRenderError):
        return len(render.message)
    return weight_of(render.manifests) + sum(
        map(len, render.applied.files.values() if render.applied else ())
    )


def _kustomized(manifests: list[Manifest], edits: Obj, target: Target) -> list[Manifest]:
    content = {
        "resources": ["helm-output.yaml"],
        **{name: dig_maps(edits, name) for name in ("patches", "images")},
    }
    with sandbox(target.settings) as box:
        documents = (json.dumps(manifest.object, ensure_ascii=False) for manifest in manifests)
        box.write("helm-output.yaml", "\n---\n".join(documents).encode())
        box.write("kustomization.yaml", json.dumps(generator.HEADER | content, ensure_ascii=False).encode())
        try:
            with as_in_flux():
                result = KustomizeSource(box.directory, box.directory).render(target).manifests
        except RenderError as error:
            raise type(error)(f"its post-renderer fails: {error.message}") from None
    before = {key_of(manifest.object): manifest for manifest in manifests}
    return [replace(before.get(key_of(each.object), Manifest({})), object=each.object) for each in result]
