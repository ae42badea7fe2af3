"""Commits to a Flux monorepo, each with the gate's verdict and with what the controllers then do."""

from collections.abc import Callable
from dataclasses import dataclass, field

import yaml

from presync.model.objects import dig, name_of
from tests.flux.objects import RIGHTS, helm_release, kustomization, make, scaled_deployment
from tests.support.objects import ANY_SHAPE, annotated, claim, config_map, crd, manifest, with_spec

WEB = scaled_deployment("web", {"app": "web"})
MOVED_SELECTOR = scaled_deployment("web", {"app": "other"})
DATA = claim()
GIT = {"kind": "GitRepository", "name": "shop"}
NO_WAIT = {action: {"disableWait": True} for action in ("install", "upgrade", "uninstall")}
SCHEMA = '{"properties": {"replicas": {"type": "integer"}}}'
CIPHERTEXT = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"

READ = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}
WITHOUT_SCRATCH = [rule for rule in RIGHTS if "delete" not in rule["verbs"]]
_GROUPS = ("apps", "apiextensions.k8s.io", "source.extensions.fluxcd.io", "fluxcd.controlplane.io")
WITHOUT_SECRETS = [
    READ
    | {"apiGroups": [*_GROUPS, *(f"{each}.toolkit.fluxcd.io" for each in ("source", "kustomize", "helm"))]},
    READ | {"apiGroups": [""], "resources": ["namespaces", "configmaps"]},
    *RIGHTS[1:],
]
WITH_CLAIMS = [*WITHOUT_SECRETS, READ | {"apiGroups": [""], "resources": ["persistentvolumeclaims"]}]


@dataclass
class Commit:
    """`files` gives the whole repository at each commit, of which the last is judged.

    The Kustomization `root` applies `root/`, and itself.
    """

    files: Callable[["Repository"], list[dict]]
    decision: str
    #: The rules that block or warn, and words of the verdict.
    rules: tuple[str, ...]
    says: str
    #: Whether Flux has done what the verdict foresaw, once it has the commit.
    then: Callable
    rights: list | None = None
    #: `presync plan --live` fetches for itself, so the lack of a right to a scratch source costs it nothing.
    planned: str = ""
    #: Whether `presync plan` needs a host that the recording does not hold.
    fetches: bool = False
    #: Whether Flux fails on the commit before the last already.
    failing: bool = False
    #: Changes to the cluster once the first commit is applied.
    patches: dict = field(default_factory=dict)


class Repository:
    """Makes the objects of one namespace. Without an `upstream`, nothing is published."""

    def __init__(self, name, upstream=None):
        self.name = name
        self.upstream = upstream
        self.host = upstream.host if upstream else "upstream.test"

    def child(self, name, **spec):
        defaults = {"interval": "1h", "retryInterval": "1s", "targetNamespace": self.name}
        return kustomization(name, self.name, **defaults | spec)

    def tree(self, *in_root, **directories):
        """A file for each directory. Git keeps no empty one."""
        files = {f"{name}/all.yaml": list(objects) or "" for name, objects in directories.items()}
        return files | {"root/all.yaml": list(in_root) or "", "root/sync.yaml": [self.child("root")]}

    def published(self, version, *objects):
        """A HelmRepository with this version of the chart `shop`."""
        if self.upstream:
            directory = self.upstream.directory / f"{self.name}-{version}"
            for name, content in chart(*objects, version=version, name=self.name).items():
                self.upstream.write(directory / name, content)
            self.upstream.publish_chart(directory / "chart")
        return make("HelmRepository", "charts", spec={"interval": "1h", "url": f"http://{self.host}/charts"})

    def from_repository(self, version):
        release = helm_release(version, **NO_WAIT, interval="1h")
        release["spec"]["chart"]["spec"]["chart"] = self.name
        return release

    def pushed(self, tag, files):
        """An OCIRepository with this chart."""
        if self.upstream:
            directory = self.upstream.directory / f"{self.name}-oci"
            for name, content in files.items():
                self.upstream.write(directory / name, content)
            self.upstream.push_chart(self.name, tag, directory / "chart")
        spec = {
            "interval": "1h",
            "url": f"oci://{self.host}/{self.name}",
            "insecure": True,
            "ref": {"tag": tag},
        }
        return make("OCIRepository", "chart", spec=spec)


def chart(*objects, version="1.0.0", name="shop", directory="chart"):
    return {
        f"{directory}/Chart.yaml": [{"apiVersion": "v2", "name": name, "version": version}],
        f"{directory}/values.schema.json": SCHEMA,
        f"{directory}/templates/all.yaml": list(objects),
    }


def release(name="shop", **spec):
    own = {"spec": {"chart": "./chart", "sourceRef": dict(GIT)}}
    return helm_release("", name=name, chart=own, interval="1h", **NO_WAIT, **spec)


def fails(words):
    def has_failed(space, uids):
        consumers = (
            each for kind in ("Kustomization", "HelmRelease", "ResourceSet") for each in space.list(kind)
        )
        conditions = (each for obj in consumers for each in dig(obj, "status", "conditions") or ())
        return any(each["status"] == "False" and words in each["message"] for each in conditions)

    return has_failed


def deletes(kind, name):
    def is_deleted(space, uids):
        metadata = space.get(kind, name, "metadata") or {}
        return "deletionTimestamp" in metadata or metadata.get("uid") != uids[kind, name]

    return is_deleted


def keeps(*gone):
    """Once every consumer is Ready at the pin and those named are gone, the claim is the one that it was."""

    def is_kept(space, uids):
        names = {name_of(each) for kind in ("Kustomization", "HelmRelease") for each in space.list(kind)}
        if not (space.is_settled() and names.isdisjoint(gone)):
            return False
        assert not deletes("PersistentVolumeClaim", "data")(space, uids)
        return True

    return is_kept


LOSES_THE_CLAIM = deletes("PersistentVolumeClaim", "data")
PRUNE, BROKEN, INVALID, IMMUTABLE = (
    (rule,) for rule in ("destructive-prune", "broken-dependency", "invalid-object", "immutable-field")
)


def _moves(moved, files, **old):
    def commits(at):
        shared, kept = files(at), at.child("old", **old)
        return [
            shared | at.tree(kept, old=[moved(at)]),
            shared | at.tree(kept, at.child("new"), old=[], new=[moved(at)]),
        ]

    return commits


def _renamed(**spec):
    def commits(at):
        owners = (at.child(name, path="./apps", **spec) for name in ("old", "new"))
        return [chart(DATA) | at.tree(owner, apps=[release()]) for owner in owners]

    return commits


def _old_owner_waits(at):
    owners = at.child("old", dependsOn=[{"name": "new"}]), at.child("new")
    return [at.tree(*owners, old=[DATA], new=[]), at.tree(*owners, old=[], new=[DATA])]


def _prune_off_too_late(at):
    return [
        at.tree(at.child("old"), old=[DATA]),
        at.tree(at.child("old", prune=False), at.child("new"), old=[], new=[DATA]),
    ]


def _release_renamed(*objects, suspended=False):
    def commits(at):
        steps = [release("old", releaseName="shop"), release("new", releaseName="shop")]
        steps[1:1] = [release("old", releaseName="shop", suspend=True)] * suspended
        return [chart(*objects) | at.tree(each) for each in steps]

    return commits


def _leaves_a_release(data):
    def commits(at):
        return [
            chart(config_map(), data) | at.tree(release()),
            chart(config_map(), version="1.0.1") | at.tree(release(), at.child("new"), new=[data]),
        ]

    return commits


def _release_drops_a_claim(at):
    return [each | at.tree(release()) for each in (chart(WEB, DATA), chart(WEB, version="1.0.1"))]


def _bump(version):
    def commits(at):
        at.published("2.0.0", MOVED_SELECTOR)
        return [at.tree(at.published("1.0.0", WEB), at.from_repository(each)) for each in ("1.0.0", version)]

    return commits


def _generated(copy, path, last):
    def commits(at):
        spec = {"sources": [GIT | {"alias": "repo"}], "artifacts": [{"name": "apps", "copy": copy}]}
        source = {"kind": "ExternalArtifact", "name": "apps"}
        files = at.tree(
            make("ArtifactGenerator", "apps", spec=spec), at.child("apps", path=path, sourceRef=source)
        )
        files |= {
            "apps/base/web.yaml": [WEB],
            "apps/base/kustomization.yaml": [{"resources": ["web.yaml"]}],
            "apps/staging/kustomization.yaml": [{"resources": ["../base"]}],
        }
        return [files, files | last]

    return commits


def _rendered_by_a_chart(at):
    files = chart(at.child("apps")) | at.tree(release())
    return [files | {"apps/all.yaml": [each]} for each in (WEB, MOVED_SELECTOR)]


def _repointed_by_a_chart(at):
    files = at.tree(release(), apps=[WEB], other=[MOVED_SELECTOR])
    return [files | chart(at.child("apps")), files | chart(at.child("apps", path="./other"), version="1.0.1")]


def _resource_set(name, resource, /, **inputs):
    return make("ResourceSet", name, spec={"inputs": [inputs], "resources": [resource]})


def _set_changes_a_selector(at):
    web = scaled_deployment("web", {"app": "<< inputs.app | slugify >>"}, at.name)
    return [at.tree(_resource_set("web", web, app=app)) for app in ("The Web", "Other")]


def _set_repoints_a_child(at):
    child = at.child("apps", path="./<< inputs.path >>")
    return [
        at.tree(_resource_set("apps", child, path=path), apps=[WEB], other=[MOVED_SELECTOR])
        for path in ("apps", "other")
    ]


def _set_drops_an_input(at):
    data = make("PersistentVolumeClaim", "<< inputs.name >>", at.name, spec=DATA["spec"])
    return [at.tree(_resource_set("claims", data, name=name)) for name in ("data", "other")]


def _included(at):
    if at.upstream:
        at.upstream.commit(f"{at.name}-site", {"kustomization.yaml": [{"resources": ["shared"]}]})
    include = [{"repository": {"name": "shop"}, "fromPath": "base", "toPath": "shared"}]
    spec = {"interval": "1h", "url": f"http://{at.host}/git/{at.name}-site", "ref": {"branch": "main"}}
    site = make("GitRepository", "site", spec=spec | {"include": include})
    files = at.tree(site, at.child("apps", path="./", sourceRef=GIT | {"name": "site"}))
    files["base/kustomization.yaml"] = [{"resources": ["web.yaml"]}]
    return [files | {"base/web.yaml": [each]} for each in (WEB, MOVED_SELECTOR)]


def _apps_get(**spec):
    def commits(at):
        base = at.child("base", dependsOn=[{"name": "apps"}])
        return [at.tree(base, at.child("apps", **each), base=[], apps=[WEB]) for each in ({}, spec)]

    return commits


def _old_fault(at):
    """The second commit has failed. The last changes the same Kustomization, and not its render."""
    steps = ((WEB, {}), (MOVED_SELECTOR, {}), (MOVED_SELECTOR, {"dependsOn": [{"name": "root"}]}))
    return [at.tree(at.child("apps", **spec), apps=[web]) for web, spec in steps]


def _dependency_deleted(at):
    apps = at.child("apps", dependsOn=[{"name": "base"}])
    return [at.tree(at.child("base"), apps, base=[], apps=[WEB]), at.tree(apps, apps=[WEB])]


def _values_removed(at):
    values = config_map(data={"values.yaml": "replicas: 1"})
    files = chart(WEB) | {"apps/all.yaml": [release(valuesFrom=[{"kind": "ConfigMap", "name": "settings"}])]}
    return [files | at.tree(at.child("apps"), values), files | at.tree(at.child("apps"))]


def _release_gets(**spec):
    return lambda at: [chart(WEB) | at.tree(release(**each)) for each in ({}, spec)]


def _new_app_with_a_typo(at):
    app = at.child("apps", dependsOn=[{"name": "bsae"}])
    return [
        at.tree(at.child("base"), base=[]),
        chart(WEB) | at.tree(at.child("base"), app, base=[], apps=[release()]),
    ]


def _crd_drops_a_version(at):
    both = crd(f"{at.name}.test", version="v2", root=ANY_SHAPE)
    old = both["spec"]["versions"][0] | {"name": "v1", "storage": False}
    apps = at.child("apps", dependsOn=[{"name": "crds"}])
    widget = manifest(f"{at.name}.test/v1", "Widget", "one")
    return [
        at.tree(at.child("crds"), apps, apps=[widget], crds=[with_spec(both, versions=versions)])
        for versions in ([*both["spec"]["versions"], old], both["spec"]["versions"])
    ]


def _two_hold_one(at):
    return [at.tree(), at.tree(at.child("one"), at.child("two"), one=[WEB], two=[MOVED_SELECTOR])]


def _own_oci_source(replicas):
    def commits(at):
        spec = {"interval": "1h", "chartRef": {"kind": "OCIRepository", "name": "chart"}, **NO_WAIT}
        app = make("HelmRelease", "shop", spec=spec | {"values": {"replicas": replicas}})
        source = at.pushed("1.0.0", chart(WEB))
        return [at.tree(DATA), at.tree(DATA, at.child("apps"), apps=[source, app])]

    return commits


def _own_helm_repository(at):
    return [
        at.tree(),
        at.tree(at.published("1.0.0", with_spec(WEB, replicas=-1)), at.from_repository("1.0.0")),
    ]


def _account_lacks_a_right(at):
    account = make("ServiceAccount", "tenant")
    return [
        at.tree(account, at.child("apps", **spec), apps=[WEB])
        for spec in ({}, {"serviceAccountName": "tenant"})
    ]


def _unknown_sops_key(at):
    sops = {"mac": CIPHERTEXT, "age": [{"recipient": "age1unknown", "enc": "none"}], "version": "3.9.0"}
    secret = make(
        "Secret",
        "login",
        stringData={"key": CIPHERTEXT},
        sops=sops | {"lastmodified": "2026-01-01T00:00:00Z"},
    )
    return [at.tree(at.child("apps", decryption={"provider": "sops"}), apps=each) for each in ([], [secret])]


def _field_of_a_later_kubernetes(at):
    later = scaled_deployment("web", {"app": "web"})
    later["spec"]["template"]["spec"]["schedulingGroup"] = {"podGroupName": "web"}
    return [at.tree(each) for each in (WEB, later)]


def _beside_unreadable_values(at):
    app = release(valuesFrom=[{"kind": "Secret", "name": "values"}])
    files = chart(WEB) | at.tree(app, at.child("apps", targetNamespace=f"{at.name}-typo"))
    return [files | {"apps/all.yaml": each} for each in ("", [config_map()])]


def _bump_with_unreadable_values(at):
    files = at.tree(release(valuesFrom=[{"kind": "Secret", "name": "values"}]))
    return [files | chart(WEB), files | chart(MOVED_SELECTOR, version="1.0.1")]


def _reads_the_candidate(at):
    sources = (GIT, GIT | {"name": "shop-candidate"})
    return [at.tree(at.child("apps", sourceRef=each), apps=[DATA]) for each in sources]


def _follows_the_candidate(space, uids):
    source = space.get("Kustomization", "apps", "spec", "sourceRef", "name")
    return source == "shop-candidate" and space.is_settled()


def _crd_in_use(*, stays):
    def commits(at):
        owners = at.child("crds"), at.child("apps", dependsOn=[{"name": "crds"}])
        widget = manifest(f"{at.name}.test/v1", "Widget", "one")
        first = at.tree(DATA, *owners, crds=[crd(f"{at.name}.test")], apps=[widget])
        return [first, at.tree(DATA, *owners, crds=[], apps=[widget] * stays)]

    return commits


def _beside_a_remote_base(at):
    if at.upstream:
        at.upstream.served[f"/{at.name}.yaml"] = (
            b"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
            "text/yaml",
        )
    files = at.tree(DATA, at.child("apps"))
    files["apps/kustomization.yaml"] = [{"resources": [f"http://{at.host}/{at.name}.yaml"]}]
    return [files, files | {"README": "A word more."}]


def _path_changes(*left, **spec):
    def commits(at):
        return [
            at.tree(at.child("apps", path="./base", **spec), base=[DATA, config_map()]),
            at.tree(at.child("apps", path="./prod", **spec), base=left, prod=[DATA, config_map()]),
        ]

    return commits


def _path_of_a_release_changes(at):
    old, new = (at.child("apps", path=path) for path in ("./base", "./prod"))
    return [
        chart(DATA) | each
        for each in (at.tree(old, base=[release()]), at.tree(new, base=[], prod=[release()]))
    ]


def _value_is_renamed(*known):
    """The new chart reads these keys."""

    def files(keys, version):
        condition = " ".join(f".Values.{key}" for key in keys)
        template = f"{{{{ if or false {condition} }}}}\n{yaml.safe_dump(DATA)}{{{{ end }}}}"
        return chart(config_map(), version=version) | {"chart/templates/claim.yaml": template}

    def commits(at):
        steps = (files(["persistence"], "1.0.0"), "persistence"), (files(known, "1.0.1"), "storage")
        return [each | at.tree(at.child("apps"), apps=[release(values={key: True})]) for each, key in steps]

    return commits


def _storage_moves(at):
    return [chart(DATA) | at.tree(each) for each in (release(), release(storageNamespace="flux-system"))]


def _file_is_ignored(at):
    files = at.tree(at.child("apps"), apps=[config_map()]) | {"apps/data.yaml": [DATA]}
    return [files, files | {".sourceignore": "data.yaml"}]


_VALUES = {("Secret", "values"): make("Secret", "values", stringData={"values.yaml": "replicas: 1"})}
_OVERLAYS = [
    {"from": "@repo/apps/base/**", "to": "@artifact/base/"},
    {"from": "@repo/apps/staging/**", "to": "@artifact/staging/"},
]
_WHOLE = [{"from": "@repo/apps/", "to": "@artifact/", "exclude": ["*.draft.yaml"]}]
_CHILD_FIRST = {("Kustomization", "root"): {"spec": {"dependsOn": [{"name": "apps"}]}}}
_MOVES = "moves to Kustomization"

COMMITS = {
    "claim-pruned": Commit(lambda at: [at.tree(DATA), at.tree()], "block", PRUNE, "data", LOSES_THE_CLAIM),
    "release-drops-a-claim": Commit(_release_drops_a_claim, "block", PRUNE, "data", LOSES_THE_CLAIM),
    "release-removed": Commit(
        lambda at: [chart(DATA) | at.tree(release()), at.tree()], "block", PRUNE, "data", LOSES_THE_CLAIM
    ),
    "release-moves": Commit(
        _moves(lambda at: release(), lambda at: chart(DATA)), "block", PRUNE, _MOVES, LOSES_THE_CLAIM
    ),
    "child-moves": Commit(
        _moves(lambda at: at.child("apps"), lambda at: {"apps/all.yaml": [DATA]}),
        "block",
        PRUNE,
        "First commit only prune: false",
        LOSES_THE_CLAIM,
    ),
    "owner-renamed": Commit(_renamed(), "block", PRUNE, "no deletionPolicy but Orphan", LOSES_THE_CLAIM),
    "moves-unpruned": Commit(
        _moves(lambda at: release(), lambda at: chart(DATA), prune=False), "allow", (), "", keeps()
    ),
    "renamed-unpruned": Commit(_renamed(prune=False), "allow", (), "", keeps("old")),
    "renamed-orphaning": Commit(_renamed(deletionPolicy="Orphan"), "allow", (), "", keeps("old")),
    "old-owner-waits": Commit(_old_owner_waits, "allow", (), "", keeps()),
    "prune-off-too-late": Commit(
        _prune_off_too_late,
        "block",
        PRUNE,
        _MOVES,
        LOSES_THE_CLAIM,
        # Either may be first. This makes it the child.
        patches={("Kustomization", "root"): {"spec": {"dependsOn": [{"name": "old"}]}}},
    ),
    "release-renamed": Commit(
        _release_renamed(WEB), "warn", PRUNE, "delete and recreate it", deletes("Deployment", "web")
    ),
    "release-renamed-suspended": Commit(
        _release_renamed(WEB, DATA, suspended=True), "allow", (), "", keeps("old")
    ),
    "leaves-a-release": Commit(
        _leaves_a_release(DATA), "block", PRUNE, "resource-policy: keep", LOSES_THE_CLAIM
    ),
    "leaves-a-release-kept": Commit(
        _leaves_a_release(annotated(DATA, {"helm.sh/resource-policy": "keep"})), "allow", (), "", keeps()
    ),
    "no-scratch-right": Commit(
        _bump("2.0.0"),
        "error",
        (),
        "create and delete helmcharts",
        fails("immutable"),
        WITHOUT_SCRATCH,
        "block",
        fetches=True,
    ),
    "no-secret-right": Commit(
        _bump_with_unreadable_values,
        "error",
        (),
        "rbac.readSecrets",
        fails("immutable"),
        WITHOUT_SECRETS,
        patches=_VALUES,
    ),
    "generated-overlay": Commit(
        _generated(_OVERLAYS, "./staging", {"apps/staging/kustomization.yaml": [{"resources": ["../bsae"]}]}),
        "block",
        INVALID,
        "kustomize failed",
        fails("kustomize build failed"),
    ),
    "generated-selector": Commit(
        _generated(_WHOLE, "./apps/staging", {"apps/base/web.yaml": [MOVED_SELECTOR]}),
        "block",
        IMMUTABLE,
        "",
        fails("immutable"),
    ),
    "rendered-by-a-chart": Commit(_rendered_by_a_chart, "block", IMMUTABLE, "", fails("immutable")),
    "repointed-by-a-chart": Commit(_repointed_by_a_chart, "block", IMMUTABLE, "", fails("immutable")),
    "set-selector": Commit(_set_changes_a_selector, "block", IMMUTABLE, "the-web", fails("immutable")),
    "set-repoints": Commit(_set_repoints_a_child, "block", IMMUTABLE, "", fails("immutable")),
    "set-drops-an-input": Commit(_set_drops_an_input, "block", PRUNE, "", LOSES_THE_CLAIM),
    "included": Commit(_included, "block", IMMUTABLE, "", fails("immutable"), fetches=True),
    "depends-on-typo": Commit(
        _apps_get(dependsOn=[{"name": "typo"}]), "block", BROKEN, "typo", fails("not found")
    ),
    "depends-on-cycle": Commit(
        _apps_get(dependsOn=[{"name": "base"}]),
        "block",
        BROKEN,
        "apps waits for base waits for apps",
        fails("dependency"),
    ),
    "depends-on-deleted": Commit(
        _dependency_deleted, "block", BROKEN, "the sync prunes it", fails("not found")
    ),
    "new-app-typo": Commit(_new_app_with_a_typo, "block", BROKEN, "bsae", fails("not found")),
    "substitute-from-typo": Commit(
        _apps_get(postBuild={"substituteFrom": [{"kind": "ConfigMap", "name": "typo"}]}),
        "block",
        BROKEN,
        "typo",
        fails("not found"),
    ),
    "values-from-typo": Commit(
        _release_gets(valuesFrom=[{"kind": "Secret", "name": "typo"}]),
        "block",
        BROKEN,
        "typo",
        fails("not found"),
    ),
    "values-from-removed": Commit(
        _values_removed, "block", BROKEN, "which this revision removes", fails("not found")
    ),
    "source-ref-typo": Commit(
        _apps_get(sourceRef=GIT | {"name": "typo"}), "block", BROKEN, "typo", fails("not found")
    ),
    "crd-drops-a-version": Commit(_crd_drops_a_version, "block", INVALID, "stops serving", fails("Widget")),
    "two-hold-one": Commit(
        _two_hold_one, "block", (*IMMUTABLE, "ownership-conflict"), "", fails("immutable")
    ),
    "own-source-bad-values": Commit(
        _own_oci_source("many"), "block", INVALID, "replicas", fails("schema"), fetches=True
    ),
    "own-source-good-values": Commit(_own_oci_source(2), "allow", (), "", keeps(), fetches=True),
    "own-helm-repository": Commit(
        _own_helm_repository, "block", INVALID, "replicas", fails("spec.replicas"), fetches=True
    ),
    "account-lacks-a-right": Commit(
        _account_lacks_a_right, "block", ("admission-denied",), "tenant", fails("forbidden")
    ),
    "unknown-sops-key": Commit(_unknown_sops_key, "warn", (), "age1unknown", fails("decrypt")),
    "later-field": Commit(
        _field_of_a_later_kubernetes, "block", INVALID, "schedulingGroup", fails("not declared in schema")
    ),
    "beside-unreadable-values": Commit(
        _beside_unreadable_values,
        "block",
        INVALID,
        "-typo does not exist",
        fails("not found"),
        WITHOUT_SECRETS,
        patches=_VALUES,
    ),
    "values-schema": Commit(
        _release_gets(values={"replicas": "many"}), "block", INVALID, "replicas", fails("schema")
    ),
    "no-such-version": Commit(_bump("9.9.9"), "block", INVALID, "9.9.9", fails("9.9.9"), fetches=True),
    "old-fault": Commit(_old_fault, "allow", (), "", fails("immutable"), failing=True),
    "bad-path": Commit(_apps_get(path="./typo"), "block", INVALID, "path not found", fails("path not found")),
    "reads-the-candidate": Commit(_reads_the_candidate, "block", BROKEN, "unjudged", _follows_the_candidate),
    "unread-release-drops-a-claim": Commit(
        _release_drops_a_claim, "block", PRUNE, "data", LOSES_THE_CLAIM, WITH_CLAIMS
    ),
    "unread-crd-in-use": Commit(
        _crd_in_use(stays=True), "block", PRUNE, "in the cluster: one", fails("Widget"), WITHOUT_SECRETS
    ),
    "unread-crd-with-its-objects": Commit(
        _crd_in_use(stays=False), "warn", PRUNE, "if there are any", keeps(), WITH_CLAIMS
    ),
    "old-path-loses-a-claim": Commit(
        _path_changes(config_map()),
        "block",
        PRUNE,
        "under the old spec",
        LOSES_THE_CLAIM,
        patches=_CHILD_FIRST,
    ),
    "old-path-loses-a-release": Commit(
        _path_of_a_release_changes,
        "block",
        PRUNE,
        "under the old spec",
        LOSES_THE_CLAIM,
        patches=_CHILD_FIRST,
    ),
    "old-path-keeps-its-claim": Commit(_path_changes(DATA), "allow", (), "", keeps()),
    "new-path-is-awaited": Commit(_path_changes(dependsOn=[{"name": "root"}]), "allow", (), "", keeps()),
    "old-values-lose-a-claim": Commit(
        _value_is_renamed("storage"),
        "block",
        PRUNE,
        "under the old spec",
        LOSES_THE_CLAIM,
        # Either may be first. This keeps the new values back.
        patches={("Kustomization", "apps"): {"spec": {"suspend": True}}},
    ),
    "old-values-keep-their-claim": Commit(
        _value_is_renamed("storage", "persistence"), "allow", (), "", keeps()
    ),
    "storage-moves": Commit(
        _storage_moves, "block", ("destructive-replace",), "storageNamespace changes", LOSES_THE_CLAIM
    ),
    "file-is-ignored": Commit(_file_is_ignored, "block", PRUNE, "data", LOSES_THE_CLAIM),
    "beside-a-remote-base": Commit(_beside_a_remote_base, "allow", (), "", keeps(), fetches=True),
}
#: Those that are also tried in report mode, once Flux has done all that it does.
REPORTED_LATE = (
    "claim-pruned",
    "release-drops-a-claim",
    "release-removed",
    "owner-renamed",
    "renamed-unpruned",
    "generated-selector",
)


def assert_verdict(commit, verdict):
    """`verdict` is JSON, of the gate or of `presync plan`."""
    verdicts = verdict.get("verdicts", [verdict])
    is_other = commit.planned and "verdicts" in verdict
    assert verdict["decision"] == (commit.planned if is_other else commit.decision), verdict
    rules = {each["rule"] for one in verdicts for each in one["findings"] if each["severity"] != "note"}
    assert is_other or (rules == set(commit.rules) and commit.says in str(verdict)), verdict
