"""Short ways to ask `ApiServer`, and small objects to ask it about."""

from presync.apiserver.server import ApiServer
from presync.apiserver.tables import builtin_catalog
from presync.model.apply import ApplyRequest, Method
from presync.model.objects import key_of
from presync.model.paths import replaced, spell
from presync.model.version import KubeVersion
from presync.state.reader import Reader
from presync.state.saved import SavedState

CLIENT, SERVER, HELM, REPLACE = Method.CLIENT, Method.SERVER, Method.HELM, Method.REPLACE
POD = "spec.template.spec"
APP = f"{POD}.containers.0"


class _WholeState(SavedState):
    """Objects as they were read from a cluster, with nothing hidden."""

    complete = True


def server(*, version="1.34", live=(), rendered=(), complete=False):
    version = KubeVersion.parse(version)
    catalog = builtin_catalog(version).with_crds(o for o in live if o["kind"] == "CustomResourceDefinition")
    state = (_WholeState if complete else SavedState)(live, catalog, version)
    return ApiServer(Reader(state), {key_of(obj): obj for obj in rendered})


def stored(manifest, method=CLIENT, manager="gitops", on=None):
    return (on or server()).stored(ApplyRequest(manifest, method, manager))


def predict(manifest, live=None, method=CLIENT, manager="gitops", on=None, **options):
    return (on or server()).apply(ApplyRequest(manifest, method, manager, **options), live)


def faults(prediction):
    return [(str(each.cause), spell(each.path)) for each in prediction.refusals]


def edit(obj, changes):
    """`obj` with a value at each dotted path. None removes it."""
    for dotted, value in changes.items():
        obj = replaced(obj, tuple(int(part) if part.isdigit() else part for part in dotted.split(".")), value)
    return obj


def make(api_version, kind, name="shop", **body):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "prod"}, **body}


def workload(kind="Deployment", **spec):
    template = {
        "metadata": {"labels": {"app": "shop", "tier": "web"}},
        "spec": {"containers": [{"name": "app", "image": "app:1"}]},
    }
    return make(
        "apps/v1", kind, spec={"selector": {"matchLabels": {"app": "shop"}}, "template": template, **spec}
    )


def job(**spec):
    pod = {"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1"}]}
    return make("batch/v1", "Job", spec={"template": {"spec": pod}, **spec})


def service(**spec):
    return make(
        "v1", "Service", spec={"selector": {"app": "shop"}, "ports": [{"name": "http", "port": 80}], **spec}
    )


def claim(size="2Gi", **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **spec}
    return make("v1", "PersistentVolumeClaim", spec=spec)
