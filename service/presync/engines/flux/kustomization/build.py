"""Renders one Kustomization as kustomize-controller does, up to the objects that it sends."""

import json
import re
from dataclasses import dataclass, replace

from presync.config.render import RenderSettings
from presync.engines.flux.api import KUSTOMIZE_GROUP, source_of, text
from presync.engines.flux.inputs import Arrival, Files, Inputs, RenderContext
from presync.engines.flux.kustomization import generator
from presync.engines.flux.kustomization.variables import Variables, variables_of
from presync.engines.flux.unknown import UNKNOWN, strings, with_stand_ins_listed, without_ciphertext
from presync.errors import LimitError, RenderError
from presync.manifests.documents import load_documents
from presync.manifests.source import Manifest, Render, Target
from presync.model import secrets
from presync.model.findings import Unchecked
from presync.model.objects import (
    Obj,
    annotations_of,
    dig,
    dig_map,
    key_of,
    labels_of,
    name_of,
    namespace_of,
    ref_of,
    with_metadata,
)
from presync.model.paths import replaced
from presync.render.kustomize import KustomizeSource

_SEPARATOR = re.compile(r"^---\n", re.MULTILINE)
_CONTENT_HASH = re.compile(r"-[bcdfghkmt2456789]{10}$")


@dataclass(frozen=True)
class KustomizationBuild:
    """A finished render, and a `Source` that gives it."""

    manifests: tuple[Manifest, ...]
    unchecked: tuple[Unchecked, ...]
    #: Objects that Flux will apply, but whose name or namespace presync cannot know.
    nameless: tuple[Manifest, ...]
    arrivals: tuple[Arrival, ...]

    def render(self, target: Target) -> Render:
        return Render(self.manifests, self.unchecked)


def build(kustomization: Obj, inputs: Inputs) -> KustomizationBuild:
    inputs.refuse_denied_reference(kustomization)
    source = source_of(kustomization)
    files = inputs.files(source, kustomization)
    variables = variables_of(kustomization, inputs)
    recipe = repr((files.artifact.digest, key_of(kustomization), kustomization.get("spec"), variables))
    if recipe not in inputs.shop.builds:
        inputs.shop.builds[recipe] = _manifests(kustomization, files, variables, inputs.shop)
    manifests: list[Manifest] = inputs.shop.builds[recipe]

    nameless = tuple(each for each in manifests if _is_nameless(each.object))
    unchecked = (
        *inputs.ungated(source, kustomization),
        *(Unchecked(ref_of(kustomization), caveat, standing=True) for caveat in variables.caveats),
        *(
            Unchecked(
                ref_of(each.object)._replace(name=""),
                "one is named after a value that presync cannot read",
                standing=True,
            )
            for each in nameless
        ),
    )
    named = tuple(each for each in manifests if not _is_nameless(each.object))
    return KustomizationBuild(named, unchecked, nameless, files.arrivals)


def _manifests(
    kustomization: Obj, files: Files, variables: Variables, context: RenderContext
) -> list[Manifest]:
    spec, settings = dig_map(kustomization, "spec"), context.config.render
    built = {name: spec.get(name) for name in generator.BUILD_FIELDS}
    output = context.cache.get(
        (files.artifact.digest, json.dumps(built, sort_keys=True)),
        lambda: _kustomize(files, spec, context),
        len,
    )
    path = text(spec, "path") or "./"
    manifests, size = [], 0
    for document in _SEPARATOR.split(output):
        expanded = _substituted(document, variables, path, settings)
        if (size := size + len(expanded)) > settings.max_output_bytes:
            raise LimitError(
                f"the render is over {settings.max_output_bytes:,} bytes (render.maxOutputBytes)"
            )
        manifests += _load(expanded, path, settings)
    manifests = [
        _as_sent(_decrypted(manifest, spec), kustomization)
        for manifest in manifests
        if not manifest.object["apiVersion"].startswith("kustomize.config.k8s.io/")
    ]
    return [with_stand_ins_listed(manifest) for manifest in _without_content_hashes(manifests)]


def _kustomize(files: Files, spec: Obj, context: RenderContext) -> str:
    target = Target("", context.state.version, (), context.config.render)
    with generator.prepared(files.root, spec, context.config.render) as directory:
        return KustomizeSource(directory, files.root, unrestricted=True).text(target).decode()


def _load(document: str, path: str, settings: RenderSettings) -> list[Manifest]:
    """Lines of kustomize's output mean nothing to the author, so only the path is given."""
    try:
        return [replace(manifest, location=path) for manifest in load_documents(document, path, settings)]
    except RenderError as error:
        error.line = None
        raise


def _substituted(document: str, variables: Variables, path: str, settings: RenderSettings) -> str:
    """Flux substitutes in kustomize's own text, where a needless quote is gone: `"${n}"` can become 3."""
    if not (variables.apply and "$" in document):
        return document
    obj = _load(document, path, settings)[0].object
    if "disabled" in (
        each.get(f"{KUSTOMIZE_GROUP}/substitute") for each in (labels_of(obj), annotations_of(obj))
    ):
        return document
    try:
        return variables.expand(document)
    except RenderError as error:
        raise type(error)(f"postBuild fails for {ref_of(obj)}: {error.message}", file=path) from None


def _decrypted(manifest: Manifest, spec: Obj) -> Manifest:
    obj = manifest.object
    if text(annotations_of(obj), f"{KUSTOMIZE_GROUP}/decrypt").lower() == "disabled":
        return manifest
    if text(spec, "decryption", "provider") == "sops":
        return without_ciphertext(manifest)
    if secrets.is_secret(obj) and "sops" in obj:
        raise RenderError(f"{ref_of(obj)} is encrypted with SOPS, and spec.decryption is not set")
    return manifest


def _as_sent(manifest: Manifest, kustomization: Obj) -> Manifest:
    obj = {key: value for key, value in manifest.object.items() if key != "status"}
    unknown = manifest.unknown
    if secrets.is_secret(obj) and (plain := dig_map(obj, "stringData")):
        if not all(isinstance(value, str) for value in plain.values()):
            return _labelled(manifest, obj, kustomization)
        del obj["stringData"]
        obj["data"] = dig_map(obj, "data") | {key: secrets.encode(value) for key, value in plain.items()}
        unknown = tuple(
            replace(each, path=("data", *each.path[1:])) if each.path[0] == "stringData" else each
            for each in unknown
        )
    return _labelled(replace(manifest, unknown=unknown), obj, kustomization)


def _labelled(manifest: Manifest, obj: Obj, kustomization: Obj) -> Manifest:
    common = dig_map(kustomization, "spec", "commonMetadata")
    owner = {
        f"{KUSTOMIZE_GROUP}/name": name_of(kustomization),
        f"{KUSTOMIZE_GROUP}/namespace": namespace_of(kustomization),
    }
    labels = owner | dig_map(common, "labels")
    return replace(
        manifest, object=with_metadata(obj, labels=labels, annotations=dig_map(common, "annotations"))
    )


def _without_content_hashes(manifests: list[Manifest]) -> list[Manifest]:
    """A Secret generated from an encrypted file is named after the plain text, wherever it is mentioned."""
    names = {
        name_of(manifest.object)
        for manifest in manifests
        if manifest.unknown
        and secrets.is_secret(manifest.object)
        and _CONTENT_HASH.search(name_of(manifest.object))
    }
    if not names:
        return manifests
    result = []
    for manifest in manifests:
        obj = manifest.object
        for path, string in strings(obj):
            if string in names:
                obj = replaced(obj, path, _CONTENT_HASH.sub(f"-{UNKNOWN}", string))
        result.append(replace(manifest, object=obj))
    return result


def _is_nameless(obj: Obj) -> bool:
    return any(UNKNOWN in str(dig(obj, "metadata", field)) for field in ("name", "namespace"))
