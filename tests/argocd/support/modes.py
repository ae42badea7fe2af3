"""Argo CD's sync modes, each as two commits and what the second sync does to the first object."""

import json
from dataclasses import dataclass, field, replace

from presync.model.hooks import ARGOCD_DELETE_POLICY, ARGOCD_HOOK
from presync.model.markers import ARGOCD_SYNC_OPTIONS
from presync.model.objects import dig
from presync.model.paths import replaced
from tests.support.objects import annotated, claim, crd, job, manifest, with_spec, workload

FORCE = {"syncStrategy": {"hook": {"force": True}}}
SSA, REPLACE = "ServerSideApply=true", "Replace=true"
RESPECT, ONLY_CHANGED = "RespectIgnoreDifferences=true", "ApplyOutOfSyncOnly=true"


@dataclass(frozen=True)
class Mode:
    name: str
    before: list
    after: list
    #: `failed`, `recreated`, `pruned`, or `synced` for any other success.
    outcome: str
    #: The rule that reports it. With none, nothing may block.
    rule: str = ""
    options: tuple = ()
    operation: dict = field(default_factory=dict)
    ignore: tuple = ()
    #: kubectl arguments, run between the two syncs.
    drift: tuple = ()

    @property
    def namespace(self):
        return f"mode-{self.name}"


def obj(api_version, kind, name="subject", **fields):
    return manifest(api_version, kind, name, **fields)


def idle_workload(kind="Deployment", *, selector=("app",), **spec):
    labels = {"app": "web", "tier": "front"}
    selects = {key: labels[key] for key in selector}
    return workload(
        "subject", selects, labels, kind=kind, image="web:1", container={"name": "web"}, replicas=0, **spec
    )


def database(version, size="1Gi"):
    template = {
        "metadata": {"name": "data", "labels": {"version": version}},
        "spec": claim(size=size)["spec"],
    }
    return idle_workload("StatefulSet", serviceName="web", volumeClaimTemplates=[template])


def suspended_job(image, *arguments):
    return with_spec(
        job("subject", image=image, container={"name": "job", "args": list(arguments)}), suspend=True
    )


def fixed(value, kind="ConfigMap"):
    return obj("v1", kind, immutable=True, **{"stringData" if kind == "Secret" else "data": {"key": value}})


def binding(role):
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role}
    return obj("rbac.authorization.k8s.io/v1", "RoleBinding", roleRef=reference)


def scoped_crd(scope):
    return crd("argocd.test", "Mode", scope=scope, root={"type": "object"})


def unnamed(target):
    return target | {"metadata": {"generateName": "subject-"}}


def ignoring(kind, group="apps", **how):
    return ({"group": group, "kind": kind, **how},)


def both(make):
    return [make(fixed("one"))], [make(fixed("two"))]


BROAD, NARROW, OTHER = (
    idle_workload(),
    idle_workload(selector=("app", "tier")),
    obj("v1", "ConfigMap", "other"),
)
SELECTOR = ignoring("Deployment", jsonPointers=["/spec/selector"])
CLAIM_LABELS = ignoring("StatefulSet", jqPathExpressions=[".spec.volumeClaimTemplates[]?.metadata.labels"])
JOB_IMAGE = ignoring(
    "Job", "batch", jqPathExpressions=['.spec.template.spec.containers[] | select(.name == "job") | .image']
)
REFUSED, DESTROYS = ("failed", "immutable-field"), ("recreated", "destructive-replace")
IMMUTABLE = ([BROAD], [NARROW])
SEALED = {"immutable": True, "data": {"key": "theirs"}}

MODES = [
    Mode("default", *IMMUTABLE, *REFUSED),
    Mode("mutable", [BROAD], [idle_workload(minReadySeconds=5)], "synced"),
    Mode("server-side", *IMMUTABLE, *REFUSED, options=(SSA,)),
    Mode("replace", *IMMUTABLE, *REFUSED, options=(REPLACE,)),
    Mode("force", *IMMUTABLE, *DESTROYS, operation=FORCE),
    Mode("force-annotation", [BROAD], [annotated(NARROW, {ARGOCD_SYNC_OPTIONS: "Force=true"})], *DESTROYS),
    Mode("force-on-live", [annotated(BROAD, {ARGOCD_SYNC_OPTIONS: "Force=true"})], [NARROW], *DESTROYS),
    Mode("force-as-app-option", *IMMUTABLE, *REFUSED, options=("Force=true",)),
    Mode("force-server-side", [BROAD], [BROAD], "failed", "invalid-object", (SSA,), FORCE),
    Mode("force-replace", [BROAD], [BROAD], *DESTROYS, options=(REPLACE,), operation=FORCE),
    Mode(
        "force-replace-crd", [scoped_crd("Namespaced")], [scoped_crd("Cluster")], *REFUSED, (REPLACE,), FORCE
    ),
    Mode(
        "force-replace-namespace",
        *2 * [[obj("v1", "Namespace", "mode-kept")]],
        "synced",
        options=(REPLACE,),
        operation=FORCE,
    ),
    Mode("role", [binding("one")], [binding("two")], "recreated"),
    Mode("role-server-side", [binding("one")], [binding("two")], *REFUSED, options=(SSA,)),
    Mode("role-replace", [binding("one")], [binding("two")], *REFUSED, options=(REPLACE,)),
    Mode("hook", *both(lambda each: annotated(each, {ARGOCD_HOOK: "PreSync"})), "recreated"),
    Mode("helm-hook", *both(lambda each: annotated(each, {"helm.sh/hook": "pre-install"})), "recreated"),
    Mode(
        "hook-left-over",
        *both(lambda each: annotated(each, {ARGOCD_HOOK: "PreSync", ARGOCD_DELETE_POLICY: "HookFailed"})),
        *REFUSED,
    ),
    Mode("hook-generated", *both(lambda each: annotated(unnamed(each), {ARGOCD_HOOK: "PreSync"})), "synced"),
    Mode("generated", [OTHER], [OTHER, unnamed(fixed("two"))], "failed", "invalid-object"),
    Mode("skip", [fixed("one")], [annotated(fixed("two"), {ARGOCD_HOOK: "Skip"})], "synced"),
    Mode("ignore-alone", *IMMUTABLE, *REFUSED, ignore=SELECTOR),
    Mode("respect", *IMMUTABLE, "synced", options=(RESPECT,), ignore=SELECTOR),
    # The claim templates have no merge key, so the new size is lost with the ignored label.
    Mode(
        "respect-list", [database("1")], [database("2", "2Gi")], "synced", "", (RESPECT,), ignore=CLAIM_LABELS
    ),
    Mode(
        "respect-item",
        [suspended_job("job:1", "a")],
        [suspended_job("job:2", "a")],
        "synced",
        "",
        (RESPECT,),
        ignore=JOB_IMAGE,
    ),
    Mode(
        "respect-item-only",
        [suspended_job("job:1", "a")],
        [suspended_job("job:2", "b")],
        *REFUSED,
        (RESPECT,),
        ignore=JOB_IMAGE,
    ),
    Mode(
        "respect-manager",
        *2 * [[replaced(fixed("ours"), ("immutable",), None)]],
        "synced",
        options=(RESPECT,),
        ignore=ignoring("ConfigMap", "", managedFieldsManagers=["sealer"]),
        drift=("patch", "configmap/subject", "--field-manager=sealer", "-p", json.dumps(SEALED)),
    ),
    Mode("only-changed", *IMMUTABLE, "synced", options=(ONLY_CHANGED,), ignore=SELECTOR),
    Mode(
        "only-changed-and-more",
        [BROAD],
        [replaced(NARROW, ("spec", "minReadySeconds"), 5)],
        *REFUSED,
        options=(ONLY_CHANGED,),
        ignore=SELECTOR,
    ),
    Mode("only-changed-forced", [BROAD], [BROAD], "synced", options=(ONLY_CHANGED, REPLACE), operation=FORCE),
    Mode("prune", [fixed("one"), OTHER], [OTHER], "pruned", operation={"prune": True}),
    Mode("prune-off", [fixed("one"), OTHER], [OTHER], "synced"),
    Mode(
        "prune-false",
        [annotated(fixed("one"), {ARGOCD_SYNC_OPTIONS: "Prune=false"}), OTHER],
        [OTHER],
        "synced",
        operation={"prune": True},
    ),
    Mode("unknown-field", [BROAD], [idle_workload(replicaCount=2), OTHER | {"content": "text"}], "synced"),
    Mode("unknown-field-replace", [BROAD], [idle_workload(replicaCount=2)], "synced", options=(REPLACE,)),
    Mode(
        "unknown-field-server-side",
        [BROAD],
        [idle_workload(replicaCount=2)],
        "failed",
        "invalid-object",
        (SSA, "Validate=false"),
    ),
    Mode("masked-secret", *2 * [[fixed("the-secret-value", "Secret")]], "synced"),
]

NO_PRUNE = {"options": ("Prune=false",), "operation": {"prune": True}}
MODES += [
    Mode("prune-false-as-app-option", [fixed("one"), OTHER], [OTHER], "synced", **NO_PRUNE),
    Mode(
        "replace-on-live", [annotated(BROAD, {ARGOCD_SYNC_OPTIONS: REPLACE})], [BROAD], *DESTROYS, (), FORCE
    ),
]
#: The modes that end otherwise on Argo CD 2.14.
_ON_2_14 = {
    "force-on-live": REFUSED,
    "replace-on-live": ("synced", ""),
    "force-server-side": ("synced", ""),
    "role-replace": ("recreated", ""),
    "role-server-side": ("recreated", ""),
    "prune-false-as-app-option": ("pruned", ""),
}
OLD_MODES = [
    replace(mode, **dict(zip(("outcome", "rule"), _ON_2_14.get(mode.name, ()), strict=False)))
    for mode in MODES
    # There a hook that was created again is gone once the sync has succeeded, so nothing shows which it was.
    if mode.name not in ("hook", "helm-hook")
]
CHANGED_MODES = [mode for mode in OLD_MODES if mode.name in _ON_2_14]

_REFUSALS = {"immutable-field", "invalid-merge", "invalid-object", "ownership-conflict"}


def predicted_outcome(verdict):
    assert "error" not in verdict, verdict["error"]
    if any(each["rule"] in _REFUSALS and each["severity"] == "block" for each in verdict["findings"]):
        return "failed"
    actions = {"recreate": "recreated", "prune": "pruned"}
    return next((outcome for action, outcome in actions.items() if action in verdict["actions"]), "synced")


def assert_agrees(mode, verdict, real_outcome):
    assert real_outcome == mode.outcome, real_outcome
    assert predicted_outcome(verdict) == real_outcome, verdict
    if mode.rule:
        assert mode.rule in [finding["rule"] for finding in verdict["findings"]]
    else:
        assert verdict["decision"] != "block", verdict


def subject_uid(engine, mode):
    subject = mode.before[0]
    if name := dig(subject, "metadata", "name"):
        query = ("-n", mode.namespace, "--ignore-not-found", "-o=jsonpath={.metadata.uid}")
        return engine.plane.kubectl("get", subject["kind"], name, *query).stdout
    return None


def outcome(operation, uid_before, uid_after):
    if operation["phase"] != "Succeeded":
        return "failed"
    if uid_after == uid_before:
        return "synced"
    return "recreated" if uid_after else "pruned"


def selected_modes(request):
    items = (item for item in request.session.items if item.module is request.module)
    return [item.callspec.params["mode"] for item in items if "mode" in item.fixturenames]
