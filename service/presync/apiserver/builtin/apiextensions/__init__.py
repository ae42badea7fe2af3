"""CustomResourceDefinitions. See `ValidateCustomResourceDefinition` in apiextensions-apiserver."""

from presync.apiserver.builtin import checks
from presync.apiserver.builtin.admissionregistration import webhook_client
from presync.apiserver.builtin.apiextensions import definition
from presync.apiserver.refusals import Refusals
from presync.apiserver.write import KindRules, Write
from presync.model import kinds


def _schemas(write: Write) -> Refusals:
    """Few syncs change a CRD, so the others are spared this import."""
    from presync.apiserver.builtin.apiextensions import schemas

    return schemas.review(write)


RULES = {kinds.CRD: KindRules(_schemas, definition.validate, definition.transition)}

CHECKS: dict[str, checks.Check] = {
    "apiextensions.v1.CustomResourceColumnDefinition": definition.column,
    "apiextensions.v1.CustomResourceDefinitionNames": definition.names,
    "apiextensions.v1.CustomResourceDefinitionVersion": definition.version,
    "apiextensions.v1.CustomResourceSubresourceScale": definition.scale,
    "apiextensions.v1.WebhookClientConfig": webhook_client,
}
