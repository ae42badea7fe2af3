"""Workloads that refer to other objects, and a short form of what the rule says about them."""

from presync.apiserver.tables import builtin_catalog
from presync.config.root import Config
from presync.engines.helm import HelmApplier
from presync.engines.kubectl import KubectlApplier
from presync.engines.offline import OfflineApply, saved_state
from presync.manifests.source import Manifest
from presync.model.paths import replaced
from presync.model.version import DEFAULT_VERSION
from presync.model.workloads import pod_spec, pod_template_path
from presync.pipeline import Request, check
from presync.render.sources import TextSource
from presync.state.coverage import Coverage
from tests.support.apps import summary
from tests.support.checks import as_text
from tests.support.objects import annotated, crd, deployment, manifest, with_meta

RULE = "missing-reference"
RBAC = "rbac.authorization.k8s.io/v1"
CLUSTER = [
    manifest("v1", "Namespace", "prod"),
    crd("external-secrets.io", "ExternalSecret"),
    crd("bitnami.com", "SealedSecret"),
    crd("cert-manager.io", "Certificate"),
    crd("secrets-store.csi.x-k8s.io", "SecretProviderClass", plural="secretproviderclasses"),
    crd("db.example.com", "Cluster"),
]
WARNED, BLOCKED, NOTED = ([(severity, "web")] for severity in ("warn", "block", "note"))


def with_pod(obj, container=None, **fields):
    """`container` is laid over the only container, and `fields` over the Pod's spec."""
    spec = pod_spec(obj)
    spec = spec | {"containers": [spec["containers"][0] | (container or {})]} | fields
    return replaced(obj, (*pod_template_path(obj), "spec"), spec)


def variable(name="login", key="password", kind="secret", **fields):
    return {"env": [{"name": "VALUE", "valueFrom": {f"{kind}KeyRef": {"name": name, "key": key, **fields}}}]}


def reading(obj=None, *arguments, **fields):
    return with_pod(obj or deployment(), variable(*arguments, **fields))


def mounting(obj=None, mount=None, **volume):
    mounts = [{"name": "files", "mountPath": "/files", **(mount or {})}]
    return with_pod(obj or deployment(), {"volumeMounts": mounts}, volumes=[{"name": "files", **volume}])


def hook(obj, events="pre-install,pre-upgrade", weight=0, policy="before-hook-creation"):
    marks = {"hook": events, "hook-weight": str(weight), "hook-delete-policy": policy}
    return annotated(obj, {f"helm.sh/{name}": value for name, value in marks.items()})


def in_wave(obj, wave):
    return annotated(obj, {"argocd.argoproj.io/sync-wave": str(wave)})


def may_write_secrets(account, verb="create", **rule):
    rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": [verb], **rule}]
    role = {"apiGroup": RBAC.partition("/")[0], "kind": "Role", "name": account}
    subjects = [{"kind": "ServiceAccount", "name": account}]
    return [
        manifest(RBAC, "Role", account, rules=rules),
        manifest(RBAC, "RoleBinding", account, roleRef=role, subjects=subjects),
    ]


def external_secret(*keys, name="login", **spec):
    data = [{"secretKey": key, "remoteRef": {"key": key}} for key in keys]
    return manifest("external-secrets.io/v1", "ExternalSecret", name, spec={"data": data, **spec})


def ours(obj):
    return with_meta(obj, labels={"app.kubernetes.io/instance": "shop"})


def pruning():
    return KubectlApplier(app="shop", prune=True)


def helm():
    return HelmApplier("shop", "prod")


def state_of(live, *, complete=True, unread=(), applier=KubectlApplier):
    """A snapshot without the `unread` kinds or, if not `complete`, what plain manifests give."""
    hidden = frozenset((kind, "") for kind in unread)
    header = Coverage(DEFAULT_VERSION, builtin_catalog(DEFAULT_VERSION), (), hidden).to_object()
    seen = [obj for obj in live if obj["kind"] not in unread]
    manifests = [Manifest(obj) for obj in (*seen, *CLUSTER, *([header] if complete else []))]
    return saved_state(manifests, OfflineApply("prod", applier))


def verdict_on(desired, live=(), applier=KubectlApplier, **state):
    """`applier` makes the engine. It has applied `live` too, if there is any."""
    request = Request("shop", "prod", TextSource(as_text(desired)), applier(), rules=(RULE,))
    return check(request, state_of(live, applier=applier if live else KubectlApplier, **state), Config())


def judged(desired, live=(), applier=KubectlApplier, **state):
    """The findings as (severity, workload)."""
    return [(severity, name) for severity, _, name in summary(verdict_on(desired, live, applier, **state))]
