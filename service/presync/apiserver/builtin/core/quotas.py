"""ResourceQuotas. See `ValidateResourceQuotaUpdate` in pkg/apis/core/validation."""

from presync.apiserver.refusals import Refusals, immutable
from presync.apiserver.write import KindRules, Write
from presync.model.objects import GroupKind, dig


def _quota_transition(write: Write) -> Refusals:
    old, new = dig(write.old, "spec", "scopes"), dig(write.new, "spec", "scopes")
    if set(old or ()) != set(new or ()):
        yield immutable(("spec", "scopes"), "spec.scopes is immutable", old, new)


RULES = {GroupKind("", "ResourceQuota"): KindRules(transition=_quota_transition)}
