"""The example's release 2 at the hook, replayed on a real control plane."""

import re
from concurrent.futures import ThreadPoolExecutor

from presync.engines.argocd.self_heal import PAUSED
from presync.model.objects import annotations_of, dig
from presync.model.paths import replaced
from tests.argocd.support import recordings
from tests.argocd.support.applications import create_namespace, objects_of
from tests.argocd.support.hooks import run_container
from tests.argocd.support.story import SELF_HEALING, live_objects, ready_pods, settled
from tests.support.kubelet import kubelet
from tests.support.pasting import printed_commands
from tests.support.programs import eventually


def test_release_2_is_held_and_the_printed_remedy_lets_it_sync(replay):
    plane, recording = replay.plane, recordings.load("story")
    create_namespace(plane, "shop")
    replay.applications.put(recording["application"])
    replay.api.add(recording["after"])
    pod = objects_of(recording["after"])[-1]

    def hook():
        return run_container(pod, replay.token("shop"), PRESYNC_URL=replay.service.url)

    with kubelet(plane, "shop"):
        replay.install(recording["before"], "shop")
        before, pods = settled(plane, "shop"), ready_pods(plane, "shop")

        held = hook()
        assert held.status == 1
        assert held.message.startswith(f"presync: {replay.service.url}/verdicts/")
        assert "block[immutable-field] Deployment shop/shop-server" in held.message
        assert replay.service.metric("presync_app_decision", app="shop", decision="block") == 1
        assert live_objects(plane, "shop") == before

        commands, after = printed_commands(held.message)
        plane.run(commands[:1])
        assert not dig(replay.applications.get("shop"), "spec", "syncPolicy", "automated", "selfHeal")
        assert printed_commands(hook().message)[1] == after, "a second verdict still restores self-heal"
        plane.run(commands[1:])
        assert hook().status == 0
        replay.install(recording["after"], "shop")
        plane.run(after)

        settled(plane, "shop")
        assert ready_pods(plane, "shop") == pods
    restored = replay.applications.get("shop")
    assert restored["spec"]["syncPolicy"]["automated"] == SELF_HEALING["automated"]
    assert PAUSED not in annotations_of(restored)


def application_reads(plane):
    """How many times the API server has been asked for Applications."""
    lines = plane.kubectl("get", "--raw=/metrics").stdout.splitlines()
    reads = re.compile(r'apiserver_request_total\{.*\bresource="applications".*verb="(?:GET|LIST)".* (\S+)')
    return sum(float(match[1]) for line in lines if (match := reads.fullmatch(line)))


def test_a_native_app_with_several_sources_is_held_once_its_revisions_are_known(replay):
    recording = recordings.load("sources")
    create_namespace(replay.plane, "native")
    replay.install(recording["before"], "native")
    replay.api.add(recording["after"])
    state = ("status", "operationState")
    running = replaced(recording["ended"], (*state, "phase"), "Running")
    replay.applications.put(replaced(running, (*state, "syncResult"), None))

    with ThreadPoolExecutor(1) as pool:
        before = application_reads(replay.plane)
        asked = pool.submit(replay.ask, "native", replay.token("native"))
        # One read finds the Application. More show that presync saw no revisions and is looking again.
        eventually(lambda: asked.done() or application_reads(replay.plane) >= before + 4, "presync to poll")
        assert not asked.done(), asked.result().data
        replay.applications.put(running)
        verdict = asked.result().json()

    assert verdict["revision"] == ",".join(dig(running, *state, "syncResult", "revisions"))
    assert [each["rule"] for each in verdict["findings"] if each["severity"] == "block"] == [
        "immutable-field"
    ]
    assert verdict["gate"]["holds"]
