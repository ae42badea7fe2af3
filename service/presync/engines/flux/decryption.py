"""Whether kustomize-controller is known to have a key for a SOPS file."""

from collections.abc import Iterator, Mapping

from presync.engines.flux.unknown import strings
from presync.model.findings import Unchecked
from presync.model.objects import Obj, Ref
from presync.render.revisions.tree import Tree

#: The field that names a key, in SOPS's entries for age, PGP, AWS, Google Cloud, Azure and Vault.
_KEY_FIELDS = ("recipient", "fp", "arn", "resource_id", "name", "key_name")


def keys_of(obj: Obj) -> frozenset[str]:
    """The keys that an object is encrypted for, any one of which opens it."""
    return frozenset(value for path, value in strings(obj.get("sops")) if path and path[-1] in _KEY_FIELDS)


def unproven_keys(keys: Mapping[Ref, frozenset[str]], earlier: Tree) -> Iterator[Unchecked]:
    """presync reads no private key, so only a file that Flux already opens proves that it has one."""
    if not keys:
        return
    encrypted = [content for content in map(earlier.text, earlier.names) if "ENC[AES256_GCM," in content]
    for ref, own in keys.items():
        if not any(key in content for key in own for content in encrypted):
            reason = (
                f"it is encrypted for {min(own)}, which no file of the revision in force is. "
                "Flux will fail unless it has that key"
            )
            yield Unchecked(ref, reason, warns=True)
