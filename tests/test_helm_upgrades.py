"""`--apply-mode helm` against what the real `helm upgrade --install` then does, with Helm 3 and 4."""

import json

import pytest

from presync.config.root import Config
from presync.model.objects import dig
from presync.state import releases
from tests.support.checks import found, reasons, run_cli
from tests.support.helm_release import Release
from tests.support.objects import annotated, config_map, crd, deployment, job, manifest, secret
from tests.support.programs import EXAMPLES


@pytest.fixture(params=[3, 4], ids=["helm3", "helm4"])
def release(request, plane, namespace, tmp_path):
    return Release(plane, namespace, tmp_path, request.param)


def probed(**handler):
    web = deployment()
    web["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] = handler
    return web


def test_the_story_is_blocked_and_passes_after_its_remedy(release):
    story = EXAMPLES / "selector-change"
    assert release.helm("install", "shop", story / "release-1").returncode == 0
    release.chart = story / "release-2"
    verdict = release.verdict()
    assert found(verdict) == [("immutable-field", "shop-server")]
    assert "field is immutable" in release.helm("upgrade", "shop", release.chart).stderr

    release.plane.run(verdict["findings"][0]["remedy"]["commands"])
    assert release.verdict()["decision"] == "allow"
    assert release.helm("upgrade", "shop", release.chart).returncode == 0


def test_a_half_failed_upgrade_is_judged_by_what_it_left_live(release):
    release.upgrade([config_map(), deployment()])
    sealed = config_map(data={"mode": "slow"}, immutable=True)
    verdict = release.upgrade([sealed, deployment(selects={"app": "other"})])
    assert found(verdict, "block") == [("immutable-field", "web")]
    assert release.get("configmap", "settings")["immutable"]

    # This is the deployed revision word for word, yet the ConfigMap was sealed on the way.
    verdict = release.upgrade([config_map(), deployment()])
    assert found(verdict, "block") == [("immutable-field", "settings")]
    assert release.upgrade([sealed, deployment()])["decision"] == "allow"


def test_a_field_of_a_failed_revision_stays_under_helm_3_and_goes_under_helm_4(release):
    release.upgrade([deployment(), job()])
    release.upgrade([probed(tcpSocket={"port": 80}), job(image="migrate:2")])
    verdict = release.upgrade([probed(exec={"command": ["true"]}), job()])
    assert found(verdict, "block") == ([("invalid-merge", "web")] if release.major == 3 else [])


def test_pruning_goes_by_the_deployed_revision_and_spares_kept_objects(release):
    kept = annotated(config_map("kept"), {"helm.sh/resource-policy": "keep"})
    release.upgrade([job(), kept, config_map("dropped")])
    release.upgrade([job(image="migrate:2"), kept, config_map("dropped"), config_map("of-the-failure")])
    verdict = release.upgrade([job()])
    assert verdict["actions"]["prune"] == 1
    left = [name for name in ("kept", "dropped", "of-the-failure") if release.get("configmap", name)]
    assert left == ["kept", "of-the-failure"]


def test_a_failed_first_install_can_be_upgraded(release):
    assert release.upgrade([config_map(), manifest("v1", "Service", "web", spec={})])["decision"] == "block"
    assert release.upgrade([config_map()])["decision"] == "allow"


def test_a_pending_release_blocks(release):
    release.upgrade([config_map()])
    record = releases.Revision(release.get("secret", "sh.helm.release.v1.shop.v1"))
    pending = record.record | {"info": record.record["info"] | {"status": "pending-upgrade"}}
    patch = {
        "metadata": {"labels": {"status": "pending-upgrade"}},
        "data": {"release": releases.pack(pending)},
    }
    release.plane.kubectl(
        "patch", "secret", "sh.helm.release.v1.shop.v1", "-n", release.namespace, "-p", json.dumps(patch)
    )
    verdict = release.upgrade([config_map()])
    assert "another operation is in progress" in verdict["findings"][0]["message"]


def test_an_object_of_nobody_is_adopted_only_on_request(release):
    release.plane.apply([config_map()], "-n", release.namespace)
    assert found(release.upgrade([config_map()])) == [("ownership-conflict", "settings")]
    assert release.upgrade([config_map()], "--take-ownership")["decision"] == "allow"


def test_an_adopted_object_keeps_what_kubectl_applied(release):
    release.plane.apply([config_map(data={"mode": "fast", "extra": "kept"})], "-n", release.namespace)
    release.upgrade([config_map()], "--take-ownership")
    assert release.get("configmap", "settings")["data"]["extra"] == "kept"
    assert release.upgrade([config_map()])["actions"] == {"leave": 1}


def test_an_object_of_another_release_is_refused_by_name(release):
    release.write([config_map()])
    assert release.helm("install", "other", release.chart).returncode == 0
    verdict = release.upgrade([config_map()])
    assert f"{release.namespace}/other" in verdict["findings"][0]["message"]


def test_a_field_edited_by_hand_conflicts_only_under_helm_4(release):
    release.upgrade([config_map()])
    release.plane.kubectl(
        "patch", "configmap", "settings", "-n", release.namespace, "-p", '{"data":{"mode":"x"}}'
    )
    verdict = release.upgrade([config_map()])
    assert found(verdict, "block") == ([("ownership-conflict", "settings")] if release.major == 4 else [])
    if release.major == 4:
        assert release.upgrade([config_map()], "--force-conflicts")["decision"] == "warn"


def test_helm_4_keeps_a_release_of_helm_3_client_side(plane, namespace, tmp_path):
    release = Release(plane, namespace, tmp_path, 3)
    release.upgrade([config_map()])
    plane.kubectl("patch", "configmap", "settings", "-n", namespace, "-p", '{"data":{"mode":"x"}}')
    release.major = 4
    assert found(release.upgrade([config_map()])) == [("live-value-overwritten", "settings")]


def test_a_hook_that_is_deleted_first_may_change_freely(release):
    hook = {"helm.sh/hook": "pre-install,pre-upgrade"}
    release.upgrade([deployment(), annotated(config_map(immutable=True), hook)])
    verdict = release.upgrade([deployment(), annotated(config_map(immutable=True, data={"mode": "x"}), hook)])
    assert (verdict["decision"], verdict["actions"]["recreate"]) == ("allow", 1)


@pytest.mark.parametrize("changed", [False, True], ids=["same", "changed"])
def test_a_leftover_hook_fails_unless_helm_4_can_apply_over_it(release, changed):
    hook = {"helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-delete-policy": "hook-failed"}
    release.upgrade([deployment(), annotated(config_map(immutable=True), hook)])
    again = config_map(immutable=True, data={"mode": "slow" if changed else "fast"})
    verdict = release.upgrade([deployment(), annotated(again, hook)])
    assert (verdict["decision"] == "block") == (changed or release.major == 3)


def test_force_replaces_and_so_does_not_get_past_an_immutable_field(release):
    release.upgrade([deployment()])
    assert release.upgrade([deployment(selects={"app": "other"})], "--force")["decision"] == "block"
    verdict = release.upgrade([deployment(image="web:2")], "--force")
    assert (verdict["decision"] == "block") == (release.major == 4)


def test_a_crd_serves_its_own_release_only_from_crds_and_only_on_install(release):
    group = f"{release.namespace}.example.com"
    widget, gadget = (manifest(f"{group}/v1", kind, "one", spec={}) for kind in ("Widget", "Gadget"))
    assert found(release.upgrade([crd(group), widget]), "block") == [("invalid-object", "one")]
    assert release.upgrade([widget], crds=[crd(group)])["decision"] == "allow"
    verdict = release.upgrade([widget, gadget], crds=[crd(group), crd(group, "Gadget")])
    assert found(verdict, "block") == [("invalid-object", "one")]


def test_the_chart_is_rendered_as_the_upgrade_that_it_will_be(release):
    named = job("migrate-{{ .Release.Revision }}", image="migrate:{{ .Release.IsUpgrade }}")
    release.upgrade([named])
    verdict = release.upgrade([named])
    assert verdict["actions"] == {"create": 1, "prune": 1}
    assert (
        dig(release.get("job", "migrate-2"), "spec", "template", "spec", "containers", 0, "image")
        == "migrate:true"
    )


def test_an_unreadable_record_is_said_and_blocks_nothing(release):
    release.upgrade([deployment()])
    rules = [
        {
            "apiGroups": ["apps", "batch", "policy", "autoscaling"],
            "resources": ["*"],
            "verbs": ["get", "list"],
        }
    ]
    core = ["pods", "services", "namespaces", "replicationcontrollers"]
    rules.append({"apiGroups": [""], "resources": core, "verbs": ["get", "list"]})
    verdict = release.verdict(f"--kubeconfig={release.plane.account(release.namespace, rules)}")
    assert (verdict["decision"], verdict["findings"]) == ("warn", [])
    assert "Helm's record of shop" in reasons(verdict)


def test_a_snapshot_keeps_the_record_without_its_secret_values(release, tmp_path):
    release.upgrade([secret("correct-horse-battery"), config_map("dropped")])
    saved = tmp_path / "snapshot.json"
    saved.write_text(
        run_cli("snapshot", "-n", release.namespace, "--kubeconfig", release.plane.kubeconfig).stdout
    )
    (record,) = (
        obj for obj in json.loads(saved.read_text())["items"] if obj.get("type") == releases.RELEASE_TYPE
    )
    assert "correct-horse" not in json.dumps(releases.Revision(record).record)
    assert len(releases.Revision(record).objects(Config().render)) == 2

    release.write([secret("correct-horse-battery")])
    verdict = release.verdict(f"--against={saved}")
    assert (verdict["decision"], verdict["actions"]["prune"]) == ("allow", 1)


INSISTING = """
{{- $old := (lookup "v1" "Secret" .Release.Namespace .Values.name).data | default dict }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Values.name }}}
data:
{{- range $key := .Values.keys }}
  {{- if and $.Release.IsUpgrade (not (get $old $key)) }}{{ fail "give the password" }}{{ end }}
  {{ $key }}: {{ get $old $key | default (randAlpha 12 | b64enc) }}
{{- end }}
"""


@pytest.mark.parametrize("change", ["name=login", "name=renamed", "keys={password,replication}"])
def test_an_upgrade_that_insists_on_a_password_warns_where_helm_will_find_none(release, change):
    (release.chart / "values.yaml").write_text("name: login\nkeys: [password]\n")
    (release.chart / "templates" / "secret.yaml").write_text(INSISTING)
    assert release.helm("install", "shop", release.chart).returncode == 0
    verdict = release.verdict(f"--set={change}")
    is_refused = "give the password" in release.helm("upgrade", "shop", release.chart, "--set", change).stderr
    assert is_refused == (change != "name=login")
    assert any("Helm may refuse" in each["reason"] for each in verdict["unchecked"]) == is_refused
    assert verdict["decision"] == ("warn" if is_refused else "allow")


@pytest.mark.parametrize(
    ("template", "change"),
    [
        (INSISTING, "name=renamed"),
        (INSISTING.replace("(get $old $key)) }}{{", '(get $old "typo")) }}{{'), "name=login"),
    ],
    ids=["a new Secret", "a key that the chart never writes"],
)
def test_it_warns_too_where_a_checksum_is_the_first_to_insist(release, template, change):
    checksum = '{{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }} '
    (release.chart / "values.yaml").write_text("name: login\nkeys: [password]\n")
    failing = template.replace(
        '"give the password"', '(print "give the password of shop-" (len $.Values.name))'
    )
    failing = failing.replace(" .Values.name", ' (print "shop-" (len .Values.name))')
    (release.chart / "templates" / "secret.yaml").write_text(failing)
    (release.chart / "templates" / "user.yaml").write_text(
        f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: user}}\ndata: {{sum: x{checksum}}}\n"
    )
    assert release.helm("install", "shop", release.chart).returncode == 0

    verdict = release.verdict(f"--set={change}")

    assert "give the password" in release.helm("upgrade", "shop", release.chart, "--set", change).stderr
    assert verdict["decision"] == "warn", verdict["unchecked"]
    assert any("Helm may refuse" in each["reason"] for each in verdict["unchecked"])
