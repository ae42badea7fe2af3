"""Whole objects inside a custom resource. See `validateEmbeddedResource` in apiextensions-apiserver."""

from presync.apiserver.builtin import checks, metadata
from presync.apiserver.builtin.decoding import Decoder, wrong_type
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.schema import Schema
from presync.model.objects import Obj
from presync.model.paths import Path


def violations(resource: Obj, path: Path, object_meta: Schema, unknown: list[Path]) -> Refusals:
    """No old fault may stay. The fields that `metadata` does not have are added to `unknown`."""
    for name in ("apiVersion", "kind"):
        text = resource.get(name)
        if text in (None, ""):
            yield invalid((*path, name), "it is required")
        elif type(text) is not str:
            yield wrong_type((*path, name), "string", text)
        elif name == "apiVersion" and text.count("/") > 1:
            yield invalid((*path, name), "it must be a version, after an optional group and /", text)
        elif name == "kind" and not checks.SERVICE_NAME.allows(text.lower()):
            yield invalid((*path, name), f"in lower case, it must be {checks.SERVICE_NAME.wanted}", text)
    if resource.get("metadata") is None:
        return
    decoder, path = Decoder(unknown=unknown), (*path, "metadata")
    meta = decoder.decode(resource["metadata"], object_meta, None, path)
    if decoder.faults:
        yield from decoder.faults
        return
    yield from metadata.object_meta(meta, path)
    for name, syntax in (("name", checks.PATH_SEGMENT), ("namespace", checks.DNS_LABEL)):
        if text := meta.get(name):
            yield from syntax.check(text, (*path, name))
