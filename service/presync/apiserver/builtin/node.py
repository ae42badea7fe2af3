"""RuntimeClasses. See `ValidateRuntimeClassUpdate` in pkg/apis/node/validation."""

from presync.apiserver.write import immutable_fields
from presync.model.objects import GroupKind

RULES = {GroupKind("node.k8s.io", "RuntimeClass"): immutable_fields("handler")}
