"""What several plugins ask of a request."""

from presync.apiserver.admission.plugin import Attributes
from presync.model.objects import GroupKind, Obj


def created(request: Attributes, kind: GroupKind) -> Obj | None:
    """The object, if the request creates one of this kind."""
    return request.object if request.operation == "CREATE" and request.key[:2] == kind else None
