"""Renders one Kustomization as kustomize-controller does, up to the objects that it sends."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from presync.config.render import RenderSettings
from presync.engines.flux.api import KUSTOMIZE_GROUP, source_of, text
from presync.engines.flux.decryption import keys_of
from presync.engines.flux.failures import FluxRenderError, as_in_flux
from presync.engines.flux.inputs import Arrival, BuildFiles, Inputs, RenderContext
from presync.engines.flux.kustomization import generator
from presync.engines.flux.kustomization.variables import Variables, variables_of
from presync.engines.flux.unknown import UNKNOWN, strings, with_stand_ins_listed, without_ciphertext
from presync.errors import LimitError, RenderError
from presync.lazy import cached_property
from presync.manifests.documents import load_documents
from presync.manifests.source import Manifest, Render, Target
from presync.model import secrets
from presync.model.consumers import label_prefix
from presync.model.findings import Unchecked
from presync.model.objects import (
    Key,
    Obj,
    Ref,
    annotations_of,
    dig,
    dig_map,
    group_kind_of,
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
    #: The SOPS keys that each encrypted object is for.
    sops_keys: Mapping[Ref, frozenset[str]] = field(default_factory=dict)
    #: That of the files which it was built from.
    files_digest: str = ""

    @cached_property
    def keys(self) -> frozenset[Key]:
        return frozenset(key_of(each.object) for each in self.manifests)

    def render(self, target: Target) -> Render:
        return Render(self.manifests, self.unchecked)


def build(kustomization: Obj, inputs: Inputs) -> KustomizationBuild:
    inputs.refuse_denied_reference(kustomization)
    source = source_of(kustomization)
    files = inputs.build_files(source, kustomization)
    variables = variables_of(kustomization, inputs)
    given = (variables.apply, variables.strict, variables.values, variables.unread, variables.absent)
    recipe = repr((files.digest, key_of(kustomization), kustomization.get("spec"), given))
    built = inputs.shop.cache.get(
        hashlib.sha256(recipe.encode(errors="replace")).digest(),
        lambda: _built(kustomization, files, variables, inputs.shop),
        lambda each: weight_of((*each.manifests, *each.nameless)),
        lasting=True,
    )
    unchecked = (
        *inputs.ungated(source, kustomization),
        *(Unchecked(ref_of(kustomization), caveat, standing=True) for caveat in variables.caveats),
        *built.unchecked,
    )
    return replace(built, unchecked=unchecked, arrivals=files.arrivals, files_digest=files.digest)


def weight_of(manifests: Iterable[Manifest]) -> int:
    """About the bytes that parsed manifests take."""
    return 4 * sum(len(repr(each.object)) for each in manifests)


def _built(
    kustomization: Obj, files: BuildFiles, variables: Variables, context: RenderContext
) -> KustomizationBuild:
    spec = dig_map(kustomization, "spec")
    edits = json.dumps({name: spec.get(name) for name in generator.BUILD_FIELDS}, sort_keys=True)
    output = context.cache.get(
        (files.digest, edits),
        lambda: _kustomize(files, spec, context),
        lambda each: len(str(each)),
        lasting=True,
    )
    if isinstance(output, FluxRenderError):
        raise FluxRenderError(output.message, file=output.file, line=output.line)
    with as_in_flux(always=True):
        loaded = _manifests(output, text(spec, "path") or "./", variables, context.config.render)
        sent = [as_sent(_decrypted(manifest, spec), kustomization) for manifest in loaded]
    manifests = [with_stand_ins_listed(manifest) for manifest in _without_content_hashes(sent)]
    nameless = tuple(each for each in manifests if _is_nameless(each.object))
    reason = "one is named after a value that presync cannot read"
    return KustomizationBuild(
        tuple(each for each in manifests if not _is_nameless(each.object)),
        tuple(Unchecked(ref_of(each.object)._replace(name=""), reason, standing=True) for each in nameless),
        nameless,
        (),
        {
            ref_of(each.object): keys
            for each, one in zip(loaded, sent, strict=True)
            if one.unknown and (keys := keys_of(each.object))
        },
    )


def _manifests(output: str, path: str, variables: Variables, settings: RenderSettings) -> list[Manifest]:
    manifests, size = [], 0
    for document in _SEPARATOR.split(output):
        expanded = _substituted(document, variables, path, settings)
        if (size := size + len(expanded)) > settings.max_output_bytes:
            raise LimitError(
                f"the render is over {settings.max_output_bytes:,} bytes (render.maxOutputBytes)"
            )
        manifests += _load(expanded, path, settings)
    return [
        each for each in manifests if not each.object["apiVersion"].startswith("kustomize.config.k8s.io/")
    ]


def _kustomize(files: BuildFiles, spec: Obj, context: RenderContext) -> str | FluxRenderError:
    """A refusal follows from the files as an output does, so it is kept like one."""
    target, root = Target("", context.state.version, (), context.config.render), files.lay_out()
    try:
        with contextlib.ExitStack() as stack, as_in_flux():
            with as_in_flux(always=True):
                directory = stack.enter_context(generator.prepared(root, spec, context.config.render))
            return KustomizeSource(directory, root, unrestricted=True).text(target).decode()
    except FluxRenderError as error:
        return FluxRenderError(error.message, file=error.file, line=error.line)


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


def as_sent(manifest: Manifest, kustomization: Obj) -> Manifest:
    """With the labels of the Kustomization or ResourceSet, and normalised as fluxcd/pkg/ssa does."""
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
    prefix = label_prefix(group_kind_of(kustomization))
    owner = {f"{prefix}/name": name_of(kustomization), f"{prefix}/namespace": namespace_of(kustomization)}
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
