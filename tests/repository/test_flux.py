"""`presync plan` on a repository of Flux's."""

import os

import pytest

from presync.model.flux_sources import PLACEHOLDER
from presync.render.kustomize import KustomizeSource
from tests.flux.commits import COMMITS, Repository, assert_verdict
from tests.flux.objects import make
from tests.repository.checkouts import IMAGE, URL, bootstrap, chart, flux, kustomization, publish, release
from tests.support.objects import (
    autoscaler,
    claim,
    config_map,
    deployment,
    manifest,
    secret,
    service,
    with_meta,
    with_spec,
)
from tests.support.programs import program

SHOP = "kustomization/flux-system/shop"
FLEET = bootstrap() | {
    "clusters/prod/apps.yaml": [kustomization("shop"), kustomization("blog")],
    "apps/shop/web.yaml": deployment(),
    "apps/blog/web.yaml": deployment(),
}
FROM_SETTINGS = {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}


def settings(**data):
    return with_meta(config_map(data=data), namespace="flux-system")


def encrypted(text, name="login"):
    value = f"ENC[AES256_GCM,data:{text},iv:aXY=,tag:dGFn,type:str]"
    return manifest("v1", "Secret", name, stringData={"domain": value}, sops={"mac": value})


def test_an_image_bump_is_a_bare_allow_for_that_kustomization_alone(checkout):
    plan = checkout.commit(FLEET).write({"apps/shop/web.yaml": deployment(image="web:2")}).plan()

    assert (plan.decisions, plan.changes, plan.reasons) == ({SHOP: "allow"}, {IMAGE: ("web:1", "web:2")}, "")
    assert plan.of(SHOP)["cluster"] == "prod"


def test_what_did_not_change_is_not_built(checkout, monkeypatch):
    built, real = [], KustomizeSource.text
    monkeypatch.setattr(
        KustomizeSource, "text", lambda self, target: built.append(self.directory.name) or real(self, target)
    )

    checkout.commit(FLEET).write({"apps/shop/web.yaml": deployment(image="web:2")}).plan()

    assert sorted(built) == ["prod", "shop", "shop"]


def test_a_base_that_two_clusters_share_is_judged_for_each(checkout):
    files = {"apps/base/kustomization.yaml": {"resources": ["web.yaml"]}, "apps/base/web.yaml": deployment()}
    for name, force in (("prod", False), ("test", True)):
        files |= bootstrap(name) | {
            f"apps/{name}/kustomization.yaml": {"resources": ["../base"], "namespace": "shop"}
        }
        files[f"clusters/{name}/apps.yaml"] = kustomization("apps", f"./apps/{name}", force=force)
    checkout.commit(files).write({"apps/base/web.yaml": deployment(selects={"app": "other"})})

    verdicts = checkout.plan()["verdicts"]

    assert [(each["cluster"], each["plan"][0]["action"]) for each in verdicts] == [
        ("prod", "update"),
        ("test", "recreate"),
    ]
    assert verdicts[0]["decision"] == "block"
    assert [each["cluster"] for each in checkout.plan(path="clusters/test")["verdicts"]] == ["test"]


@pytest.mark.parametrize("path", ["", "clusters/prod", "clusters/prod/apps.yaml"])
def test_a_directory_that_was_never_bootstrapped_is_an_entry_point(checkout, path):
    checkout.commit(FLEET).commit({"clusters/prod/flux-system": None})

    assert checkout.write({"apps/shop/web.yaml": deployment(image="web:2")}).plan(path=path).decisions == {
        SHOP: "allow"
    }


def test_a_variable_from_another_kustomization_reaches_its_users(checkout):
    apps = [kustomization("shop", postBuild=FROM_SETTINGS), kustomization("settings", "./settings")]
    checkout.commit(
        FLEET | {"clusters/prod/apps.yaml": apps, "apps/shop/web.yaml": deployment(image="web:${tag}")}
    )
    checkout.commit({"settings/all.yaml": settings(tag="1")})

    plan = checkout.write({"settings/all.yaml": settings(tag="2")}).plan()

    assert plan.changes == {"data[tag]": ("1", "2"), IMAGE: ("web:1", "web:2")}


def test_a_variable_that_the_repository_lacks_may_exist_and_what_is_around_it_is_compared(checkout):
    def files(host):
        return {
            "apps/shop/web.yaml": [service("web", {"app": "web"}, "${port}"), config_map(data={"host": host})]
        }

    checkout.commit(
        FLEET
        | files("old.${domain}")
        | {"clusters/prod/apps.yaml": kustomization("shop", postBuild=FROM_SETTINGS)}
    )

    plan = checkout.write(files("new.${domain}")).plan()

    assert (plan.decisions, plan.changes) == (
        {SHOP: "allow"},
        {"data[host]": ("old.(unknown)", "new.(unknown)")},
    )


def test_a_sops_file_blocks_nothing_and_is_unchecked_only_when_it_changes(checkout):
    apps = {"clusters/prod/apps.yaml": kustomization("shop", decryption={"provider": "sops"})}
    checkout.commit(
        FLEET
        | apps
        | {"apps/shop/login.yaml": encrypted("b2xk"), "apps/shop/.sops.yaml": "creation_rules: []"}
    )

    quiet = checkout.write({"apps/shop/web.yaml": deployment(image="web:2")}).plan()
    rotated = checkout.write({"apps/shop/login.yaml": encrypted("bmV3")}).plan()

    assert (quiet.decisions, quiet.reasons) == ({SHOP: "allow"}, "")
    assert (rotated["decision"], "encrypted with SOPS" in rotated.reasons) == ("allow", True)


@pytest.mark.parametrize(
    ("spec", "blocks"), [({}, True), ({"deletionPolicy": "Orphan"}, False), ({"prune": False}, False)]
)
def test_a_kustomization_that_is_removed(checkout, spec, blocks):
    apps = [kustomization("shop", **spec), kustomization("blog")]
    checkout.commit(FLEET | {"clusters/prod/apps.yaml": apps, "apps/shop/data.yaml": claim()})

    plan = checkout.write({"clusters/prod/apps.yaml": apps[1:]}).plan()

    assert ((SHOP, "block", "destructive-prune", "data") in plan.findings, plan["decision"] == "block") == (
        blocks,
        blocks,
    )
    assert (("prune", "PersistentVolumeClaim", "data") in plan.actions) is blocks


def with_release(host, version, **spec):
    return {
        "clusters/prod/apps.yaml": [kustomization("shop"), kustomization("sources", "./sources")],
        "sources/charts.yaml": flux("HelmRepository", "charts", url=f"{host.url}/charts"),
        "apps/shop/web.yaml": release("shop", "web", version, **spec),
    }


def test_a_chart_bump_with_its_repository_in_another_kustomization(checkout, host):
    publish(host, "1.0.0", "1.1.0")

    plan = checkout.commit(FLEET | with_release(host, "1.0.0")).write(with_release(host, "1.x")).plan()

    assert plan.decisions == {SHOP: "allow", "helmrelease/shop/shop": "allow"}
    assert plan.reasons == ""
    assert plan.changes == {"spec.chart.spec.version": ("1.0.0", "1.x"), IMAGE: ("web:1.0.0", "web:1.1.0")}


def test_a_value_that_changes_a_selector_blocks_at_its_line(checkout, host):
    publish(host, "1.0.0")
    checkout.commit(FLEET | with_release(host, "1.0.0", values={"app": "web"}))

    plan = checkout.write(with_release(host, "1.0.0", values={"app": "other"})).plan()

    assert plan.findings == [("helmrelease/shop/shop", "block", "immutable-field", "shop")]
    file, line = plan["verdicts"][0]["findings"][0]["location"].split(":")
    assert (checkout.directory / file).read_text().splitlines()[int(line) - 1].strip() == "app: other"


def test_an_oci_source_that_moves_reaches_a_release_in_an_unchanged_kustomization(checkout, host):
    def moved(tag):
        return {
            "sources/charts.yaml": flux(
                "OCIRepository", "web", url=f"oci://{host.host}/web", ref={"tag": tag}
            )
        }

    publish(host, "1.0.0", "1.1.0")
    reference = {"kind": "OCIRepository", "name": "web", "namespace": "flux-system"}
    consumer = {"apps/shop/web.yaml": flux("HelmRelease", "shop", "shop", chartRef=reference)}
    checkout.commit(FLEET | with_release(host, "") | moved("1.0.0") | consumer)

    old, new = checkout.write(moved("1.1.0")).plan().changes[IMAGE]

    assert (old[:10], new[:10]) == ("web:1.0.0+", "web:1.1.0+")


def test_a_chart_in_the_repository_is_deployed_only_with_a_new_version(checkout):
    own = release("shop", "./charts/web", kind="GitRepository", repository="flux-system")
    checkout.commit(FLEET | chart("charts/web") | {"apps/shop/web.yaml": own})

    ignored = checkout.write({"charts/web/values.yaml": "app: web\ntag: 2\n"}).plan()
    deployed = checkout.write(chart("charts/web", "1.0.1")).plan()

    assert (ignored["decision"], ignored.changes) == ("warn", {})
    assert "Flux keeps the old ones" in ignored.reasons
    assert (deployed["decision"], deployed.changes) == ("allow", {IMAGE: ("web:1.0.0", "web:1.0.1")})


def test_a_renamed_release_is_uninstalled_first(checkout):
    def named(name):
        return {
            "apps/shop/web.yaml": release(
                "shop", "charts/db", kind="GitRepository", repository="flux-system", releaseName=name
            )
        }

    checkout.commit(FLEET | chart("charts/db") | {"charts/db/templates/web.yaml": claim()} | named("old"))

    assert checkout.write(named("new")).plan()["decision"] == "block"


def test_another_git_repository_is_fetched_at_each_tag(checkout, host):
    for version in ("1.0.0", "1.1.0"):
        host.commit("other", {"deploy/web.yaml": [deployment(image=f"web:{version}")]}, tag=f"v{version}")

    def pinned(**ref):
        consumer = kustomization(
            "shop", "./deploy", targetNamespace="shop", sourceRef={"kind": "GitRepository", "name": "other"}
        )
        return {
            "clusters/prod/apps.yaml": [
                consumer,
                flux("GitRepository", "other", url=f"{host.url}/git/other", ref=ref),
            ]
        }

    plan = checkout.commit(FLEET | pinned(tag="v1.0.0")).write(pinned(semver=">=1.0.0")).plan()

    assert plan.changes[IMAGE] == ("web:1.0.0", "web:1.1.0")


@pytest.mark.parametrize(
    "ref",
    [{"branch": "main", "tag": PLACEHOLDER}, {"branch": "main", "commit": "1" * 40}, {"tag": PLACEHOLDER}],
    ids=["placeholder", "pin", "no branch"],
)
def test_a_gated_source_is_read_where_its_candidate_is(checkout, ref):
    live = with_meta(flux("GitRepository", "shop", url=URL, ref=ref), annotations={"presync/mode": "gate"})
    candidate = flux("GitRepository", "shop-candidate", url=URL, ref={"branch": "main"})
    consumer = kustomization("shop", sourceRef={"kind": "GitRepository", "name": "shop"})
    checkout.commit(FLEET | {"clusters/prod/apps.yaml": [live, candidate, consumer]})

    plan = checkout.write({"apps/shop/web.yaml": deployment(image="web:2")}).plan()

    assert plan.changes == {IMAGE: ("web:1", "web:2")}


def test_sourceignore_keeps_a_file_out_of_the_build(checkout):
    checkout.commit(FLEET | {"apps/.sourceignore": "*.draft.yaml\n"})

    plan = checkout.write({"apps/shop/new.draft.yaml": config_map("Not_Valid")}).plan()

    assert (plan["decision"], plan.actions) == ("allow", [])


def test_a_parent_that_cannot_be_built_blocks_and_deletes_nothing(checkout):
    plan = (
        checkout.commit(FLEET | {"apps/shop/data.yaml": claim()})
        .write({"clusters/prod/more.yaml": "a: {b\n"})
        .plan()
    )

    assert plan.decisions == {"kustomization/flux-system/flux-system": "block"}


def test_an_oci_artifact_is_pulled_by_the_flux_program(checkout, host, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{os.path.dirname(program('services', 'flux'))}")
    for tag in ("1.0.0", "1.1.0"):
        host.push("shop", tag, {"web.yaml": [deployment(image=f"web:{tag}")]})

    def pinned(tag):
        reference = {"kind": "OCIRepository", "name": "shop"}
        origin = flux("OCIRepository", "shop", url=f"oci://{host.host}/shop", ref={"tag": tag}, insecure=True)
        return {
            "clusters/prod/apps.yaml": [
                kustomization("shop", "./", targetNamespace="shop", sourceRef=reference),
                origin,
            ]
        }

    plan = checkout.commit(FLEET | pinned("1.0.0")).write(pinned("1.1.0")).plan()

    assert plan.changes[IMAGE] == ("web:1.0.0", "web:1.1.0")


def test_an_app_that_is_removed_with_the_secret_that_its_release_needs(checkout):
    pods = deployment()
    pods["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "login"}}]
    own = release("shop", "charts/web", kind="GitRepository", repository="flux-system")
    checkout.commit(FLEET | chart("charts/web") | {"charts/web/templates/web.yaml": pods})
    checkout.commit({"apps/shop/web.yaml": [own, secret("Zk83hs-kq92")]})

    plan = checkout.write({"clusters/prod/apps.yaml": kustomization("blog")}).plan()

    assert (plan["decision"], ("prune", "Deployment", "web") in plan.actions) == ("allow", True)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"dependsOn": [{"name": "blog"}]}, "allow"),
        ({"dependsOn": [{"name": "typo"}]}, "warn"),
        ({"sourceRef": {"kind": "GitRepository", "name": "typo"}}, "warn"),
        ({"sourceRef": {"kind": "ExternalArtifact", "name": "made"}}, "error"),
    ],
)
def test_a_kustomization_that_newly_waits_for_something_out_of_sight(checkout, spec, expected):
    apps = [kustomization("shop", **spec), kustomization("blog")]

    assert checkout.commit(FLEET).write({"clusters/prod/apps.yaml": apps}).plan()["decision"] == expected


def test_a_root_that_is_no_yaml_blocks_and_makes_no_other_entry_point(checkout):
    checkout.commit(
        {
            "clusters/prod/apps.yaml": kustomization("apps", "./apps"),
            "apps/shop.yaml": kustomization("shop", "./shop"),
        }
    )
    checkout.commit({"shop/data.yaml": with_meta(claim(), namespace="shop")})

    plan = checkout.write({"clusters/prod/apps.yaml": "a: {b\n"}).plan()

    assert plan.decisions == {"kustomization/flux-system/flux-system": "block"}


@pytest.mark.parametrize(("other", "expected"), [(0, "allow"), (1, "block")])
def test_an_autoscaler_at_zero_passes_where_another_shows_that_the_gate_is_on(checkout, other, expected):
    def scaled(name, lowest):
        target = {"type": "Value", "value": "1"}
        metric = {"type": "External", "external": {"metric": {"name": "up"}, "target": target}}
        return {f"apps/shop/{name}.yaml": with_spec(autoscaler(name), minReplicas=lowest, metrics=[metric])}

    assert (
        checkout.commit(FLEET | scaled("one", other)).write(scaled("two", 0)).plan()["decision"] == expected
    )


def test_a_change_that_may_reach_an_app_through_an_external_artifact_warns(checkout):
    made = kustomization("shop", "./", sourceRef={"kind": "ExternalArtifact", "name": "shop"})
    checkout.commit(FLEET | {"clusters/prod/apps.yaml": [made, kustomization("blog")]})

    plan = checkout.write({"apps/shop/web.yaml": deployment(image="web:2")}).plan()

    assert (plan.decisions, "may take in apps/shop/web.yaml" in plan.reasons) == ({SHOP: "warn"}, True)


@pytest.mark.parametrize(
    "name",
    [
        *("release-moves", "child-moves", "owner-renamed", "renamed-unpruned", "old-owner-waits"),
        *("release-renamed", "generated-overlay", "generated-selector", "repointed-by-a-chart"),
        *("set-repoints", "depends-on-cycle", "depends-on-deleted", "values-from-removed", "two-hold-one"),
    ],
)
def test_with_no_cluster_a_commit_of_the_gates_table_gets_the_same_verdict(checkout, name):
    *_, base, head = COMMITS[name].files(Repository(name))
    source = {"root/source.yaml": flux("GitRepository", "shop", name, url=URL, ref={"branch": "main"})}
    checkout.commit(base | source).write(dict.fromkeys(base.keys() - head.keys()) | head)

    assert_verdict(COMMITS[name], checkout.plan())


def test_a_bucket_is_read_from_the_directory_that_it_is_mapped_to(checkout):
    bucket = flux("Bucket", "files", endpoint="storage.example.test", bucketName="fleet")
    apps = [bucket, kustomization("shop", sourceRef={"kind": "Bucket", "name": "files"})]
    checkout.commit(FLEET | {"clusters/prod/apps.yaml": apps})
    checkout.write({"apps/shop/web.yaml": deployment(image="web:2")})

    assert checkout.plan().decisions == {SHOP: "warn"}
    mapped = checkout.plan(f"--repo=https://storage.example.test/fleet={checkout.directory}")
    assert (mapped.decisions, mapped.changes) == ({SHOP: "allow"}, {IMAGE: ("web:1", "web:2")})


def test_a_resource_set_whose_inputs_come_from_elsewhere_warns_of_what_it_may_read(checkout):
    dynamic = make("ResourceSet", "previews", "flux-system", spec={"inputsFrom": [{"name": "branches"}]})
    checkout.commit(FLEET | {"clusters/prod/previews.yaml": dynamic})

    assert checkout.write({"apps/shop/web.yaml": deployment(image="web:2")}).plan()["decision"] == "allow"
    assert checkout.write({"previews/web.yaml": deployment()}).plan()["decision"] == "warn"
