"""The gate against Flux's own controllers. These runs also make the recordings of the default suite."""

import re
import subprocess

import pytest

from tests.flux.engine import from_presync, has_applied, until, verdict_on
from tests.flux.objects import (
    RELEASE_1,
    RELEASE_2,
    helm_release,
    kustomization,
    make,
    scaled_deployment,
    shipped,
)
from tests.flux.recording import Recording
from tests.flux.upstream import files_of
from tests.support.kubelet import kubelet
from tests.support.pasting import printed_commands
from tests.support.programs import helm

pytestmark = pytest.mark.engines

COMPONENT = "app.kubernetes.io/component"
SELECTOR = ("spec", "selector", "matchLabels")


def templated(chart):
    argv = [helm(4), "template", "shop", chart, "--skip-tests"]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def corrects_drift(space):
    space.patch("Deployment", "shop-operator", {"spec": {"replicas": 0}}, manager="kubectl-edit")
    space.delete("Service", "shop-server")
    return until(lambda: space.get("Service", "shop-server"), "drift correction")


def fewest_servers(stand_in, since):
    return min(
        sum(pod["metadata"]["labels"][COMPONENT] == "server" for pod in ready)
        for ready in stand_in.seen[since:]
    )


def test_a_chart_bump_is_held_until_the_printed_remedy_has_run(flux):
    space, recording = flux.space("helm-bump"), Recording("helm-bump")
    flux.upstream.publish_chart(RELEASE_1)
    flux.upstream.publish_chart(RELEASE_2)

    def commit(version):
        release = helm_release(version, driftDetection={"mode": "enabled"})
        return flux.upstream.commit(space.name, {"apps/shop.yaml": [release]})

    first = commit("1.0.0")
    # No poll, so the event alone finds the bad commit and the timer alone finds the fix.
    with flux.presync(space, pollSeconds=0) as served, kubelet(flux.plane, space.name) as stand_in:
        flux.send_events(space, f"{served.url}/v1/flux/events")
        alerts = flux.alert(space, "team", "HelmRelease")
        signed = flux.alert(
            space, "tap", "GitRepository", type="generic-hmac", secretRef={"name": "presync-webhook"}
        )
        space.apply(
            make("HelmRepository", "charts", spec={"interval": "1h", "url": f"{flux.upstream.url}/charts"}),
            kustomization("apps", targetNamespace=space.name, wait=True),
        )
        flux.follow_git(space)
        until(lambda: has_applied(space, "apps", first), "release 1")
        flux.gate_git(space)
        until(lambda: space.pin == first, "the first pin")

        second = commit("2.0.0")
        (message,) = until(lambda: space.events("HelmRelease", "RevisionHeld"), "the Event")
        assert "block[immutable-field] Deployment helm-bump/shop-server" in message
        assert f"spec.selector.matchLabels[{COMPONENT}]" in message
        (alert,) = until(lambda: from_presync(alerts()), "the alert")
        assert (alert["severity"], alert["message"]) == ("error", message)
        assert alert["metadata"]["revision"] == f"main@sha1:{second}"
        assert corrects_drift(space)
        assert space.pin == first
        page = served.get(re.search(r"Full verdict.*: \S*(/verdicts/\w+)", message)[1])
        assert page.status == 200
        assert all(
            each in page.data.decode() for each in ("immutable-field", "shop-server", "held", "kubectl")
        )
        assert space.get("HelmRelease", "shop", "spec", "chart", "spec", "version") == "1.0.0"

        for name, version in (("asked", "2.0.0"), ("asked-in-vain", "9.9.9")):
            space.apply(
                make(
                    "HelmChart",
                    name,
                    spec=helm_release(version)["spec"]["chart"]["spec"] | {"interval": "1h"},
                )
            )
        until(lambda: space.is_ready("HelmChart", "asked"), "the chart")
        until(lambda: "Stalled" in str(space.get("HelmChart", "asked-in-vain", "status")), "the refusal")
        until(
            lambda: space.is_ready("Kustomization", "apps") and space.is_ready("HelmRelease", "shop"), "calm"
        )
        recording.moment("held", space)
        recording.events(each for each in signed() if second.encode() in each[1] and not from_presync([each]))

        events, since = served.metric("presync_flux_events_total", outcome="accepted"), len(stand_in.seen) - 1
        before, after = printed_commands(message)
        flux.plane.run(before)
        flux.plane.run(after)
        assert space.pin == second
        assert space.get("Deployment", "shop-server", *SELECTOR, COMPONENT) == "server"
        history = space.get("HelmRelease", "shop", "status", "history")
        assert [(each["chartVersion"], each["status"]) for each in history] == [
            ("2.0.0", "deployed"),
            ("1.0.0", "superseded"),
        ]
        assert served.metric("presync_flux_events_total", outcome="accepted") == events
        assert fewest_servers(stand_in, since) >= 2
        assert not [chart for chart in space.list("HelmChart") if "scratch" in chart["metadata"]["name"]]
    recording.save()
    flux.retire(space)


@pytest.mark.parametrize("git_says", [{}, {"suspend": False}], ids=["plain", "parent-resets-suspend"])
def test_the_remedy_keeps_a_busy_kustomization_from_putting_the_deployment_back(flux, git_says):
    space = flux.space("reset-suspend" if git_says else "busy")
    recording = Recording(space.name)

    def commit(chart):
        child = kustomization("shop", space.name, targetNamespace=space.name, **git_says)
        return flux.upstream.commit(
            space.name, {"root/shop.yaml": [child], "shop/all.yaml": templated(chart)}
        )

    def run_for(name):
        """Wait until the Kustomization has had a turn, or has declined one."""
        token = f"test-{space.get('Kustomization', name, 'metadata', 'resourceVersion')}"
        space.annotate({"reconcile.fluxcd.io/requestedAt": token}, "Kustomization", name)
        until(lambda: space.get("Kustomization", name, "status", "lastHandledReconcileAt") == token, "a turn")

    first = commit(RELEASE_1)
    space.apply(kustomization("root"))
    flux.gate_git(space)
    # Release 1 has the broad selector that presync would not let in today.
    space.annotate({"presync/allow-revision": first})
    with kubelet(flux.plane, space.name) as stand_in:
        with flux.presync(space):
            until(lambda: has_applied(space, "shop", first), "release 1")
            second = commit(RELEASE_2)
            (message,) = until(lambda: space.events("Kustomization", "RevisionHeld"), "the Event")
            assert f"spec.selector.matchLabels[{COMPONENT}]" in message
            assert corrects_drift(space)
            assert space.pin == first
            recording.moment("held", space)
        until(lambda: space.get("Deployment", "shop-server", "status", "readyReplicas") == 2, "the servers")
        since = len(stand_in.seen) - 1
        before, after = printed_commands(message)

        # The control: on its own, the remedy's delete is undone.
        flux.plane.run(command for command in before if "fluxcd" not in command[2])
        until(lambda: space.get("Deployment", "shop-server"), "Flux to put it back")

        # presync is down, so the pin stays while both Kustomizations get their chance.
        flux.plane.run(before)
        run_for("root")
        run_for("shop")
        assert space.get("Deployment", "shop-server") is None
        recording.moment("remedied", space)
        with flux.presync(space):
            flux.plane.run(after)
        assert has_applied(space, "shop", second)
        assert space.get("Deployment", "shop-server", *SELECTOR, COMPONENT) == "server"
        assert not any(each["spec"].get("suspend") for each in space.list("Kustomization"))
        assert fewest_servers(stand_in, since) >= 2
    recording.save()
    flux.retire(space)


def test_an_oci_chart_is_pinned_by_digest_and_an_operator_can_let_one_through(flux):
    space, recording = flux.space("oci-chart"), Recording("oci-chart")

    def pin():
        return space.get("OCIRepository", "shop", "spec", "ref", "digest")

    first = flux.upstream.push("gated", "latest", files_of(RELEASE_1, "shop/"))
    live, candidate = shipped(
        "oci-sources.yaml", space.name, url=f"oci://{flux.upstream.host}/gated", insecure=True
    )
    candidate["spec"]["interval"] = "1s"
    spec = {
        "interval": "1h",
        "chartRef": {"kind": "OCIRepository", "name": "shop"},
        "install": {"disableWait": True},
    }
    space.apply(live, candidate, make("HelmRelease", "shop", spec=spec))
    space.annotate({"presync/allow-revision": first}, "OCIRepository")
    with flux.presync(space) as served:
        until(lambda: space.is_ready("HelmRelease", "shop"), "release 1")
        assert pin() == first

        second = flux.upstream.push("gated", "latest", files_of(RELEASE_2, "shop/"))
        (message,) = until(lambda: space.events("OCIRepository", "RevisionHeld"), "the Event")
        assert pin() == first
        recording.moment("held", space)

        command = message.rpartition("all the same: ")[2].replace("REASON", "drill").split()
        flux.plane.run([command])
        until(lambda: pin() == second, "the pin")
        assert verdict_on(served, second)["override"] == {"revision": f"latest@{second}", "reason": "drill"}
        # What presync foresaw now happens.
        until(
            lambda: "immutable" in str(space.get("HelmRelease", "shop", "status", "conditions")),
            "the failure",
        )
    recording.save()
    flux.retire(space)


def test_presync_and_flux_agree_on_markers_force_and_clean_up(flux):
    space = flux.space("manners")
    prefix = "kustomize.toolkit.fluxcd.io"

    def commit(**objects):
        return flux.upstream.commit(space.name, {f"apps/{name}.yaml": [obj] for name, obj in objects.items()})

    def web(name, tier, **annotations):
        marks = {f"{prefix}/{key}": value for key, value in annotations.items()}
        return scaled_deployment(name, {"app": name, "tier": tier}, space.name, replicas=0, annotations=marks)

    def failure_after_override(revision):
        space.annotate({"presync/allow-revision": revision})
        until(
            lambda: space.get("Kustomization", "apps", "status", "lastAttemptedRevision").endswith(revision),
            "a try",
        )
        return until(
            lambda: [
                each["message"]
                for each in space.get("Kustomization", "apps", "status", "conditions")
                if (each["type"], each["status"]) == ("Ready", "False")
            ],
            "the failure",
        )[0]

    first = commit(**{name: web(name, "a") for name in ("forced", "ignored", "once", "gone")})
    space.apply(kustomization("apps", interval="1h"))
    flux.gate_git(space)
    with flux.presync(space) as served:
        until(lambda: has_applied(space, "apps", first), "the first sync")
        odd = make("ConfigMap", "odd", space.name, data={"a": "b"}, nonsense=True)
        objects = {
            "forced": web("forced", "b", force="enabled"),
            "ignored": web("ignored", "b", ssa="Ignore"),
            "once": web("once", "b", ssa="IfNotPresent"),
            "odd": odd,
        }
        second = commit(**objects)
        until(lambda: has_applied(space, "apps", second), "the second sync")
        assert verdict_on(served, second)["actions"] == {"create": 1, "recreate": 1, "leave": 2, "prune": 1}
        tiers = {
            each["metadata"]["name"]: each["spec"]["selector"]["matchLabels"]["tier"]
            for each in space.list("Deployment")
        }
        assert tiers == {"forced": "b", "ignored": "a", "once": "a"}

        homeless = commit(**objects, homeless=make("ConfigMap", "homeless"))
        assert "no namespace" in verdict_on(served, homeless)["findings"][0]["message"]
        assert "namespace not specified" in failure_after_override(homeless)

        mended = commit(**objects)
        until(lambda: has_applied(space, "apps", mended), "the repair")
        # Flux's dry run comes before it takes kubectl's fields over, so kubectl's `value` is still there.
        by_hand, from_git = web("env", "a"), web("env", "a")
        by_hand["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "POD", "value": "x"}]
        reference = {"fieldRef": {"fieldPath": "metadata.name"}}
        from_git["spec"]["template"]["spec"]["containers"][0]["env"] = [
            {"name": "POD", "valueFrom": reference}
        ]
        flux.plane.apply([by_hand])
        clash = commit(**objects, env=from_git)
        assert verdict_on(served, clash)["findings"][0]["rule"] == "invalid-merge"
        assert "valueFrom" in failure_after_override(clash)
    flux.retire(space)
