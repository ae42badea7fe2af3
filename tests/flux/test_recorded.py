"""The moments that the engine tests recorded, put back into the real API server."""

import json

import pytest

from presync.engines.flux.api import HELM_CHART, OCI_REPOSITORY
from presync.model.objects import Key
from tests.flux.everything import NAMESPACES, assert_render_is_what_was_applied
from tests.flux.objects import helm_release
from tests.flux.recording import restore
from tests.flux.stage import refusal, rules
from tests.support.pasting import printed_commands

FIELD = "spec.selector.matchLabels[app.kubernetes.io/component]"


def offered(stage, kind="GitRepository"):
    return stage.get(kind, "shop-candidate", "status", "artifact")


def steps(commands):
    return [(command[1], command[2].partition(".")[0], command[3]) for command in commands]


def test_the_render_is_what_the_controllers_applied(plane, flux_kubeconfig, upstream, tmp_path):
    for name in NAMESPACES:
        plane.client.request("POST", "/api/v1/namespaces", body={"metadata": {"name": name}})
    restore(plane, upstream, "everything", "applied")
    assert_render_is_what_was_applied(plane, tmp_path, unrecorded=["Namespace"])
    plane.kubectl("delete", "gitrepositories,kustomizations,helmreleases", "--all", "--namespace=everything")


def test_a_chart_bump_is_held_and_passes_once_the_deployment_is_gone(stage):
    restore(stage.plane, stage.upstream, "helm-bump", "held", stage.name)
    first = stage.pin
    with stage.source_controller() as asked:
        assert stage.look().again == stage.service.config.flux.recheck_seconds
    (finding,) = (each for each in stage.verdicts[0].findings if each.severity == "block")
    assert (finding.rule, finding.object.name) == ("immutable-field", "shop-server")
    assert stage.pin == first
    assert [chart["spec"]["version"] for chart in asked] == ["2.0.0"]
    assert stage.get("HelmChart", asked[0]["metadata"]["name"]) is None

    (message,) = stage.events("HelmRelease", "RevisionHeld")
    assert FIELD in message
    before, after = printed_commands(message)
    assert steps(before[:2]) == [("patch", "helmreleases", "shop"), ("wait", "helmreleases", "shop")]
    resume = steps(after).index(("patch", "helmreleases", "shop"))
    waits = [command[6] for command in after[:resume]]
    assert f"--for=jsonpath={{.status.artifact.digest}}={offered(stage)['digest']}" in waits
    assert "--for=jsonpath={.spec.chart.spec.version}=2.0.0" in waits

    alerts = [json.loads(body) for _, body in stage.upstream.received[stage.name]]
    assert [(each["involvedObject"]["kind"], each["severity"]) for each in alerts] == [
        ("GitRepository", "error"),
        ("HelmRelease", "error"),
    ]
    assert alerts[1]["metadata"] == {"helm.toolkit.fluxcd.io/revision": offered(stage)["revision"]}

    stage.look()
    assert (len(stage.verdicts), len(stage.upstream.received[stage.name])) == (1, 2)
    assert stage.events("HelmRelease", "RevisionHeld") == [message]

    stage.plane.run(command for command in before if command[1] == "delete")
    stage.look()
    assert offered(stage)["revision"].endswith(stage.pin)
    assert stage.events("GitRepository", "RevisionPinned")


def test_a_chart_version_that_does_not_exist_holds_the_pin(stage):
    restore(stage.plane, stage.upstream, "helm-bump", "held", stage.name)
    first = stage.pin
    with stage.source_controller():
        verdict = stage.judge({"apps/shop.yaml": [helm_release("9.9.9")]})
    assert "no 'shop' chart with version matching '9.9.9'" in refusal(verdict)
    assert stage.pin == first


def test_a_helm_chart_gets_a_report_on_the_release_that_uses_it(stage):
    restore(stage.plane, stage.upstream, "helm-bump", "held", stage.name)
    stage.presync.look(Key(*HELM_CHART, stage.name, f"{stage.name}-shop"))
    (verdict,) = stage.verdicts
    assert (verdict.revision, verdict.holds()) == ("1.0.0", False)
    assert sum(verdict.actions.values()) == 5


def test_without_the_right_to_make_a_scratch_source_the_revision_is_held(stage):
    restore(stage.plane, stage.upstream, "helm-bump", "held", stage.name)
    rights = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": ["source.toolkit.fluxcd.io"], "resources": ["gitrepositories"], "verbs": ["patch"]},
    ]
    stage.restart(clusters=[{"name": "in-cluster", "kubeconfig": stage.plane.account("no-scratch", rights)}])
    stage.look()
    assert stage.verdicts[0].decision == "error"
    assert "may not create a scratch HelmChart" in stage.verdicts[0].error.message


@pytest.mark.parametrize(
    ("recording", "suspended"), [("busy", ["shop"]), ("reset-suspend", ["root", "shop"])]
)
def test_the_remedy_suspends_whatever_would_undo_it(stage, recording, suspended):
    stage.move_to(recording)
    restore(stage.plane, stage.upstream, recording, "held")
    stage.look()
    assert rules(stage.verdicts[0]) == ["immutable-field"]
    before, after = printed_commands(stage.events("Kustomization", "RevisionHeld")[0])
    for commands in (before, after):
        assert [
            name for verb, kind, name in steps(commands) if (verb, kind) == ("patch", "kustomizations")
        ] == suspended
    assert steps(after)[0] == ("wait", "gitrepositories", "shop")

    restore(stage.plane, stage.upstream, recording, "remedied")
    stage.delete("Deployment", "shop-server")
    stage.look()
    assert offered(stage)["revision"].endswith(stage.pin)


def test_an_oci_source_is_pinned_by_digest_on_an_operators_word(stage):
    restore(stage.plane, stage.upstream, "oci-chart", "held", stage.name)
    stage.source = Key(*OCI_REPOSITORY, stage.name, "shop")
    revision = offered(stage, "OCIRepository")["revision"]
    stage.look()
    assert rules(stage.verdicts[0]) == ["immutable-field"]

    stage.plane.run(
        [stage.events("OCIRepository", "RevisionHeld")[0].rpartition("all the same: ")[2].split()]
    )
    stage.look()
    assert f"latest@{stage.get('OCIRepository', 'shop', 'spec', 'ref', 'digest')}" == revision
    assert (stage.verdicts[0].override.revision, stage.verdicts[0].override.reason) == (revision, "REASON")
    assert stage.events("OCIRepository", "RevisionOverridden")
