"""Which consumers a revision reaches, with which inputs, and which of them can hold it."""

import json

import pytest
import yaml

from presync.engines.flux.versions import is_fixed
from presync.model import secrets
from presync.model.paths import replaced
from presync.state.releases import release_secret
from tests.flux.objects import Space, helm_release, kustomization, make, scaled_deployment
from tests.flux.stage import reasons, refusal, rules
from tests.support.objects import ANY_SHAPE, config_map, crd
from tests.support.programs import eventually

WEB = scaled_deployment("web", {"app": "web"}, replicas=0)
BROKEN = scaled_deployment("web", {"app": "other"}, replicas=0)
TEMPLATED = scaled_deployment("web", {"app": "${name}"}, replicas=0)
CIPHERTEXT = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"
IMAGE = ("spec", "template", "spec", "containers", 0, "image")
WIDGET = {"apiVersion": "flux.test/v1", "kind": "Widget", "metadata": {"name": "one"}}


def consumer(stage, name="apps", **spec):
    return kustomization(name, stage.name, targetNamespace=stage.name, **spec)


def variables_from(kind, name="settings"):
    return {"substituteFrom": [{"kind": kind, "name": name}]}


def widget_crd():
    return crd("flux.test", root=ANY_SHAPE, status=True)


def local_release(**spec):
    chart = {"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "shop"}}
    return helm_release("", chart={"spec": chart}, **spec)


def chart(version, *objects):
    metadata = {"apiVersion": "v2", "name": "shop", "version": version}
    return {"chart/Chart.yaml": [metadata], "chart/templates/all.yaml": list(objects)}


def released(stage, release, *objects):
    stage.apply(
        release, release_secret("shop", stage.name, objects, number=1, status="deployed", server_side=True)
    )
    stage.apply(*objects, manager="helm-controller")


def test_an_old_fault_in_an_unchanged_consumer_holds_nothing(stage):
    stage.synced(consumer(stage), WEB)
    stage.apply(consumer(stage, "other"), consumer(stage, "no-such-path"))
    stage.gate({"apps/web.yaml": [BROKEN], "other/settings.yaml": [config_map(data={"a": "1"})]})
    verdict = stage.judge({"apps/web.yaml": [BROKEN], "other/settings.yaml": [config_map(data={"a": "2"})]})
    assert not verdict.holds()
    assert verdict.actions == {"create": 1}
    assert (verdict.decision, "path not found" in reasons(verdict)) == ("allow", False)


def test_a_changed_consumer_that_fails_as_it_did_holds_nothing(stage):
    stage.apply(consumer(stage))
    stage.gate({"apps/kustomization.yaml": "resources: [gone.yaml]"})
    verdict = stage.judge({"apps/kustomization.yaml": "resources: [gone.yaml]\n# A comment."})
    assert (verdict.decision, "as before this revision" in reasons(verdict)) == ("warn", True)


def test_a_changed_consumer_that_flux_renders_and_presync_cannot_is_an_error(stage):
    files = {"apps/kustomization.yaml": "resources: [https://git.example.com/base.yaml]\n"}
    stage.synced(consumer(stage))
    stage.set_status("Kustomization", "apps", "Unknown")
    stage.gate(files)
    assert stage.judge(files | {"README": "changed"}).decision == "allow"
    stage.fetch_pin()
    changed = {name: f"{content}namePrefix: new-" for name, content in files.items()}
    assert "render.allowedHosts" in stage.judge(changed).error.message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kustomization_that_was_saved_on_windows_renders_the_same(stage, encoding):
    stage.synced(consumer(stage), WEB)
    stage.gate({"apps/web.yaml": [WEB]})
    saved = "resources:\r\n- web.yaml\r\n".encode(encoding)
    verdict = stage.judge({"apps/web.yaml": [WEB], "apps/kustomization.yaml": saved})
    assert (verdict.decision, verdict.actions) == ("allow", {})


def test_a_suspended_consumer_holds_the_pin_and_the_remedy_leaves_it_suspended(stage):
    stage.synced(consumer(stage, suspend=True), WEB)
    stage.gate({"apps/web.yaml": [WEB]})
    (finding,) = stage.judge({"apps/web.yaml": [BROKEN]}).findings
    assert finding.rule == "immutable-field"
    assert "suspend" not in str(finding.remedy.commands + finding.remedy.after)


def test_a_child_is_rendered_by_its_candidate_spec_and_variables(stage):
    def files(name, **spec):
        child = consumer(stage, postBuild=variables_from("ConfigMap") | spec)
        return {
            "root/all.yaml": [child, make("ConfigMap", "settings", data={"name": name})],
            "apps/web.yaml": [TEMPLATED],
        }

    stage.synced(consumer(stage, "root"), *files("web")["root/all.yaml"])
    stage.synced(consumer(stage), WEB)
    stage.gate(files("web"))
    assert rules(stage.judge(files("other"))) == ["immutable-field"]
    assert rules(stage.judge(files("web", substitute={"name": "other"}))) == ["immutable-field"]
    assert not stage.judge(files("other", substitute={"name": "web"})).holds()


def test_a_child_that_is_pruned_with_its_directory_is_no_error(stage):
    stage.synced(consumer(stage, "root"), consumer(stage))
    stage.synced(consumer(stage), WEB)
    stage.gate({"root/apps.yaml": [consumer(stage)], "apps/web.yaml": [WEB]})
    verdict = stage.judge({"root/README": "nothing is left"})
    assert (verdict.decision, verdict.actions) == ("allow", {"prune": 2})


def test_pruning_a_child_is_held_when_data_goes_with_it(stage):
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = make("PersistentVolumeClaim", "data", spec=storage | {"volumeName": f"{stage.name}-data"})
    volume = {
        "metadata": {"name": f"{stage.name}-data"},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "hostPath": {"path": "/data"},
            "persistentVolumeReclaimPolicy": "Delete",
        },
    }
    stage.plane.client.request("POST", "/api/v1/persistentvolumes", body=volume)
    stage.synced(consumer(stage, "root"), consumer(stage))
    stage.synced(consumer(stage), claim)
    eventually(lambda: stage.get("PersistentVolumeClaim", "data", "status", "phase") == "Bound", "the claim")
    stage.gate({"root/apps.yaml": [consumer(stage)], "apps/data.yaml": [claim]})
    assert rules(stage.judge({"root/README": "nothing is left"})) == ["destructive-prune"]


def test_a_crd_or_namespace_from_a_sibling_counts_and_one_from_nowhere_does_not(stage):
    elsewhere = f"{stage.name}-new"
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": elsewhere}}
    stage.apply(kustomization("apps", targetNamespace=elsewhere), kustomization("base"))
    stage.gate({"apps/README": "", "base/README": ""})
    assert rules(stage.judge({"apps/one.yaml": [WIDGET], "base/all.yaml": [namespace]})) == ["invalid-object"]
    assert rules(stage.judge({"apps/one.yaml": [WIDGET], "base/all.yaml": [widget_crd()]})) == [
        "invalid-object"
    ]
    assert (
        stage.judge({"apps/one.yaml": [WIDGET], "base/all.yaml": [namespace, widget_crd()]}).decision
        == "allow"
    )


def test_a_crd_in_a_chart_counts(stage):
    stage.apply(consumer(stage))
    stage.gate({"apps/README": ""})
    files = {"apps/all.yaml": [WIDGET, local_release()], "chart/crds/widget.yaml": [widget_crd()]}
    verdict = stage.judge(files | chart("1.0.0", config_map()))
    assert (verdict.decision, verdict.actions) == ("allow", {"create": 4})


def test_a_chart_that_needs_a_credential_from_the_revision_is_unchecked_and_may_bring_crds(stage):
    stage.apply(consumer(stage))
    stage.gate({"apps/README": ""})
    repository = make(
        "HelmRepository", "charts", spec={"url": "https://charts.example.com", "secretRef": {"name": "key"}}
    )
    verdict = stage.judge({"apps/all.yaml": [repository, helm_release("1.0.0"), WIDGET]})
    assert verdict.decision == "warn"
    assert f"needs Secret {stage.name}/key, which does not exist yet" in reasons(verdict)


def test_a_consumer_that_waits_for_a_new_operator_may_use_its_crds(stage):
    stage.apply(consumer(stage, dependsOn=[{"name": "operator"}]), consumer(stage, "operator"))
    stage.gate({"apps/README": "", "operator/README": ""})
    assert stage.judge({"apps/one.yaml": [WIDGET], "operator/README": ""}).holds()
    assert not stage.judge({"apps/one.yaml": [WIDGET], "operator/web.yaml": [WEB]}).holds()


def test_a_credential_that_is_not_there_yet_is_unchecked(stage):
    stage.apply(consumer(stage, postBuild=variables_from("Secret")))
    stage.gate({"apps/README": ""})
    verdict = stage.judge({"apps/web.yaml": [TEMPLATED]})
    assert verdict.decision == "warn"
    assert f"Secret {stage.name}/settings, which does not exist yet" in reasons(verdict)


def test_an_unset_variable_blocks_unless_the_controller_is_lenient(stage):
    stage.apply(consumer(stage, postBuild={"substitute": {"other": "x"}}))
    stage.gate({"apps/README": ""})
    files = {"apps/all.yaml": [config_map(data={"a": "x${unset}"})]}
    assert "the variable 'unset' is not set" in refusal(stage.judge(files))
    stage.apply(
        scaled_deployment(
            "kustomize-controller", {"app": "kc"}, image="kustomize-controller:v1.8.0", replicas=0
        )
    )
    stage.restart({"controllerNamespace": stage.name})
    assert stage.judge(files).decision == "allow"


def test_variables_that_presync_may_not_read_count_as_unchanged(stage):
    rights = [
        {
            "apiGroups": ["apps", *(f"{each}.toolkit.fluxcd.io" for each in ("source", "kustomize", "helm"))],
            "resources": ["*"],
            "verbs": ["get", "list", "patch"],
        }
    ]
    stage.restart(clusters=[{"name": "in-cluster", "kubeconfig": stage.plane.account("no-secrets", rights)}])
    stage.synced(consumer(stage, postBuild=variables_from("Secret")), WEB)
    stage.gate({"apps/README": ""})
    verdict = stage.judge({"apps/web.yaml": [TEMPLATED]})
    assert not verdict.holds()
    assert "spec.selector.matchLabels[app]" in reasons(verdict)


def test_encrypted_values_are_unchanged_and_need_decryption_to_be_set(stage):
    live = make("Secret", "key", immutable=True, data={"key": secrets.encode("plain text")})
    encrypted = make(
        "Secret", "key", immutable=True, stringData={"key": CIPHERTEXT}, sops={"mac": CIPHERTEXT}
    )
    stage.synced(consumer(stage), live)
    stage.gate({"apps/README": ""})
    assert "spec.decryption is not set" in refusal(stage.judge({"apps/key.yaml": [encrypted]}))
    stage.apply(consumer(stage, decryption={"provider": "sops"}))
    verdict = stage.judge({"apps/key.yaml": [encrypted]})
    assert (verdict.decision, verdict.actions) == ("allow", {"leave": 1})
    assert "data[key]: encrypted with SOPS" in reasons(verdict)


def test_an_encrypted_secret_is_listed_only_when_its_ciphertext_changes(stage):
    def revision(image, ciphertext=CIPHERTEXT):
        encrypted = make("Secret", "key", stringData={"key": ciphertext}, sops={"mac": ciphertext})
        return {"apps/key.yaml": [encrypted], "apps/web.yaml": [replaced(WEB, IMAGE, image)]}

    live = make("Secret", "key", data={"key": secrets.encode("plain text")})
    stage.synced(consumer(stage, decryption={"provider": "sops"}), live, replaced(WEB, IMAGE, "web:1"))
    stage.gate(revision("web:1"))
    bumped = stage.judge(revision("web:2"))
    assert (bumped.findings, bumped.actions) == ((), {"update": 1, "leave": 1})
    assert "SOPS" not in reasons(bumped)
    stage.fetch_pin()
    rotated = stage.judge(revision("web:2", CIPHERTEXT.replace("AAAA", "BBBB")))
    assert "data[key]: encrypted with SOPS" in reasons(rotated)


def test_a_value_from_a_secret_reaches_neither_the_verdict_nor_an_event(stage):
    stage.apply(make("Secret", "settings", stringData={"password": "correct-horse"}))
    stage.synced(consumer(stage, "root", postBuild=variables_from("Secret")), consumer(stage))
    stage.gate({"root/apps.yaml": [consumer(stage)], "apps/README": ""})
    verdict = stage.judge({"root/apps.yaml": [consumer(stage, path="./${password}")]})
    told = json.dumps([verdict.to_json(), stage.list("Event")]) + str(stage.upstream.received[stage.name])
    assert "path not found: ./(hidden)" in stage.events("Kustomization", "RevisionHeld")[0]
    assert "correct-horse" not in told


@pytest.mark.parametrize(
    ("marker", "action"),
    [
        ("force: enabled", "recreate"),
        ("ssa: Ignore", "leave"),
        ("ssa: IfNotPresent", "leave"),
        ("reconcile: disabled", "leave"),
    ],
)
def test_a_marker_gets_past_an_immutable_field(stage, marker, action):
    stage.synced(consumer(stage), WEB)
    stage.gate({"apps/web.yaml": [WEB]})
    annotations = yaml.safe_load(f"kustomize.toolkit.fluxcd.io/{marker}")
    verdict = stage.judge({"apps/web.yaml": [BROKEN | make("Deployment", "web", annotations=annotations)]})
    assert (verdict.holds(), verdict.actions) == (False, {action: 1})


def test_a_field_that_flux_drops_is_no_refusal(stage):
    stage.apply(consumer(stage))
    stage.gate({"apps/README": ""})
    verdict = stage.judge({"apps/all.yaml": [WEB | {"spec": WEB["spec"] | {"replica": 3}}]})
    assert verdict.decision == "allow"
    assert "spec.replica: no such field is known" in reasons(verdict)


def test_an_object_without_a_namespace_is_refused(stage):
    stage.apply(kustomization("apps"))
    stage.gate({"apps/README": ""})
    (finding,) = stage.judge({"apps/all.yaml": [config_map()]}).findings
    assert (finding.severity, "no namespace" in finding.message) == ("block", True)


def test_a_chart_in_git_is_judged_only_when_flux_would_package_it_anew(stage):
    released(stage, local_release(), WEB)
    stage.gate(chart("1.0.0", WEB))
    same_version = stage.judge(chart("1.0.0", BROKEN))
    assert (same_version.error, same_version.actions) == (None, {})
    assert rules(stage.judge(chart("1.0.1", BROKEN))) == ["immutable-field"]


def test_a_release_whose_render_is_as_before_holds_nothing(stage):
    released(stage, local_release(), WEB)
    stage.gate(chart("1.0.0", BROKEN))
    assert "but not its render" in reasons(stage.judge(chart("1.0.1", BROKEN)))


def test_a_release_that_flux_reinstalls_is_not_judged_as_an_update(stage):
    released(stage, local_release(), WEB)
    history = [{"name": "shop", "namespace": stage.name, "chartName": "another-chart"}]
    stage.set_status("HelmRelease", "shop", history=history, storageNamespace=stage.name)
    stage.gate(chart("1.0.0", WEB))
    verdict = stage.judge(chart("2.0.0", BROKEN))
    assert ([each.rule for each in verdict.findings], verdict.actions) == (
        ["destructive-replace"],
        {"recreate": 1},
    )


def test_a_new_tag_of_another_source_is_fetched_through_a_scratch_copy(stage):
    def other(name, tag, url="https://git.example.com/other"):
        return make(
            "GitRepository", name, spec={"url": url, "ref": {"tag": tag}, "secretRef": {"name": "key"}}
        )

    child = consumer(stage, sourceRef={"kind": "GitRepository", "name": "other"})
    stage.synced(consumer(stage, "root"), other("other", "v1"), child)
    stage.synced(child, WEB)
    stage.offer({"apps/web.yaml": [WEB]}, "other")
    stage.apply(make("Secret", "key"))
    stage.apply(other("asked", "v2"))
    stage.offer({"apps/web.yaml": [BROKEN]}, "asked")
    stage.gate({"root/all.yaml": [other("other", "v1"), child]})
    with stage.source_controller("GitRepository") as asked:
        assert rules(stage.judge({"root/all.yaml": [other("other", "v2"), child]})) == ["immutable-field"]
        moved = stage.judge({"root/all.yaml": [other("other", "v3", "https://elsewhere.example.com"), child]})
    assert [each["spec"]["ref"] for each in asked] == [{"tag": "v2"}]
    assert "credentials to elsewhere.example.com" in moved.error.message


@pytest.mark.parametrize(
    ("kind", "fixed", "moving"),
    [
        (
            "OCIRepository",
            [
                {"tag": "1.2.3"},
                {"tag": "v2.0.0-rc.1"},
                {"semver": "1.2.3"},
                {"digest": "sha256:0", "tag": "1"},
            ],
            [{}, {"tag": "latest"}, {"tag": "1.2"}, {"semver": "1.x", "tag": "1.2.3"}],
        ),
        (
            "GitRepository",
            [{"tag": "v1"}, {"commit": "abc", "branch": "main"}, {"name": "refs/tags/v1"}],
            [{}, {"branch": "main"}, {"semver": ">=1.0.0", "tag": "v1"}, {"name": "refs/heads/main"}],
        ),
    ],
)
def test_a_source_at_an_exact_tag_or_digest_cannot_move(kind, fixed, moving):
    assert [ref for ref in (*fixed, *moving) if is_fixed(make(kind, "chart", spec={"ref": ref}))] == fixed


@pytest.mark.parametrize(
    ("flags", "outcome"),
    [(None, "cannot tell whether Flux lets it"), (["--no-cross-namespace-refs"], "are blocked")],
)
def test_no_scratch_source_is_made_across_namespaces_unless_flux_allows_that(stage, flags, outcome):
    foreign = Space(stage.plane, stage.plane.new_namespace())
    foreign.apply(make("HelmRepository", "charts", spec={"url": "https://charts.example.com"}))
    if flags:
        controller = scaled_deployment("helm-controller", {"app": "hc"}, replicas=0)
        controller["spec"]["template"]["spec"]["containers"][0]["args"] = flags
        stage.apply(controller)
    stage.restart({"controllerNamespace": stage.name, "fetchSeconds": 1})
    stage.apply(consumer(stage))
    stage.gate({"apps/README": ""})
    release = helm_release("1.0.0")
    release["spec"]["chart"]["spec"]["sourceRef"]["namespace"] = foreign.name
    assert outcome in json.dumps(stage.judge({"apps/all.yaml": [release]}).to_json())


def test_a_remote_cluster_is_read_with_presyncs_own_credentials_or_not_at_all(stage):
    server = "https://edge.example.com"
    kubeconfig = {
        "current-context": "edge",
        "contexts": [{"name": "edge", "context": {"cluster": "edge"}}],
        "clusters": [{"name": "edge", "cluster": {"server": server}}],
    }
    stage.apply(make("Secret", "edge", stringData={"value": json.dumps(kubeconfig)}))
    stage.synced(consumer(stage, kubeConfig={"secretRef": {"name": "edge"}}), WEB)
    stage.gate({"apps/web.yaml": [WEB]})
    assert (
        f"no cluster for the destination '{server}'" in stage.judge({"apps/web.yaml": [BROKEN]}).error.message
    )
    stage.restart(clusters=[{"name": "edge", "server": server, "kubeconfig": stage.plane.reader_kubeconfig}])
    assert rules(stage.judge({"apps/web.yaml": [BROKEN]})) == ["immutable-field"]


@pytest.mark.parametrize(
    "spec",
    [
        None,
        "text",
        {"sourceRef": []},
        {"path": "\0"},
        {"patches": "x", "images": 3, "components": {"a": 1}},
        {"postBuild": []},
        {"chartRef": 1, "values": [], "valuesFrom": [1, {}]},
    ],
)
def test_a_malformed_child_gets_a_verdict(stage, spec):
    stage.apply(consumer(stage, "root"))
    stage.gate({"root/README": ""})
    children = [
        each | {"spec": each["spec"] | spec if isinstance(spec, dict) else spec}
        for each in (consumer(stage), local_release())
    ]
    verdict = stage.judge({"root/all.yaml": children, "apps/README": ""} | chart("1.0.0", config_map()))
    assert "bug in presync" not in json.dumps(verdict.to_json())


def test_a_new_source_with_no_credentials_is_fetched_in_fluxs_namespace_until_it_has_its_own(stage):
    elsewhere = f"{stage.name}-new"
    source = make(
        "OCIRepository", "web", elsewhere, spec={"url": "oci://registry.test/web", "ref": {"tag": "1.0.0"}}
    )
    child = kustomization(
        "apps", elsewhere, targetNamespace=elsewhere, sourceRef={"kind": "OCIRepository", "name": "web"}
    )
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": elsewhere}}
    artifact = stage.artifacts[stage.artifact({"apps/web.yaml": [replaced(WEB, ("spec", "replicas"), -1)]})]
    answer = source | {"status": {"artifact": artifact, "conditions": [{"type": "Ready", "status": "True"}]}}
    stage.restart({"controllerNamespace": stage.name})
    stage.apply(kustomization("root"))
    stage.gate({"root/README": ""})
    with stage.source_controller("OCIRepository", [answer]) as asked:
        verdict = stage.judge({"root/all.yaml": [namespace, source, child]})
    assert (len(asked), "spec.replicas" in verdict.findings[0].field) == (1, True)
