"""The steps that the server takes with a custom resource."""

from presync.apiserver.builtin import checks, metadata
from presync.apiserver.builtin.decoding import Decoder
from presync.apiserver.custom import embedded
from presync.apiserver.custom.nodes import UNPAIRED, Node
from presync.apiserver.custom.rules import RuleRunner
from presync.apiserver.custom.shaping import Shaper
from presync.apiserver.custom.validation import violations
from presync.apiserver.handler import Handler, Validation
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.schema import ANY, Schema
from presync.apiserver.write import Write
from presync.model.objects import Obj, dig, dig_map, dig_maps

_METADATA = ("metadata",)


class CustomHandler(Handler):
    strategic = False

    def __init__(self, version: Obj | None, object_meta: Schema) -> None:
        """`version` is the CRD's entry for the manifest's version. Without one, any field is allowed."""
        self.schema = Schema(dig(version, "schema", "openAPIV3Schema") or ANY.raw)
        #: What the CRD itself says of `metadata`, which may restrict the name.
        self._own_meta = self.schema.fields.get("metadata")
        self.schema.fields["metadata"] = self._object_meta = object_meta
        self._scale = dig_map(version, "subresources", "scale")
        self.keeps_status = version is None or dig(version, "subresources", "status") is not None
        self._is_defined = version is not None

    @classmethod
    def of(cls, crd: Obj | None, api_version: str, object_meta: Schema) -> "CustomHandler":
        name = api_version.rpartition("/")[2]
        versions = (each for each in dig_maps(crd, "spec", "versions") if each.get("name") == name)
        # A CRD from before pruning existed may still switch it off, and its schema is then only partial.
        is_partial = dig(crd, "spec", "preserveUnknownFields")
        return cls(None if is_partial else next(versions, None), object_meta)

    def normal_form(self, obj: Obj) -> Obj:
        return obj | {"metadata": Decoder(lenient=True).decode(dig_map(obj, "metadata"), self._object_meta)}

    def review(self, write: Write, *, applied: bool) -> Validation:
        decoder, shaper = Decoder(), Shaper(drops_nulls=not applied)
        meta = decoder.decode(
            write.new.get("metadata"), self._object_meta, write.old.get("metadata"), _METADATA
        )
        write.new = shaper.shape(write.new | {"metadata": meta or {}}, self.schema)
        if self.keeps_status:
            write.new = metadata.with_bookkeeping(write.new, write.old, status=True)
        refusals = decoder.faults or list(metadata.object_meta(meta, _METADATA))
        if write.old:
            refusals += metadata.transition(write)
        elif self._is_defined:
            refusals += metadata.check_name(write.new, checks.SUBDOMAIN)
        if not self._is_defined:
            write.unchecked.append(
                "presync has no CRD schema for it, so neither its fields nor its rules were checked"
            )

        # The server reads the stored object through today's schema, which this sync may have changed.
        old = Shaper(drops_nulls=True).shape(write.old, self.schema) if write.old else UNPAIRED
        nodes, ratchets = [Node(write.new, old, self.schema, ())], write.version >= (1, 30)
        if self._own_meta and self._own_meta.fields and dig(meta, "name"):
            nodes.append(Node(meta, dig(old, "metadata") or UNPAIRED, self._own_meta, _METADATA))
        for node in nodes:
            refusals += violations(node, ratchets=ratchets, minor=write.version.minor)
        for path, resource in shaper.embedded:
            refusals += embedded.violations(resource, path, self._object_meta, decoder.unknown)
        refusals += self._replicas(write.new)
        for node in () if refusals else nodes:
            refusals += RuleRunner(ratchets, write.unchecked).run(node)
        return Validation(refusals, decoder.unknown + shaper.unknown)

    def _replicas(self, obj: Obj) -> Refusals:
        """Mirrors `ValidateScaleSpec`, which lets no old value stay."""
        if dotted := self._scale.get("specReplicasPath"):
            path = tuple(str(dotted).removeprefix(".").split("."))
            count = dig(obj, *path)
            if count is not None and not (type(count) in (int, float) and count % 1 == 0 <= count < 2**31):
                yield invalid(
                    path, "as the count that scales the object, it must be an integer from 0 up", count
                )
