"""`presync plan` on a repository of Argo CD's."""

import json

import pytest

from presync.apiserver.tables import builtin_catalog
from presync.engines.argocd.tracking import Tracking
from presync.model.version import DEFAULT_VERSION, KubeVersion
from presync.state.saved import SavedState
from tests.argocd.support import recordings
from tests.argocd.support.renders import APPS, lay_out
from tests.repository.checkouts import (
    FINALIZER,
    IMAGE,
    URL,
    Checkout,
    application,
    application_set,
    chart,
    source,
)
from tests.repository.generators import APPLICATION_SETS, FILES, essentials
from tests.repository.renders import renders_of
from tests.support.objects import claim, config_map, crd, deployment, manifest, secret

ROOT = {"root.yaml": application("root", source("argocd"), namespace="argocd")}
SHOP = {"argocd/shop.yaml": application("shop", metadata=FINALIZER), "apps/shop/web.yaml": deployment()}
BLOG = {"argocd/blog.yaml": application("blog"), "apps/blog/web.yaml": deployment()}
BY_DIRECTORY = application_set(
    "all",
    [{"git": {"repoURL": URL, "revision": "HEAD", "directories": [{"path": "apps/*"}]}}],
    application("{{path.basename}}", source("{{path}}")),
)


def test_an_image_bump_is_a_bare_allow_for_that_app_alone(checkout):
    plan = checkout.commit(ROOT | SHOP | BLOG).write({"apps/shop/web.yaml": deployment(image="web:2")}).plan()

    assert (plan["schemaVersion"], plan["decision"], plan.decisions) == (1, "allow", {"shop": "allow"})
    assert (plan.changes, plan.reasons) == ({IMAGE: ("web:1", "web:2")}, "")
    assert plan.of("shop")["plan"][0]["restarts"] == 1


def test_no_change_is_no_verdict_unless_all_are_asked_for(checkout):
    checkout.commit(ROOT | SHOP | BLOG).write({"README.md": "Hello", "stray.yaml": config_map()})

    assert checkout.plan() == {
        "schemaVersion": 1,
        "decision": "allow",
        "verdicts": [],
        "unread": ["stray.yaml"],
    }
    assert checkout.plan("--all").decisions == {"root": "allow", "shop": "allow", "blog": "allow"}
    assert checkout.plan("--all", "--app=b*").decisions == {"blog": "allow"}
    assert "matches no app" in checkout.plan("--app=nothing").errors["plan"]


def test_a_block_is_at_the_line_that_the_author_edited(checkout):
    checkout.commit(ROOT | SHOP | {"apps/shop/web.yaml": [config_map(), deployment()]})
    checkout.write({"apps/shop/web.yaml": [config_map(), deployment(selects={"app": "other"})]})

    plan = checkout.plan()

    assert plan.findings == [("shop", "block", "immutable-field", "web")]
    file, line = plan.of("shop")["findings"][0]["location"].split(":")
    assert (checkout.directory / file).read_text().splitlines()[int(line) - 1].strip() == "app: other"
    assert checkout.run().exit_code == 1


def test_an_app_that_cannot_be_rendered_is_an_error_of_its_own(checkout):
    checkout.commit(ROOT | SHOP | BLOG)
    checkout.write({"apps/blog/web.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {a\n"})
    checkout.write({"apps/shop/web.yaml": deployment(image="web:2")})

    plan = checkout.plan()

    assert plan.decisions == {"blog": "error", "shop": "allow"}
    assert plan.of("blog")["error"]["file"] == "apps/blog/web.yaml"
    assert checkout.run().exit_code == 2


def test_a_broken_parent_is_an_error_and_deletes_no_child(checkout):
    checkout.commit(ROOT | SHOP | {"apps/shop/data.yaml": claim()})

    plan = checkout.write({"argocd/new.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {a\n"}).plan()

    assert plan.decisions == {"root": "error"}


def test_a_mended_app_is_checked_as_a_first_install_and_says_so(checkout):
    checkout.commit(ROOT | SHOP | {"apps/shop/web.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {a\n"})

    plan = checkout.write({"apps/shop/web.yaml": deployment()}).plan()

    assert plan.decisions == {"shop": "warn"}
    assert "its base revision cannot be rendered" in plan.reasons


@pytest.mark.parametrize(("prune", "expected"), [(True, "block"), (False, "allow")])
def test_a_dropped_claim_goes_by_the_sync_policy(checkout, prune, expected):
    checkout.commit(
        SHOP | {"argocd/shop.yaml": application("shop", prune=prune), "apps/shop/data.yaml": claim()}
    )

    plan = checkout.write({"apps/shop/data.yaml": None}).plan()

    assert plan.decisions == {"shop": expected}
    assert ("not pruned by its sync policy: PersistentVolumeClaim shop/data" in plan.reasons) is not prune


def test_a_child_that_is_pruned_takes_its_claim_along(checkout):
    plan = (
        checkout.commit(ROOT | SHOP | BLOG | {"apps/shop/data.yaml": claim()})
        .write({"argocd/shop.yaml": None})
        .plan()
    )

    assert plan.findings == [
        ("root", "block", "destructive-prune", "shop"),
        ("shop", "block", "destructive-prune", "data"),
    ]
    assert plan.actions == [
        ("prune", "Application", "shop"),
        ("prune", "Deployment", "web"),
        ("prune", "PersistentVolumeClaim", "data"),
    ]


def test_a_child_with_no_finalizer_leaves_its_objects(checkout):
    plan = (
        checkout.commit(ROOT | SHOP | BLOG | {"apps/blog/data.yaml": claim()})
        .write({"argocd/blog.yaml": None})
        .plan()
    )

    assert (plan.findings, plan.actions) == ([], [("prune", "Application", "blog")])


def test_a_removed_root_only_warns_since_nothing_says_that_it_is_deleted(checkout):
    plan = (
        checkout.commit(SHOP | BLOG | {"apps/shop/data.yaml": claim()})
        .write({"argocd/shop.yaml": None})
        .plan()
    )

    assert plan.findings == [("shop", "warn", "destructive-prune", "data")]


@pytest.mark.parametrize(
    ("policy", "found"),
    [
        (
            {},
            [
                ("applicationset/all", "block", "destructive-prune", "shop"),
                ("shop", "block", "destructive-prune", "data"),
            ],
        ),
        ({"preserveResourcesOnDeletion": True}, []),
        ({"applicationsSync": "create-update"}, []),
    ],
)
def test_a_git_generators_directory_that_is_removed(checkout, policy, found):
    generator = BY_DIRECTORY | {"spec": BY_DIRECTORY["spec"] | {"syncPolicy": policy}}
    checkout.commit(
        ROOT | {"argocd/all.yaml": generator, "apps/shop/all.yaml": claim(), "apps/blog/all.yaml": claim()}
    )

    assert checkout.write({"apps/shop": None}).plan().findings == found


def test_a_list_entry_that_is_removed(checkout):
    def generator(*names):
        elements = [{"name": name} for name in names]
        return {
            "argocd/all.yaml": application_set(
                "all", [{"list": {"elements": elements}}], application("{{name}}")
            )
        }

    checkout.commit(
        ROOT | generator("shop", "blog") | {"apps/shop/all.yaml": claim(), "apps/blog/all.yaml": claim()}
    )

    assert checkout.write(generator("blog")).plan().decisions == {
        "root": "allow",
        "applicationset/all": "block",
        "shop": "block",
    }


def test_a_generator_that_needs_a_forge_is_unchecked(checkout):
    generator = application_set("previews", [{"pullRequest": {"github": {}}}], application("{{branch}}"))
    checkout.commit(SHOP | {"argocd/previews.yaml": generator, "previews/web.yaml": deployment()})

    quiet = checkout.write({"apps/shop/web.yaml": deployment(image="web:2")}).plan()
    unsure = checkout.write({"previews/web.yaml": deployment(image="web:2")}).plan()

    assert (quiet["decision"], unsure["decision"]) == ("allow", "warn")
    assert "its pullRequest generator needs a forge" in quiet.reasons
    assert "may take in previews/web.yaml" in unsure.reasons


def test_each_destination_is_judged_on_its_own(checkout):
    clusters = [
        manifest(
            "v1",
            "Secret",
            name,
            metadata={"labels": {"argocd.argoproj.io/secret-type": "cluster", "tier": "edge"}},
            stringData={"name": name, "server": f"https://{name}.test", "config": "Zk83hs-kq92"},
        )
        for name in ("east", "west")
    ]
    template = application(
        "web-{{name}}", source("envs/{{name}}"), namespace="web", destination={"server": "{{server}}"}
    )
    generator = application_set(
        "web", [{"clusters": {"selector": {"matchLabels": {"tier": "edge"}}}}], template
    )
    checkout.commit({"argocd/all.yaml": [generator, *clusters], "envs/east/web.yaml": deployment()})
    checkout.commit({"envs/west/web.yaml": config_map()})
    same = deployment(selects={"app": "new"})

    plan = checkout.write({"envs/east/web.yaml": same, "envs/west/web.yaml": same}).plan()

    assert plan.findings == [("web-east", "block", "immutable-field", "web")]
    assert [plan.of(f"web-{name}")["cluster"] for name in ("east", "west")] == ["east", "west"]


def test_a_values_file_of_another_source(checkout):
    sources = (
        source("charts/web", helm={"valueFiles": ["$values/envs/prod.yaml"]}),
        {"repoURL": URL, "ref": "values"},
    )
    checkout.commit(
        chart("charts/web") | {"shop.yaml": application("shop", *sources), "envs/prod.yaml": "tag: 1\n"}
    )

    assert checkout.write({"envs/prod.yaml": "tag: 2\n"}).plan().changes == {IMAGE: ("web:1", "web:2")}
    blocked = checkout.write({"envs/prod.yaml": "tag: 1\napp: other\n"}).plan()
    assert blocked.of("shop")["findings"][0]["location"] == "envs/prod.yaml:2"


def test_a_change_that_alters_no_render_holds_nothing(checkout):
    checkout.commit(SHOP | {"apps/shop/web.yaml": [config_map("Not_Valid")]})
    file = checkout.directory / "apps/shop/web.yaml"

    plan = checkout.write({"apps/shop/web.yaml": f"# A comment\n{file.read_text()}"}).plan()

    assert (plan.decisions, plan.actions) == ({"shop": "allow"}, [])


def test_a_chart_of_applications_is_an_entry_point(checkout):
    template = json.dumps(
        application("shop", source("apps/shop", kustomize={"images": ["web:{{ .Values.tag }}"]}))
    )
    checkout.commit(chart("apps-chart", template=template) | {"apps-chart/values.yaml": "tag: 1"})
    checkout.commit(
        {"apps/shop/kustomization.yaml": {"resources": ["web.yaml"]}, "apps/shop/web.yaml": deployment()}
    )

    assert checkout.write({"apps-chart/values.yaml": "tag: 2"}).plan().changes == {IMAGE: ("web:1", "web:2")}


def test_overlays_that_patch_the_same_application_are_installations_of_their_own(checkout):
    def overlay(name):
        patch = [{"op": "replace", "path": "/spec/source/path", "value": f"envs/{name}"}]
        patches = [{"target": {"kind": "Application"}, "patch": json.dumps(patch)}]
        own = {"resources": ["../base"], "patches": patches}
        return {f"argocd/{name}/kustomization.yaml": own, f"envs/{name}/web.yaml": deployment()}

    base = {
        "argocd/base/kustomization.yaml": {"resources": ["shop.yaml"]},
        "argocd/base/shop.yaml": application("shop"),
    }
    checkout.commit(base | overlay("prod") | overlay("test"))

    plan = checkout.write({"envs/test/web.yaml": deployment(image="web:2")}).plan()

    assert [(each["app"], each["cluster"]) for each in plan["verdicts"]] == [("shop", "argocd/test")]


def test_jsonnet_reads_its_libraries_and_nothing_outside_the_repository(checkout, tmp_path):
    settings = {"jsonnet": {"libs": ["vendor"], "tlas": [{"name": "count", "value": "2", "code": True}]}}
    scaled = "{spec+: {replicas: count * import 'factor.libsonnet'}}"
    code = f"function(count) [{json.dumps(deployment())} + {scaled}]"
    files = {
        "shop.yaml": application("shop", source("apps/shop", directory=settings)),
        "apps/shop/web.jsonnet": code,
    }
    checkout.commit(files | {"vendor/factor.libsonnet": "1"})
    (tmp_path / "private").write_text("Zk83hs-kq92")

    assert checkout.write({"vendor/factor.libsonnet": "3"}).plan().changes == {"spec.replicas": (2, 6)}
    refused = checkout.write({"vendor/factor.libsonnet": f"importstr '{tmp_path}/private'"}).plan()
    assert "no such file in the repository" in refused.errors["shop"]


def test_a_plugins_source_is_an_error_only_when_it_changes(checkout):
    checkout.commit(
        SHOP | BLOG | {"argocd/blog.yaml": application("blog", source("apps/blog", plugin={"name": "vault"}))}
    )

    assert checkout.write({"apps/shop/web.yaml": deployment(image="web:2")}).plan()["decision"] == "allow"
    assert (
        "needs the plugin vault"
        in checkout.write({"apps/blog/more.yaml": config_map()}).plan().errors["blog"]
    )


def test_a_fork_is_told_to_map_the_url_and_never_allowed_unseen(tmp_path):
    fork = Checkout(tmp_path / "fork", "https://git.example.test/somebody/fleet").commit(SHOP)
    fork.write({"apps/shop/web.yaml": deployment(image="web:2")})

    assert "--repo https://git.example.test/platform/fleet.git=" in fork.plan().errors["plan"]
    assert fork.plan(f"--repo=git@git.example.test:platform/fleet={fork.directory}").decisions == {
        "shop": "allow"
    }


def test_a_source_that_is_pinned_to_a_tag_is_not_the_working_tree(checkout):
    def pinned(tag):
        return {"argocd/shop.yaml": application("shop", source("apps/shop", targetRevision=tag))}

    checkout.commit(SHOP | pinned("first")).git("tag", "first")
    checkout.commit({"apps/shop/web.yaml": deployment(image="web:2")}).git("tag", "second")

    assert checkout.write({"apps/shop/web.yaml": deployment(image="web:3")}).plan().decisions == {}
    assert checkout.write(pinned("second")).plan().changes == {IMAGE: ("web:1", "web:2")}


@pytest.mark.parametrize("output", ["text", "json", "markdown", "sarif", "junit", "github"])
def test_no_output_has_a_secrets_value_even_another_apps(checkout, output):
    checkout.commit(SHOP | BLOG | {"apps/shop/login.yaml": secret("Zold-83hs-kq92")})
    leak = config_map(data={"url": "db://app:Znew-55ab-xy10@db"})

    result = checkout.write(
        {"apps/shop/login.yaml": secret("Znew-55ab-xy10"), "apps/blog/url.yaml": leak}
    ).run("-o", output)

    assert result.exit_code == 0
    assert not [each for each in ("83hs", "55ab", "Wm5ldy01", "Wm9sZC04") if each in result.output]


def test_every_native_source_renders_what_the_real_repo_server_did(tmp_path):
    checkout = Checkout(lay_out(tmp_path / "renders"))
    apps = [application(each.name, source(each.path, **each.native), namespace="renders") for each in APPS]

    recorded = {app.name: recordings.load(f"render-{app.name}") for app in APPS}
    served = builtin_catalog(DEFAULT_VERSION).with_crds(
        [crd("argoproj.io", "Application", version="v1alpha1")]
    )
    version = KubeVersion.parse(recorded["helm"]["environment"]["KUBE_VERSION"])

    found = renders_of(checkout.commit({"apps.yaml": apps}), "apps.yaml", SavedState((), served, version))

    for name, recording in recorded.items():
        assert [Tracking().stamped(obj, name, "renders") for obj in found[name]] == recording["native"], name


def test_every_generator_gives_what_the_real_controller_did(checkout):
    labels = {"argocd.argoproj.io/secret-type": "cluster", "app.kubernetes.io/part-of": "argocd"}
    cluster = manifest("v1", "Secret", "primary", metadata={"labels": labels}, stringData={"name": "primary"})
    checkout.commit(FILES | {"sets.yaml": APPLICATION_SETS, "cluster.yaml": cluster})

    found = renders_of(checkout, "sets.yaml", only="applicationset/")

    assert {name.partition("/")[2]: essentials(each) for name, each in found.items()} == recordings.load(
        "generators"
    )


@pytest.mark.parametrize("name", ["argocd/shop.yaml", "argocd/new.yaml"])
def test_a_root_that_is_no_yaml_is_an_error_and_not_a_removal(checkout, name):
    checkout.commit(SHOP | BLOG)

    plan = checkout.write({name: (checkout.directory / "argocd/shop.yaml").read_text() + "  bad: [\n"}).plan()

    assert plan.decisions == {name: "error"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"namespace": "elsewhere"}, "the project team does not permit the namespace elsewhere"),
        ({"project": "typo"}, "presync sees no AppProject typo"),
        ({"destination": {"name": "east"}}, "its destination changes from in-cluster to east"),
        ({"source": source("apps/shop", targetRevision="typo")}, "it now follows the branch typo"),
    ],
)
def test_a_change_to_the_application_that_may_stop_its_sync_warns(checkout, change, reason):
    spec = {"sourceRepos": [URL.removesuffix(".git")], "destinations": [{"server": "*", "namespace": "sh*"}]}
    project = manifest("argoproj.io/v1alpha1", "AppProject", "team", spec=spec)
    checkout.commit(SHOP | {"project.yaml": project, "argocd/shop.yaml": application("shop", project="team")})

    quiet = checkout.write({"apps/shop/more.yaml": config_map()}).plan()
    plan = checkout.write({"argocd/shop.yaml": application("shop", **{"project": "team"} | change)}).plan()

    assert (quiet["decision"], plan["decision"]) == ("allow", "warn")
    assert reason in plan.reasons


def listed(name, *apps):
    elements = [{"name": each} for each in apps]
    return {
        f"argocd/{name}.yaml": application_set(
            name, [{"list": {"elements": elements}}], application("{{name}}")
        )
    }


def test_an_app_that_moves_to_another_application_set_is_deleted_on_the_way(checkout):
    checkout.commit(listed("old", "shop") | listed("new") | {"apps/shop/data.yaml": claim()})

    plan = checkout.write(listed("old") | listed("new", "shop")).plan()

    assert ("shop", "block", "destructive-prune", "data") in plan.findings
    assert ("prune", "PersistentVolumeClaim", "data") in plan.actions


def test_two_application_sets_that_generate_one_name(checkout):
    checkout.commit(listed("one", "shop") | listed("two") | {"apps/shop/web.yaml": deployment()})

    assert "ApplicationSet one owns it" in checkout.write(listed("two", "shop")).plan().reasons


def test_a_parents_waiver_covers_what_goes_with_its_child(checkout, tmp_path):
    waiver = {"rule": "destructive-prune", "app": "root", "reason": "Retired", "expires": "2999-01-01"}
    (tmp_path / "presync.yaml").write_text(json.dumps({"waivers": [waiver]}))
    checkout.commit(ROOT | SHOP | BLOG | {"apps/shop/data.yaml": claim()}).write({"argocd/shop.yaml": None})

    assert checkout.plan(f"--config={tmp_path}/presync.yaml")["decision"] == "allow"
    assert checkout.plan("--app=root").decisions == {"root": "block", "shop": "block"}
