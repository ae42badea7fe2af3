"""Live objects as a cluster would hold them after an apply and some edits, with no cluster."""

from presync.apiserver.merge.fields import owned_by_writer
from presync.apiserver.schema import ANY, builtin_types
from presync.apiserver.tables import nearest_minor
from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.engines.offline import OfflineApply, saved_state
from presync.manifests.source import Manifest
from presync.model.objects import dig, in_namespace, key_of
from presync.model.paths import replaced
from presync.model.version import DEFAULT_VERSION
from presync.pipeline import Request, check
from tests.rules.merges.engines import RULES
from tests.support.apps import from_cluster
from tests.support.checks import Given, saved

_MANAGED = ("metadata", "managedFields")


def applied(obj, applier=KubectlApplier):
    state = saved_state([Manifest(obj)], OfflineApply("prod", applier))
    return from_cluster(state.get(key_of(in_namespace(obj, "prod"))) or state.get(key_of(obj)))


def edited(live, path, value, manager="kubectl-edit", subresource=""):
    """`manager` sets one value, and so takes it from whoever owned it."""
    types = builtin_types(nearest_minor(DEFAULT_VERSION))
    schema = types.of_kind(live["apiVersion"], live["kind"]) or ANY
    result = replaced(live, path, value)
    everything, steps = owned_by_writer(result, schema, applied=True), []
    for part in path:
        names = [name for name in dig(everything, *steps) if name != "."]
        steps.append(names[part] if isinstance(part, int) else f"f:{part}")
    entries = [replaced(entry, ("fieldsV1", *steps), None) for entry in dig(live, *_MANAGED)]
    fields = replaced({}, tuple(steps), dig(everything, *steps))
    entry = {"manager": manager, "operation": "Update", "subresource": subresource, "fieldsV1": fields}
    return replaced(result, _MANAGED, [*entries, entry])


def findings(desired, live, applier=None):
    source = Given(tuple(map(Manifest, desired)))
    request = Request("shop", "prod", source, applier or KubectlApplier(), rules=RULES)
    verdict = check(request, saved(live), Config())
    assert verdict.error is None, verdict.error
    assert not [each for each in verdict.unchecked if each.warns], verdict.unchecked
    return verdict.findings


def outcomes(desired, live, applier=None):
    return [(each.severity, each.rule, each.field) for each in findings(desired, live, applier)]
