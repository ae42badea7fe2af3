"""One team cannot read or probe another's objects."""

import base64
import hashlib
import json
from types import SimpleNamespace

import pytest

from presync.model.findings import Remedy, Unchecked
from presync.model.objects import Ref
from presync.state.base import ForwardingState, State
from presync.store.records import Record
from presync.web.access import Caller
from presync.web.app import create_app
from presync.web.scope import Confined, as_seen_by
from tests.support.objects import config_map, deployment, with_meta
from tests.support.proxies import api_proxy
from tests.support.service import TOKEN, open_service, serve
from tests.support.verdicts import finding, verdict
from tests.web.samples import PATIENT, RELEASE_1, assert_problem, narrowed_deployment, severities

TEAM = "token-of-team-a"
SCRAPER = "token-of-prometheus"
PRIVATE = "only-team-b-knows"


def tokens(*namespaces):
    return [
        {"name": "team-a", "env": "TEAM_A", "clusters": ["in-*"], "namespaces": list(namespaces)},
        {"name": "prometheus", "sha256": hashlib.sha256(SCRAPER.encode()).hexdigest(), "routes": ["metrics"]},
    ]


@pytest.fixture(scope="module")
def spaces(plane):
    return plane.new_namespace(), plane.new_namespace()


@pytest.fixture(scope="module")
def proxy(plane, tmp_path_factory):
    with api_proxy(plane, tmp_path_factory.mktemp("proxy")) as started:
        yield started


@pytest.fixture(scope="module")
def service(proxy, spaces):
    config = {
        "service": {"tokens": tokens(spaces[0], "team-a-*")},
        "clusters": [{"name": "other", "kubeconfig": str(proxy.kubeconfig)}],
    }
    with serve(config=config, kubeconfig=proxy.kubeconfig, env={"TEAM_A": f"{TEAM}\n"}) as served:
        yield served


def substance(answer):
    return {key: value for key, value in answer.items() if key not in ("id", "createdAt")}


@pytest.mark.parametrize("token", [None, "wrong", TOKEN[:-1], "tökén"])
@pytest.mark.parametrize(
    "path", ["/", "/verdicts", "/verdicts/x", "/v1/verdicts", "/v1/verdicts/x", "/v1/apps"]
)
def test_reading_needs_a_token(service, path, token):
    response = service.get(path, token=token)

    assert_problem(response, 401)
    assert response.headers["WWW-Authenticate"].startswith("Bearer")


def test_checking_needs_a_bearer_token_that_a_browser_would_not_send_by_itself(service):
    basic = {"Authorization": "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()}

    assert_problem(service.submit([config_map()], token=None), 401)
    assert_problem(service.post("/v1/checks", json={}, headers=basic), 401)
    assert service.get("/", headers=basic).status == 200


def test_probes_and_the_description_need_none(service):
    for path in ("/healthz", "/readyz", "/metrics", "/openapi.json"):
        assert service.get(path, token=None).status == 200


def test_a_token_serves_only_its_routes(service):
    assert service.get("/metrics", token=SCRAPER).status == 200
    assert_problem(service.submit([config_map()], token=SCRAPER), 403)
    assert_problem(service.get("/v1/verdicts", token=SCRAPER), 403)
    assert_problem(service.request("DELETE", "/v1/apps/argocd/shop", token=TEAM), 403)
    assert_problem(service.post("/v1/argocd/generate", json={}, token=TEAM), 403)


def test_a_destination_out_of_reach_is_refused_whether_or_not_it_exists(service, spaces):
    ours, theirs = spaces
    for namespace, cluster in ((theirs, ""), ("absent", ""), (ours, "other"), (ours, "absent")):
        assert_problem(service.submit([config_map()], namespace, cluster=cluster, token=TEAM), 403)


@pytest.mark.parametrize("mode", ["client", "server", "helm"])
def test_a_team_gets_the_operators_findings_in_its_own_namespace(service, spaces, mode):
    teams, operators = (
        service.check(RELEASE_1, spaces[0], applyMode=mode, token=each) for each in (TEAM, TOKEN)
    )

    assert teams["findings"] == operators["findings"] != []
    assert not [entry for entry in teams["unchecked"] if entry["warns"]]


def test_a_confined_state_passes_on_all_that_a_state_has_but_its_client():
    members = {name for name in vars(State) if not name.startswith("_")}

    assert members - set(vars(ForwardingState)) == {"get"}
    assert Confined(Caller(), None, SimpleNamespace(client="the service's")).client is None


def probes(theirs):
    """Pairs of another team's live object and a manifest that is refused because of it."""
    rbac = "rbac.authorization.k8s.io"
    binding = {"apiVersion": f"{rbac}/v1", "kind": "ClusterRoleBinding", "metadata": {"name": theirs}}
    role = {"apiGroup": rbac, "kind": "ClusterRole"}
    storage = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": theirs}}
    return [
        (
            with_meta(narrowed_deployment(team=PRIVATE), namespace=theirs),
            with_meta(deployment(), namespace=theirs),
        ),
        (binding | {"roleRef": role | {"name": PRIVATE}}, binding | {"roleRef": role | {"name": "view"}}),
        (storage | {"provisioner": PRIVATE}, storage | {"provisioner": "guess"}),
    ]


def test_a_verdict_is_the_same_whether_or_not_objects_out_of_reach_exist(service, plane, proxy, spaces):
    ours, theirs = spaces
    live, guesses = zip(*probes(theirs), strict=True)
    reloaded = deployment("reloaded")
    reloaded["metadata"]["annotations"] = {"reloader.stakater.com/auto": "true"}
    disguised = [guess | {"metadata": guess["metadata"] | {"namespace": ours}} for guess in guesses[1:]]
    climbing = [
        with_meta(deployment(), namespace=f"team-a-x/../{theirs}"),
        deployment(f"../../{theirs}/deployments/web"),
    ]
    their_namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": theirs}}
    sources = [[*guesses, reloaded, their_namespace], disguised, climbing]

    def as_team():
        return [
            substance(service.check(source, ours, token=TEAM, applyMode=mode, prune=True))
            for source in sources
            for mode in ("client", "helm")
        ]

    before = as_team()
    plane.apply(
        [*live, deployment("reloader", image="stakater/reloader:v1.4.0", metadata={"namespace": theirs})]
    )
    try:
        proxy.paths.clear()
        after = as_team()
        asked = list(proxy.paths)
        operators = service.check(list(guesses), ours)
    finally:
        plane.kubectl("delete", "deployment/reloader", f"storageclass/{theirs}", "-n", theirs)

    assert after == before
    assert not [path for path in asked if theirs in path]
    assert after[0]["decision"] == "warn"
    assert {"Deployment", "ClusterRoleBinding", "StorageClass"} <= {
        entry["object"].get("kind") for entry in after[0]["unchecked"]
    }
    assert severities(operators).count(("immutable-field", "block")) == 3
    assert PRIVATE in json.dumps(operators)


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """A client, and the verdicts in its history: the team's, one that also reaches out, and two of others."""
    monkeypatch.setenv("TEAM_A", TEAM)
    limited = tokens("team-a")
    limited[0]["routes"] = ["verdicts", "metrics", "admin"]
    elsewhere = Unchecked(Ref("v1", "Secret", "team-b", PRIVATE), PRIVATE)
    verdicts = [
        verdict("block", "ours", namespace="team-a"),
        verdict(
            app="wide",
            namespace="team-a",
            findings=(finding(namespace="team-b", name=PRIVATE), finding(namespace="", name=PRIVATE)),
            unchecked=(elsewhere,),
        ),
        verdict("block", PRIVATE, namespace="team-b"),
        verdict("block", f"{PRIVATE}-too", namespace="team-a", cluster="other"),
    ]
    with open_service(tmp_path, {"service": {"tokens": limited} | PATIENT}) as opened:
        for each in verdicts:
            opened.record(each, latest=True)
        yield create_app(opened).test_client(), verdicts


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize("path", ["/", "/verdicts", "/v1/verdicts", "/v1/apps", "/metrics"])
def test_lists_pages_and_metrics_show_a_team_only_its_own_apps(recorded, path):
    client, _ = recorded

    teams, operators = (client.get(path, headers=bearing(token)).text for token in (TEAM, TOKEN))

    assert "ours" in teams
    assert PRIVATE not in teams
    assert PRIVATE in operators


def test_with_limited_tokens_anonymous_metrics_name_no_app(recorded):
    text = recorded[0].get("/metrics").text

    assert "presync_verdicts_total" in text
    assert "app=" not in text


def test_another_teams_verdict_or_app_looks_like_none(recorded):
    client, verdicts = recorded
    for method, path, name in (
        ("GET", "/v1/verdicts/", verdicts[2].id),
        ("GET", "/verdicts/", verdicts[3].id),
        ("GET", "/v1/verdicts?app=", PRIVATE),
        ("DELETE", "/v1/apps/argocd/", PRIVATE),
    ):
        theirs, none = (
            client.open(path + each, method=method, headers=bearing(TEAM)) for each in (name, "x")
        )
        assert (theirs.status, theirs.text) == (none.status, none.text)


def test_what_a_teams_app_has_elsewhere_is_withheld_and_the_decision_stays(recorded):
    client, verdicts = recorded

    document = client.get(f"/v1/verdicts/{verdicts[1].id}", headers=bearing(TEAM))
    page = client.get(f"/verdicts/{verdicts[1].id}", headers=bearing(TEAM))

    assert (document.json["decision"], len(document.json["findings"]), page.status_code) == ("block", 2, 200)
    assert PRIVATE not in document.text + page.text


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        (("deployment/shop", "-n", "team-a-prod"), True),
        (("application.argoproj.io", "shop", "-n", "argocd"), True),
        (("application.argoproj.io", PRIVATE, "-n", "argocd"), False),
        (("applicationset.argoproj.io", "all", "-n", "argocd", "-p", PRIVATE), False),
    ],
)
def test_commands_on_what_other_teams_share_are_withheld(target, shown):
    remedy = Remedy("Pause, then sync.", commands=(("kubectl", "patch", *target),))
    stored = verdict(findings=(finding(namespace="team-a-prod", remedy=remedy),), namespace="team-a-prod")
    record = Record.of(stored, caller="", latest=True, held=True)

    seen = as_seen_by(Caller("team-a", namespaces=("team-a-*",)), record)

    assert (seen.findings[0].remedy == remedy) is shown
    assert PRIVATE not in repr(seen)
    assert as_seen_by(Caller(), record) == stored


def test_a_webhook_key_alone_opens_no_other_route_beyond_loopback(tmp_path):
    with open_service(tmp_path, token="", flux_hmac_key="key", loopback=False) as opened:
        client = create_app(opened).test_client()

        assert client.get("/v1/verdicts").status_code == 401
        assert client.post("/v1/checks", json={}, headers=bearing("")).status_code == 401
