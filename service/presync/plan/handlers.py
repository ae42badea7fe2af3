"""The API server's handler of each kind, as it will be once the sync's CRDs are in."""

from presync.apiserver.handlers import Handlers
from presync.apiserver.write import RelatedObjects
from presync.model.kinds import CRD
from presync.plan.plan import Plan


def handlers_of(plan: Plan) -> Handlers:
    crds = (step for step in plan.of_kind(CRD) if step.treatment and not step.treatment.skip)
    sent = {step.key: step.manifest.object for step in crds if step.manifest}
    return Handlers(RelatedObjects(plan.reader, sent))
