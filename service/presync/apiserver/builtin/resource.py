"""resource.k8s.io. See pkg/apis/resource/validation."""

from presync.apiserver.write import immutable_fields
from presync.model.objects import GroupKind

_GROUP = "resource.k8s.io"


RULES = {
    GroupKind(_GROUP, "ResourceClaim"): immutable_fields("spec"),
    GroupKind(_GROUP, "ResourceClaimTemplate"): immutable_fields("spec"),
    GroupKind(_GROUP, "ResourceSlice"): immutable_fields("spec.driver", "spec.nodeName", "spec.pool.name"),
}
