import json
from functools import partial

import pytest

from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.engines.offline import OfflineApply, saved_state
from presync.manifests.source import Manifest, Unknown
from presync.model.apply import Method
from presync.model.kinds import CONFIG_MAP
from presync.model.paths import replaced
from presync.model.secrets import encode
from presync.pipeline import Observer, Request, check, make_plan
from presync.plan.applier import Pause
from presync.render.sources import TextSource
from tests.support.checks import Given, as_text, check_manifests, found, offline, online, reasons, saved
from tests.support.objects import annotated, config_map, crd, deployment, job, manifest, secret

PASSWORD = "correct-horse-battery"


def of_app(obj, name):
    return obj | {"metadata": obj["metadata"] | {"labels": {"app.kubernetes.io/instance": name}}}


@pytest.mark.parametrize("method", [Method.CLIENT, Method.SERVER])
def test_each_object_gets_its_action(method):
    live = [config_map("same"), deployment(), config_map("dropped"), job()]
    desired = [config_map("same"), deployment(image="web:2"), config_map("new"), job(image="migrate:2")]
    applier = partial(KubectlApplier, method, force=True, prune=True)
    state = saved_state([Manifest(obj) for obj in live], OfflineApply("prod", applier))
    verdict = check(Request("shop", "prod", Given(tuple(map(Manifest, desired))), applier()), state, Config())
    assert verdict.actions == {"leave": 1, "update": 1, "create": 1, "recreate": 1, "prune": 1}


def test_only_the_apps_own_applied_objects_are_pruned(plane, namespace):
    spared = annotated(
        of_app(config_map("spared"), "shop"), {"argocd.argoproj.io/sync-options": "Prune=false"}
    )
    others = [spared, of_app(config_map("theirs"), "billing"), config_map("nobodys")]
    plane.apply([of_app(config_map("ours"), "shop"), *others], "-n", namespace)
    plane.kubectl(
        "create", "-n", namespace, "-f", "-", stdin=json.dumps(of_app(config_map("generated"), "shop"))
    )
    assert online(plane, [deployment()], namespace, "--app=shop", "--prune")["actions"]["prune"] == 1
    assert online(plane, [deployment()], namespace, "--app=shop")["actions"] == {"create": 1}


@pytest.mark.parametrize(
    ("annotations", "decision"),
    [
        ({}, "block"),
        ({"helm.sh/hook": "pre-upgrade"}, "allow"),
        ({"helm.sh/hook": "test"}, "allow"),
        ({"argocd.argoproj.io/hook": "PreSync"}, "allow"),
        (
            {"argocd.argoproj.io/hook": "PreSync", "argocd.argoproj.io/hook-delete-policy": "HookFailed"},
            "block",
        ),
    ],
)
def test_a_changed_job_passes_only_as_a_hook_that_is_not_left_in_the_way(annotations, decision):
    live, desired = (annotated(job(image=image), annotations) for image in ("migrate:1", "migrate:2"))
    assert offline([desired], [config_map(), live]).decision == decision


def test_a_missing_namespace_counts_by_who_would_create_it(plane, namespace):
    absent = f"{namespace}-absent"
    assert plane.apply([config_map()], "-n", absent, "--dry-run=server", check=False).returncode != 0
    assert online(plane, [config_map()], absent)["decision"] == "warn"
    assert online(plane, [config_map()], absent, "--create-namespace")["decision"] == "allow"
    assert online(plane, [config_map()], absent, "--no-create-namespace")["decision"] == "block"
    elsewhere = config_map(metadata={"namespace": absent})
    assert found(online(plane, [elsewhere], namespace)) == [("invalid-object", "settings")]
    assert online(plane, [elsewhere, manifest("v1", "Namespace", absent)], namespace)["decision"] == "allow"


def test_an_api_is_served_by_the_cluster_or_by_a_crd_of_the_same_sync(plane, namespace):
    widget = manifest("unserved.example.com/v1", "Widget", "one", spec={})
    assert found(online(plane, [widget], namespace)) == [("invalid-object", "one")]
    assert online(plane, [widget, crd("unserved.example.com")], namespace)["decision"] == "allow"


def test_saved_files_may_lack_a_crd_but_not_a_removed_builtin_api():
    verdict = offline([manifest("example.com/v1", "Widget", "one")], [config_map()]).to_json()
    assert verdict["decision"] == "allow"
    assert "no CRD" in reasons(verdict)
    (finding,) = offline([manifest("policy/v1beta1", "PodDisruptionBudget", "web")]).findings
    assert "it serves policy/v1" in finding.message


def test_a_webhook_is_named_for_the_changes_that_it_will_judge():
    rule = {
        "apiGroups": ["apps"],
        "apiVersions": ["*"],
        "resources": ["deployments"],
        "operations": ["UPDATE"],
    }
    webhook = {
        "name": "guard.example.com",
        "rules": [rule],
        "objectSelector": {
            "matchExpressions": [{"key": "app.kubernetes.io/instance", "operator": "DoesNotExist"}]
        },
    }
    guard = manifest(
        "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard", webhooks=[webhook]
    )
    live = [guard, deployment(), deployment("same"), of_app(deployment("exempt"), "shop")]
    exempt = of_app(deployment("exempt", image="web:2"), "shop")
    verdict = offline([deployment(image="web:2"), deployment("same"), deployment("new"), exempt], live)
    assert verdict.decision == "allow"
    assert [entry.object.name for entry in verdict.unchecked if "guard.example.com" in entry.reason] == [
        "web"
    ]


def test_an_object_rendered_twice_in_two_forms_does_not_pass_silently():
    assert offline([config_map(), config_map()]).decision == "allow"
    assert offline([config_map(), config_map(data={})]).decision == "warn"


@pytest.mark.parametrize("field", ["data", "stringData"])
@pytest.mark.parametrize(
    "live", [[secret(PASSWORD, immutable=True)], [config_map()]], ids=["update", "create"]
)
def test_an_unknown_value_is_taken_as_unchanged_and_listed(field, live):
    encrypted = manifest(
        "v1", "Secret", "login", immutable=True, **{field: {"password": "ENC[AES256_GCM,data:x]"}}
    )
    verdict = check_manifests(
        [Manifest(encrypted, unknown=(Unknown((field, "password"), "encrypted"),))], live
    )
    assert verdict.decision == "allow"
    assert [entry.reason for entry in verdict.unchecked] == [f"{field}[password]: encrypted"]


def test_a_secrets_value_is_hidden_wherever_a_finding_would_show_it():
    desired = [secret(PASSWORD, immutable=True), job(image=f"migrate:{PASSWORD}")]
    verdict = offline(desired, [secret("the-former-one", immutable=True), job()])
    assert len(verdict.findings) == 2
    text = json.dumps(verdict.to_json())
    assert "migrate:(hidden)" in text
    assert not [
        value for each in (PASSWORD, "the-former-one") for value in (each, encode(each)) if value in text
    ]


def test_a_remedys_commands_run_while_the_engine_is_paused():
    class Healing(KubectlApplier):
        def pause(self):
            return Pause((("pause",),), (("resume",),))

    (finding,) = offline([job(image="migrate:2")], [job()], applier=Healing()).findings
    assert (finding.remedy.commands[0], finding.remedy.after[0]) == (("pause",), ("resume",))
    assert len(finding.remedy.commands) > 1


def test_a_fault_of_presyncs_own_is_an_error_that_quotes_nothing():
    class Faulty(Observer):
        def stage(self, name, seconds):
            raise KeyError(PASSWORD)

    verdict = check_manifests([Manifest(config_map())], [], Faulty())
    assert verdict.decision == "error"
    assert "KeyError" in verdict.error.message
    assert PASSWORD not in verdict.error.message


def test_a_custom_resource_with_no_known_crd_is_compared_all_the_same():
    widget = manifest("example.test/v1", "Widget", "one", spec={"size": 1})

    same, changed = offline([widget], [widget]), offline([widget | {"spec": {"size": 2}}], [widget])

    assert (same.actions, same.unchecked) == ({"leave": 1}, ())
    assert changed.actions == {"update": 1}
    assert "no CRD schema" in changed.unchecked[0].reason


def test_all_namespaces_after_the_sync_hold_the_apps_own_objects():
    elsewhere = config_map("theirs", metadata={"namespace": "other"})
    source = TextSource(as_text([config_map(data={"mode": "slow"})]))

    plan = make_plan(
        Request("shop", "prod", source, KubectlApplier()), saved([config_map(), elsewhere]), Config()
    )

    assert sorted(obj["data"]["mode"] for obj in plan.after(CONFIG_MAP, "")) == ["fast", "slow"]


@pytest.mark.parametrize(
    ("annotations", "decision"),
    [
        ({"helm.sh/hook": "crd-install"}, "block"),
        ({"helm.sh/hook": "pre-upgrade"}, "allow"),
        ({"helm.sh/hook": "pre-upgrade", "helm.sh/hook-delete-policy": "misspelt"}, "allow"),
        ({"helm.sh/hook": "pre-upgrade", "argocd.argoproj.io/hook-delete-policy": "HookFailed"}, "block"),
    ],
)
def test_kubectl_takes_a_changed_job_for_a_hook_where_argo_cd_does(annotations, decision):
    live, desired = (annotated(job(image=image), annotations) for image in ("migrate:1", "migrate:2"))

    assert offline([desired], [live]).decision == decision


def test_a_merge_that_is_invalid_only_for_lack_of_managed_fields_does_not_block():
    live, desired = (
        replaced(deployment(), ("spec", "template", "spec", "volumes"), [{"name": "data", **source}])
        for source in ({"persistentVolumeClaim": {"claimName": "data"}}, {"emptyDir": {}})
    )
    exported = replaced(live, ("metadata", "uid"), "1")

    verdict = offline(
        [desired], [exported], applier=KubectlApplier(Method.SERVER), rules=("invalid-merge", "pods-refused")
    )

    assert verdict.findings == ()
    assert "--show-managed-fields" in verdict.unchecked[0].reason
