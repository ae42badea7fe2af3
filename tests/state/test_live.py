import json
import re

import pytest

from presync.config.clusters import ClusterSettings, StateSettings
from presync.config.root import Config
from presync.errors import ForbiddenError, StateError
from presync.model.kinds import CONFIG_MAP, DEPLOYMENT, NAMESPACE
from presync.model.objects import GroupKind, Key, name_of
from presync.plan import reads
from presync.state.base import Query
from presync.state.clusters import Clusters
from presync.state.discovery import discover
from presync.state.live import Cluster
from tests.support.checks import online, reasons
from tests.support.objects import config_map, crd, deployment, secret
from tests.support.programs import eventually, free_port
from tests.support.proxies import api_proxy


def cluster(kubeconfig, **settings):
    return Cluster(ClusterSettings(name="test", kubeconfig=kubeconfig), StateSettings(**settings))


def reading(*resources, verbs=("get", "list")):
    return [{"apiGroups": ["*"], "resources": list(resources), "verbs": list(verbs)}]


NEIGHBOURS = [
    "cronjobs",
    "daemonsets",
    "deployments",
    "horizontalpodautoscalers",
    "jobs",
    "namespaces",
    "poddisruptionbudgets",
    "pods",
    "replicasets",
    "replicationcontrollers",
    "rollouts",
    "services",
    "statefulsets",
]


def test_discovery_gives_the_version_and_both_forms_of_each_api(plane):
    state = cluster(plane.reader_kubeconfig).read()
    assert state.version == (1, 34, 3)
    assert {"v1", "apps/v1", "apps/v1/Deployment"} <= set(state.catalog.api_versions())
    assert state.catalog.preferred(DEPLOYMENT).namespaced
    assert not state.catalog.preferred(NAMESPACE).namespaced
    assert (
        state.catalog.preferred(GroupKind("autoscaling", "HorizontalPodAutoscaler")).api_version
        == "autoscaling/v2"
    )


def test_discovery_is_read_again_only_once_it_has_changed(plane, namespace):
    source, kind = cluster(plane.reader_kubeconfig), GroupKind(f"{namespace}.test", "Widget")
    assert discover(source.client, "/api") is discover(source.client, "/api")
    assert source.read().catalog.preferred(kind) is None
    plane.apply([crd(group=kind.group)])
    eventually(lambda: source.read().catalog.preferred(kind), "the new kind")


def test_an_announced_object_is_read_where_it_will_land(plane, namespace):
    catalog = cluster(plane.kubeconfig).read().catalog
    keys = [Key("", "Secret", "", "a"), Key("", "Secret", "other", "b"), Key("", "Namespace", "stray", "c")]
    queries = reads.expected(keys, namespace, catalog)
    assert [(each.namespace, each.name) for each in queries] == [(namespace, "a"), ("other", "b"), ("", "c")]


def test_a_list_follows_every_page(plane, namespace):
    plane.apply([config_map(f"c{index}") for index in range(7)], "-n", namespace)
    listed = cluster(plane.reader_kubeconfig, page_size=2).read().find(Query(CONFIG_MAP, namespace))
    assert [name_of(obj) for obj in listed] == [f"c{index}" for index in range(7)]
    assert {(obj["apiVersion"], obj["kind"]) for obj in listed} == {("v1", "ConfigMap")}


@pytest.mark.parametrize("labels", [{"owner": "helm"}, {}], ids=["Helm's records", "another app's"])
def test_what_is_read_of_secrets_follows_the_app(plane, namespace, tmp_path, labels):
    def labelled(obj, labels):
        return obj | {"metadata": obj["metadata"] | {"labels": labels}}

    def count(exchange):
        status, body, headers = exchange.upstream()
        seen.update(re.findall(rb'"name":"(other-\d+)"', body) if b'"data"' in body else ())
        exchange.reply(status, body, headers)

    own = [secret("x", name=f"own-{index}") for index in range(17)]
    own[0] = labelled(own[0], {"owner": "helm"})
    for obj in [*own, *(labelled(secret("x", name=f"other-{index}"), labels) for index in range(100))]:
        plane.client.request("POST", f"/api/v1/namespaces/{namespace}/secrets", body=obj)
    seen = set()
    with api_proxy(plane, tmp_path) as proxy:
        proxy.fault = count
        flags = (f"--kubeconfig={proxy.kubeconfig}", "--prune", "--apply-mode=server")
        verdict = online(plane, [*own, secret("x", name="new")], namespace, *flags)

    assert (verdict["actions"]["create"], sum(verdict["actions"].values())) == (1, 18)
    assert len(seen) <= (0 if labels else 2 * 18 + 1)


def test_a_state_remembers_its_reads_and_the_next_one_starts_afresh(plane, namespace):
    source, key = cluster(plane.reader_kubeconfig), Key("", "ConfigMap", namespace, "settings")
    first = source.read()
    assert first.get(key) is None
    plane.apply([config_map()], "-n", namespace)
    assert first.get(key) is None
    assert source.read().get(key)["data"] == {"mode": "fast"}


def test_forbidden_is_not_absent_and_get_serves_where_list_does_not(plane, namespace):
    plane.apply([config_map()], "-n", namespace)
    state = cluster(plane.account(namespace, reading("configmaps", verbs=["get"]))).read()
    with pytest.raises(ForbiddenError):
        state.find(Query(CONFIG_MAP, namespace))
    assert state.get(Key("", "ConfigMap", namespace, "settings"))


@pytest.mark.parametrize("name", ["..", "../../../secrets", "a?watch=1", "a%2Fb", "a#b"])
def test_a_name_cannot_change_what_is_requested(plane, namespace, name):
    plane.apply([config_map("a")], "-n", namespace)
    assert cluster(plane.reader_kubeconfig).read().get(Key("", "ConfigMap", namespace, name)) is None


def test_an_unreadable_kind_warns_unless_it_is_expected(plane, namespace, tmp_path):
    admission = ("resourcequotas", "limitranges", "serviceaccounts", "priorityclasses")
    admission += ("validatingadmissionpolicybindings", "validatingadmissionpolicies")
    admission += ("validatingwebhookconfigurations", "mutatingwebhookconfigurations")
    limited = f"--kubeconfig={plane.account(namespace, reading(*NEIGHBOURS, *admission))}"
    verdict = online(plane, [deployment(), secret("x")], namespace, limited)
    assert verdict["decision"] == "allow", reasons(verdict)
    assert "Secret" in [entry["object"].get("kind") for entry in verdict["unchecked"]]

    verdict = online(plane, [deployment(), config_map()], namespace, limited)
    assert (verdict["decision"], verdict["findings"]) == ("warn", [])
    assert "may not read this kind" in reasons(verdict)

    config = tmp_path / "presync.yaml"
    config.write_text("state: {expectForbidden: [ConfigMap]}")
    assert online(plane, [config_map()], namespace, limited, f"--config={config}")["decision"] == "allow"


def test_a_wrong_token_is_an_error(plane, namespace):
    stranger = plane.write_kubeconfig(namespace, "not-a-token")
    verdict = online(plane, [config_map()], namespace, f"--kubeconfig={stranger}")
    assert verdict["decision"] == "error"
    assert "401" in verdict["error"]["message"]


def test_an_unreachable_cluster_is_an_error(plane, namespace, tmp_path):
    dead = tmp_path / "kubeconfig"
    dead.write_text(plane.kubeconfig.read_text().replace(plane.server, f"https://127.0.0.1:{free_port()}"))
    verdict = online(plane, [config_map()], namespace, f"--kubeconfig={dead}")
    assert verdict["decision"] == "error"
    assert "cannot reach the cluster" in verdict["error"]["message"]


def test_a_broken_kubeconfig_is_not_quoted(plane, namespace, tmp_path):
    broken = tmp_path / "kubeconfig"
    broken.write_text("users: [{token: planted-token-value, : ]")
    verdict = online(plane, [config_map()], namespace, f"--kubeconfig={broken}")
    assert verdict["decision"] == "error"
    assert "planted-token-value" not in json.dumps(verdict)


def test_a_destination_is_found_by_name_or_server_and_never_guessed():
    known = [
        {"name": "east", "server": "https://east.example"},
        {"name": "west", "server": "https://west.example/"},
    ]
    clusters = Clusters(Config.model_validate({"clusters": known}))
    assert clusters.resolve(name="east").name == "east"
    assert clusters.resolve(server="https://west.example").name == "west"
    assert clusters.resolve(server="https://kubernetes.default.svc") is clusters.local
    for unknown in ({"name": "north"}, {"server": "https://north.example"}, {}):
        with pytest.raises(StateError, match="no cluster"):
            clusters.resolve(**unknown)
