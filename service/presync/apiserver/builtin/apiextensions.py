"""CustomResourceDefinitions. See `ValidateCustomResourceDefinition` in apiextensions-apiserver."""

from presync.apiserver.builtin import checks
from presync.apiserver.builtin.admissionregistration import webhook_client
from presync.apiserver.refusals import Refusals, immutable, invalid
from presync.apiserver.write import KindRules, Write, frozen
from presync.model import kinds
from presync.model.objects import dig, dig_maps, name_of


def _validate_crd(write: Write) -> Refusals:
    spec, versions = write.new["spec"], dig_maps(write.new, "spec", "versions")
    yield from checks.required(spec["names"], ("spec", "names"), "plural", "kind")
    if not write.old and name_of(write.new) != (wanted := f"{spec['names']['plural']}.{spec['group']}"):
        yield invalid(("metadata", "name"), f"it must be {wanted}", name_of(write.new))
    yield from checks.unique(versions, ("spec", "versions"), "name")
    if sum(version["storage"] for version in versions) != 1:
        yield invalid(("spec", "versions"), "exactly one version must have storage: true")
    for index, version in enumerate(versions):
        if dig(version, "schema", "openAPIV3Schema") is None:
            yield invalid(("spec", "versions", index, "schema", "openAPIV3Schema"), "it is required")
    if spec["conversion"]["strategy"] != "Webhook":
        path = ("spec", "conversion")
        yield from checks.forbidden(spec["conversion"], path, "webhook", "unless the strategy is Webhook")


def _crd_transition(write: Write) -> Refusals:
    yield from frozen("spec.group", "spec.names.plural")(write)
    conditions = {
        each.get("type"): each.get("status") for each in dig_maps(write.old, "status", "conditions")
    }
    if conditions.get("Established", "True") == "True":
        yield from frozen("spec.scope", "spec.names.kind")(write)
    old, new = (
        [each["name"] for each in dig_maps(obj, "spec", "versions")] for obj in (write.old, write.new)
    )
    storage = [each["name"] for each in dig_maps(write.old, "spec", "versions") if each["storage"]]
    stored = dig(write.old, "status", "storedVersions") or storage
    if dropped := [name for name in stored if name not in new]:
        detail = f"objects may still be stored as {', '.join(dropped)}, which status.storedVersions lists"
        yield immutable(("spec", "versions"), detail, old, new)


RULES = {kinds.CRD: KindRules(validate=_validate_crd, transition=_crd_transition)}

CHECKS: dict[str, checks.Check] = {"apiextensions.v1.WebhookClientConfig": webhook_client}
