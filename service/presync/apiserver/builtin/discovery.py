"""EndpointSlices. See `ValidateEndpointSliceUpdate` in pkg/apis/discovery/validation."""

from presync.apiserver.write import immutable_fields
from presync.model.objects import GroupKind

RULES = {GroupKind("discovery.k8s.io", "EndpointSlice"): immutable_fields("addressType")}
