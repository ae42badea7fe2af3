"""The marks by which Argo CD knows an app's objects."""

from dataclasses import dataclass

from presync.model.kinds import CRD
from presync.model.objects import Obj, annotations_of, key_of, labels_of, with_metadata
from presync.model.owners import ARGOCD_TRACKING, INSTANCE, owners_of

_INSTALLATION_ID = "argocd.argoproj.io/installation-id"
_LONGEST_LABEL = 63


@dataclass(frozen=True, slots=True)
class Tracking:
    #: `annotation`, `label` or `annotation+label`.
    method: str = "annotation"
    label: str = INSTANCE
    installation: str = ""

    def stamped(self, obj: Obj, app: str, namespace: str) -> Obj:
        """`obj` as `app` sends it. `namespace` is the destination's, which a cluster-scoped id names."""
        key = key_of(obj)
        if key.group_kind == CRD:
            return obj
        if self.method == "label":
            return with_metadata(obj, labels={self.label: app})
        marks = {ARGOCD_TRACKING: f"{app}:{key.group}/{key.kind}:{key.namespace or namespace}/{key.name}"}
        if self.installation:
            marks[_INSTALLATION_ID] = self.installation
        labels = {self.label: app[:_LONGEST_LABEL].rstrip("-_.")} if self.method == "annotation+label" else {}
        return with_metadata(obj, labels=labels, annotations=marks)

    def app_of(self, live: Obj) -> str:
        """The app of this installation that tracks `live`, if any."""
        if self.method == "label":
            return str(labels_of(live).get(self.label) or "")
        if self.installation and annotations_of(live).get(_INSTALLATION_ID) != self.installation:
            return ""
        return next((owner.name for owner in owners_of(live) if owner == owner.argocd(owner.name)), "")
