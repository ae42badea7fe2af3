"""Short ways to ask `ApiServer`, and small objects to ask it about."""

from presync.apiserver.server import ApiServer
from presync.apiserver.tables import builtin_catalog
from presync.model.apply import ApplyRequest, Method
from presync.model.objects import key_of
from presync.model.paths import replaced, spell
from presync.model.version import KubeVersion
from presync.state.reader import Reader
from presync.state.saved import SavedState
from tests.support.objects import claim, job, manifest, service, with_meta, with_spec, workload

CLIENT, SERVER, HELM, REPLACE = Method.CLIENT, Method.SERVER, Method.HELM, Method.REPLACE
POD = "spec.template.spec"
APP = f"{POD}.containers.0"
_APP = {"name": "app", "image": "app:1"}


class _WholeState(SavedState):
    """Objects as they were read from a cluster, with nothing hidden."""

    complete = True


def server(*, version="1.34", live=(), rendered=(), complete=False):
    version = KubeVersion.parse(version)
    catalog = builtin_catalog(version).with_crds(o for o in live if o["kind"] == "CustomResourceDefinition")
    state = (_WholeState if complete else SavedState)(live, catalog, version)
    return ApiServer(Reader(state), {key_of(obj): obj for obj in rendered})


def stored(desired, method=CLIENT, manager="gitops", on=None):
    return (on or server()).stored(ApplyRequest(desired, method, manager))


def predict(desired, live=None, method=CLIENT, manager="gitops", on=None, **options):
    return (on or server()).apply(ApplyRequest(desired, method, manager, **options), live)


def faults(prediction):
    return [(str(each.cause), spell(each.path)) for each in prediction.refusals]


def edit(obj, changes):
    """`obj` with a value at each dotted path. None removes it."""
    for dotted, value in changes.items():
        obj = replaced(obj, tuple(int(part) if part.isdigit() else part for part in dotted.split(".")), value)
    return obj


def in_prod(obj):
    return with_meta(obj, namespace="prod")


def make(api_version, kind, name="shop", **body):
    return in_prod(manifest(api_version, kind, name, **body))


def shop_workload(kind="Deployment", **spec):
    """Its Pods have one label more than it selects by. A StatefulSet names no Service."""
    made = workload("shop", {"app": "shop"}, {"app": "shop", "tier": "web"}, container=_APP, **spec)
    return in_prod(made | {"kind": kind})


def shop_job(**spec):
    return in_prod(with_spec(job("shop", container=_APP), **spec))


def shop_service(**spec):
    """Empty values in `spec` are kept."""
    return in_prod(with_spec(service("shop", {"app": "shop"}, ports=[{"name": "http", "port": 80}]), **spec))


def shop_claim(size="2Gi", **spec):
    return in_prod(claim("shop", size, **spec))
