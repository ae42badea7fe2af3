"""Quick commits, unreliable events and two replicas that are killed at random."""

import contextlib
import random
import time

import pytest
import urllib3

from tests.flux.engine import has_applied, until
from tests.flux.objects import kustomization, make, scaled_deployment, shipped
from tests.support.programs import running

pytestmark = pytest.mark.engines

COMMITS = 60


def content(number, fault):
    """Flux would refuse the first fault, and apply the second without a word."""
    selector = {"app": "web"} | ({"build": str(number)} if fault == "selector" else {})
    objects = [
        make("ConfigMap", "build", data={"number": str(number)}),
        scaled_deployment("web", selector, image=f"web:{number}", replicas=0),
        scaled_deployment("api", {"app": "api", "part": "api"}, replicas=0),
    ]
    if fault == "overlap":
        objects.append(scaled_deployment("greedy", {"app": "api"}, labels={"app": "api", "part": "other"}))
    return {"apps/all.yaml": objects}


@contextlib.contextmanager
def every_value(space, resource, name, jsonpath, log):
    """Gives a function that returns each value which a watch has seen the field take."""
    plane = space.plane
    argv = [plane.kubectl_path, f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={plane.directory}/cache"]
    argv += ["get", resource, name, "-n", space.name, "--watch", f'--output=jsonpath={{{jsonpath}}}{{"\\n"}}']
    with running(argv, log):
        until(log.read_text, "the watch")
        yield lambda: log.read_text().split()


class Replica:
    def __init__(self, flux, space, state):
        self._start = lambda: flux.presync(space, state=state, pollSeconds=2)
        self._stack = contextlib.ExitStack()
        self.restart()

    def restart(self):
        self.close()
        self.url = self._stack.enter_context(self._start()).url

    def close(self):
        """SIGKILL, to the whole process group."""
        self._stack.close()


def test_no_bad_revision_is_applied_and_the_last_good_one_lands(flux, tmp_path):
    space, seed = flux.space("chaos"), random.randrange(1000)
    chance = random.Random(seed)
    faults = [None, *(chance.choice([None, None, "selector", "overlap"]) for _ in range(COMMITS - 2)), None]
    # The gated source is itself in Git, so kustomize-controller applies it over each pin.
    live, _ = shipped("git-sources.yaml", space.name, url=f"{flux.upstream.url}/git/{space.name}")

    def commit(number, fault):
        return flux.upstream.commit(space.name, content(number, fault) | {"apps/source.yaml": [live]})

    commits = [commit(0, None)]
    space.apply(kustomization("apps", interval="1h", targetNamespace=space.name))
    flux.send_events(space, f"{flux.upstream.url}/sink/chaos")
    flux.gate_git(space)

    with contextlib.ExitStack() as stack:
        replicas = [
            stack.enter_context(contextlib.closing(Replica(flux, space, tmp_path / name))) for name in "ab"
        ]
        until(lambda: has_applied(space, "apps", commits[0]), "the first sync")
        pins = stack.enter_context(
            every_value(space, "gitrepository", "shop", ".spec.ref.commit", tmp_path / "pins")
        )
        builds = stack.enter_context(
            every_value(space, "configmap", "build", ".data.number", tmp_path / "builds")
        )

        kills = chance.sample(range(1, COMMITS), 8)
        for number in range(1, COMMITS):
            commits.append(commit(number, faults[number]))
            time.sleep(chance.uniform(0, 1.5))
            # Some of the latest events, in any order: so each may be lost, repeated or late.
            recent = flux.upstream.received.get("chaos", [])[-5:]
            for headers, body in chance.choices(recent, k=chance.randrange(4)) if recent else ():
                address = f"{chance.choice(replicas).url}/v1/flux/events"
                signed = {"X-Signature": headers["X-Signature"]}
                assert urllib3.request("POST", address, body=body, headers=signed, timeout=60).status == 202
            if number in kills:
                chance.choice(replicas).restart()
        until(lambda: has_applied(space, "apps", commits[-1]), "the last good commit")

        last_bad = commit(COMMITS, "overlap")
        until(
            lambda: any(last_bad in each for each in space.events("GitRepository", "RevisionHeld")), "a hold"
        )
        pinned, applied = [commits.index(pin) for pin in pins()], list(map(int, builds()))

    holds = len(space.events("GitRepository", "RevisionHeld"))
    print(f"seed {seed}: {sum(map(bool, faults))} bad commits, {len(set(pinned))} pins, {holds} holds")
    assert [number for number in pinned + applied if faults[number]] == []
    assert pinned == sorted(pinned)
    assert applied == sorted(applied)
    assert pinned[-1] == applied[-1] == COMMITS - 1
    assert len(set(pinned)) > 2
    assert holds > 1
    flux.retire(space)
