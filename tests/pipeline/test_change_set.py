"""What a verdict says that the sync changes."""

import json

import pytest

from presync import ApplyOptions, Config, Verdict, plain_text
from presync.model.change_set import LONGEST_CHANGE_SET, LONGEST_VALUE
from presync.model.paths import differences
from presync.plan.places import content
from tests.support.checks import offline, online
from tests.support.objects import config_map, deployment, job, manifest, secret, service, with_spec, workload

MAIN = "spec.template.spec.containers[main]"


def web(image="web:1", replicas=3, **container):
    return workload("web", {"app": "web"}, image=image, container=container, replicas=replicas)


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def applier(**options):
    return ApplyOptions(**options).applier("shop", "prod", Config().render)


def changes(verdict):
    return [(each.field, each.old, each.new) for entry in verdict.plan for each in entry.changes]


def test_images_come_first_and_list_items_go_by_their_keys():
    live = [config_map(), web(env=variables(A="1", B="2"))]
    desired = [config_map(data={"mode": "slow"}), web("web:2", env=variables(C="0", A="1", B="3"))]

    verdict = offline(desired, live)

    assert changes(verdict) == [
        (f"{MAIN}.image", "web:1", "web:2"),
        (f"{MAIN}.env[B].value", "2", "3"),
        (f"{MAIN}.env[C]", None, {"name": "C", "value": "0"}),
        ("data[mode]", "fast", "slow"),
    ]
    assert [entry.restarts for entry in verdict.plan] == [3, 0]
    assert Verdict.from_json(json.loads(json.dumps(verdict.to_json()))).plan == verdict.plan


@pytest.mark.parametrize("mode", ["client", "server", "argocd"])
def test_a_default_that_is_written_out_and_another_spelling_are_no_changes(plane, namespace, mode):
    plane.apply(
        [web(resources={"limits": {"cpu": "500m"}})], "-n", namespace, *["--server-side"] * (mode == "server")
    )
    desired = with_spec(
        web(resources={"limits": {"cpu": 0.5}}, imagePullPolicy="IfNotPresent"), revisionHistoryLimit=10
    )

    verdict = online(plane, [desired], namespace, f"--apply-mode={mode}")

    fields = [change["field"] for entry in verdict["plan"] for change in entry["changes"]]
    assert fields == ["metadata.annotations[argocd.argoproj.io/tracking-id]"] * (mode == "argocd")


def test_reordered_ports_are_no_change_but_reordered_variables_restart_the_pods():
    ports = [{"name": "a", "port": 80}, {"name": "b", "port": 81}]
    live = [service("web", {"app": "web"}, ports=ports), web(env=variables(A="1", B="2"))]
    desired = [service("web", {"app": "web"}, ports=ports[::-1]), web(env=variables(B="2", A="1"))]

    assert [(each.object.kind, each.changes, each.restarts) for each in offline(desired, live).plan] == [
        ("Deployment", (), 3)
    ]


def test_it_is_what_the_server_then_stores(plane, namespace):
    plane.apply([web(args=["-v"], env=variables(A="1"))], "-n", namespace)
    desired = web("web:2", 2, ports=[{"containerPort": 80}], resources={"requests": {"memory": "1024Mi"}})
    url = f"/apis/apps/v1/namespaces/{namespace}/deployments/web"
    before = plane.client.get(url)

    (entry,) = online(plane, [desired], namespace)["plan"]
    plane.apply([desired], "-n", namespace)

    stored = {
        path[-1]: new for path, _, new in differences(content(before)["spec"], plane.client.get(url)["spec"])
    }
    assert {each["field"].removeprefix(f"{MAIN}."): each["new"] for each in entry["changes"]} == {
        "image": stored.pop("image"),
        "spec.replicas": stored.pop("replicas"),
        "args": stored.pop("args"),
        "env[A]": stored.pop("env"),
        "ports[80/TCP]": stored.pop("ports")[0],
        "resources.requests.memory": stored.pop("requests")["memory"],
    }
    assert stored == {}


@pytest.mark.parametrize(
    ("desired", "restarts"), [(web(replicas=5), 0), (web(replicas=1), 2), (web("web:2", 5), 3)]
)
def test_restarts_are_the_pods_that_go(desired, restarts):
    assert offline([desired], [web()]).plan[0].restarts == restarts


def test_each_action_with_a_creates_content_as_it_is_written():
    live, desired = [web(), job()], [config_map(), job(image="migrate:2"), deployment("new")]

    verdict = offline(desired, live, applier=applier(prune=True, force=True))

    assert [(each.action, each.object.name, each.restarts) for each in verdict.plan] == [
        ("recreate", "migrate", 0),
        ("prune", "web", 3),
        ("create", "settings", 0),
        ("create", "new", 0),
    ]
    assert changes(verdict) == [
        (f"{MAIN}.image", "migrate:1", "migrate:2"),
        ("data", None, {"mode": "fast"}),
        ("spec", None, deployment("new")["spec"]),
    ]


def test_a_custom_resources_lists_go_by_name_or_by_position():
    def widget(port, path):
        spec = {"backends": [{"name": "a"}, {"name": "b", "port": port}], "paths": ["/", path]}
        return manifest("fleet.test/v1", "Widget", "one", spec=spec)

    assert changes(offline([widget(2, "/new")], [widget(1, "/old")])) == [
        ("spec.backends[b].port", 1, 2),
        ("spec.paths[1]", "/old", "/new"),
    ]


def test_a_secret_shows_which_keys_change_and_no_value_however_short():
    verdict = offline([secret("ab"), secret("cd", "other")], [secret("xy")])

    assert changes(verdict)[:2] == [
        ("data[password]", "(hidden)", "(hidden)"),
        ("data", None, {"password": "(hidden)"}),
    ]


def test_a_long_text_keeps_its_changed_lines_and_gets_a_line_diff():
    def text(middle):
        return "".join(f"line {middle if number in (500, 1500) else number}\n" for number in range(2000))

    verdict = offline(
        [config_map(data={"app.ini": text("new")})], [config_map(data={"app.ini": text("old")})]
    )

    shown = plain_text(verdict, diff=True).splitlines()
    assert [line.strip() for line in shown if line.startswith(("  -", "  +"))] == [
        "-   line old",
        "+   line new",
    ] * 2
    assert len(shown) < 25
    assert "line" not in plain_text(verdict)


def test_a_secrets_value_at_the_place_of_the_cut_is_hidden_whole():
    value = "Zk83hs-kq92-55ab"
    desired = config_map(data={"long": "x" * (LONGEST_VALUE - 10) + value + "y" * 100})

    assert "Zk83hs" not in json.dumps(offline([desired, secret(value)]).to_json())


def test_past_the_limit_every_object_is_still_listed_and_says_that_it_was_cut():
    desired = [config_map(f"c{number}", data={"text": "x" * 7000}) for number in range(60)]

    plan = offline(desired).to_json()["plan"]

    assert (len(plan), plan[-1]["changes"], plan[-1]["omitted"] > 0) == (60, [], True)
    assert len(json.dumps([entry["changes"] for entry in plan])) < LONGEST_CHANGE_SET * 1.05
