"""admissionregistration.k8s.io. See pkg/apis/admissionregistration/validation."""

from presync.apiserver.builtin import checks
from presync.apiserver.refusals import Refusals
from presync.model.objects import Obj
from presync.model.paths import Path


def webhook_client(config: Obj, path: Path) -> Refusals:
    return checks.exactly_one(config, path, ("url", "service"))


CHECKS: dict[str, checks.Check] = {"admissionregistration.v1.WebhookClientConfig": webhook_client}
