"""A hundred automated apps and fifty racing commits, while presync is killed again and again."""

import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from presync.model.objects import dig, name_of
from tests.argocd.support.applications import HOME, application, create_namespace
from tests.argocd.support.engine import PATIENCE
from tests.support.objects import config_map, deployment, with_spec
from tests.support.programs import eventually

pytestmark = pytest.mark.engines

APPS, COMMITS, KILLS = 100, 50, 3
APPLICATIONS = f"/apis/argoproj.io/v1alpha1/namespaces/{HOME}/applications"


def content(name, number, *, is_bad=False):
    """Argo CD applies the ConfigMap even if the Deployment is refused, so it shows each sync."""
    selects = {"app": name} | ({"tier": "web"} if is_bad else {})
    mark = config_map(name, data={"commit": str(number), "bad": str(is_bad)})
    return [with_spec(deployment(name, selects=selects), replicas=0), mark]


def test_no_bad_revision_is_applied_and_every_good_one_is(engine):
    plane, gate, chance = engine.plane, engine.gate, random.Random(14)
    namespace = create_namespace(plane, "fleet")
    names = [f"app-{index}" for index in range(APPS)]
    repositories = {name: engine.repository(name) for name in names}
    commits, bad = dict.fromkeys(names, 0), set()
    newest = {name: repository.commit({"app": content(name, 0)}) for name, repository in repositories.items()}
    for name, repository in repositories.items():
        source = repository.source("app")
        engine.applications.create(application(name, namespace, source=source, syncPolicy={"automated": {}}))

    def marks():
        items = plane.client.get(f"/api/v1/namespaces/{namespace}/configmaps")["items"]
        return {name_of(each): each["data"] for each in items}

    def refresh(name):
        engine.applications.annotate(name, {"argocd.argoproj.io/refresh": "normal"})

    def is_settled(app):
        name, messages = name_of(app), str(dig(app, "status", "conditions"))
        if newest[name] in bad:
            return f"BLOCK {name} in {namespace} at {newest[name]}" in messages
        return (
            "operation" not in app
            and dig(app, "status", "sync")
            and (app["status"]["sync"]["status"], app["status"]["sync"].get("revision"))
            == ("Synced", newest[name])
        )

    def settle():
        """A refresh stands in for the one that Argo CD makes by itself every three minutes."""
        apps = plane.client.get(APPLICATIONS)["items"]
        for app in apps:
            is_behind = dig(app, "status", "sync", "revision") not in (None, newest[name_of(app)])
            if is_behind or "failed calling webhook" in str(dig(app, "status", "conditions")):
                refresh(name_of(app))
        return all(map(is_settled, apps))

    eventually(settle, "every app to sync", 5 * PATIENCE, interval=3)
    since = plane.client.get(f"/api/v1/namespaces/{namespace}/configmaps")["metadata"]["resourceVersion"]
    pushed = threading.Semaphore(0)

    def push():
        # Few enough apps that most get a second commit while their first is being checked or synced.
        for number in range(1, COMMITS + 1):
            name, is_bad = chance.choice(names[:20]), chance.random() < 0.4
            commits[name] = number
            newest[name] = repositories[name].commit({"app": content(name, number, is_bad=is_bad)})
            bad.update([newest[name]] * is_bad)
            refresh(name)
            pushed.release()
            time.sleep(chance.random())

    with ThreadPoolExecutor(1) as pool:
        pushing = pool.submit(push)
        for _ in range(KILLS):
            for _ in range(COMMITS // (KILLS + 1)):
                assert pushed.acquire(timeout=PATIENCE)
            gate.kill()
            gate.start()
        pushing.result()
    eventually(settle, "every app to be synced or held", 5 * PATIENCE, interval=3)

    watch = f"/api/v1/namespaces/{namespace}/configmaps?watch=1&resourceVersion={since}&timeoutSeconds=2"
    written = [
        json.loads(line)["object"]["data"]
        for line in plane.kubectl("get", "--raw", watch).stdout.splitlines()
    ]
    assert written
    assert bad & set(newest.values())
    assert [each for each in written if each["bad"] != "False"] == []
    good = [name for name in names if newest[name] not in bad]
    final = marks()
    assert {name: final[name]["commit"] for name in good} == {name: str(commits[name]) for name in good}
