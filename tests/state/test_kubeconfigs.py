"""Whatever kubeconfig the real kubectl takes, presync takes, and it is the same user by the same way."""

import base64
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import urllib3
import yaml

from presync import deadline
from presync.errors import DeadlineError, StateError
from presync.state import connections
from presync.state.client import Client
from presync.state.proxies import proxy_from_environment
from tests.support.plane import control_plane
from tests.support.programs import kubernetes_program
from tests.support.proxies import api_proxy
from tests.support.tunnels import balancer, forward_proxy

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
EXEC_VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """An authority with the few extensions that older clusters gave it, and what it signed."""
    directory = tmp_path_factory.mktemp("pki")
    (directory / "bare.cnf").write_text("[req]\ndistinguished_name=dn\n[dn]\n")

    def issue(name, *options):
        argv = [kubernetes_program("1.34", "openssl"), "req", "-config", "bare.cnf", "-x509", "-nodes"]
        argv += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}"]
        argv += ["-keyout", f"{name}.key", "-out", f"{name}.crt", *options]
        subprocess.run(argv, cwd=directory, check=True, capture_output=True)

    issue("ca", "-addext", "basicConstraints=CA:TRUE")
    for name in ("alice", "bob", "old.test"):
        issue(name, "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", f"subjectAltName=DNS:{name}")
    return directory


@pytest.fixture(scope="module")
def plane(pki):
    flags = [f"--client-ca-file={pki}/ca.crt", f"--tls-sni-cert-key={pki}/old.test.crt,{pki}/old.test.key"]
    with control_plane(controllers=False, apiserver_flags=flags) as started:
        started.port = int(started.server.rpartition(":")[2])
        yield started


@pytest.fixture(autouse=True)
def _no_proxy_of_the_machine(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def write(plane, tmp_path):
    def write(user=None, cluster=None, *, name="config", encoding="utf-8"):
        usual = {"server": plane.server, "certificate-authority": str(plane.ca)}
        config = {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": usual | (cluster or {})}],
            "users": [{"name": name, "user": user or {"token": plane.token}}],
        }
        (tmp_path / name).write_text(yaml.safe_dump(config), encoding)
        return tmp_path / name

    return write


def kubectl(plane, file, *arguments):
    argv = [plane.kubectl_path, *([f"--kubeconfig={file}"] if file else []), *arguments]
    return subprocess.run(argv, input=json.dumps(REVIEW), capture_output=True, text=True, timeout=120)


def whoami(client):
    return client.request("POST", REVIEWS, body=REVIEW)["status"]["userInfo"]


def same_user(plane, file, proxy=None):
    """The user that both are. With a `proxy`, both must have asked it for the same."""
    done = kubectl(plane, file, "create", "--validate=false", f"--raw={REVIEWS}", "-f-")
    assert done.returncode == 0, done.stderr
    asked = proxy and set(proxy.asked)
    proxy and proxy.asked.clear()
    user = whoami(Client.connect(file))
    assert (user, proxy and proxy.asked) == (json.loads(done.stdout)["status"]["userInfo"], asked)
    return user


def plugin(directory, status=None, script='cat "$0.json"', **fields):
    answer = {"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status}
    (directory / "plugin.json").write_text(json.dumps(answer))
    (directory / "plugin").write_text(f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$0.log"\n{script}\n')
    (directory / "plugin").chmod(0o755)
    return {"exec": {"apiVersion": EXEC_VERSION, "command": "./plugin", "interactiveMode": "Never"} | fields}


def certificate(pki, name):
    files = {"clientCertificateData": f"{name}.crt", "clientKeyData": f"{name}.key"}
    return {key: (pki / file).read_text() for key, file in files.items()}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_file_as_windows_saves_it(plane, write, encoding):
    file = write(encoding=encoding)
    file.write_text(file.read_text(encoding), encoding, newline="\r\n")
    assert same_user(plane, file)["username"] == "admin"


@pytest.mark.parametrize("beside", [{}, {"token": "outdated"}, {"token": ""}])
def test_a_token_file_that_ends_in_a_newline(plane, write, tmp_path, beside):
    (tmp_path / "token").write_text(f"{plane.token}\n")
    assert same_user(plane, write({"tokenFile": "token"} | beside))["username"] == "admin"


def test_impersonation(plane, write):
    other = {"as": "zoë", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x.test/y": ["1", "2"]}}
    user = same_user(plane, write({"token": plane.token} | other))
    assert (user["username"], user["extra"]) == ("zoë", {"x.test/y": ["1", "2"]})


def test_of_several_files_the_first_wins_and_each_has_its_own_directory(
    plane, write, pki, tmp_path, monkeypatch
):
    first = write(name="first")
    config = yaml.safe_load(first.read_text())
    first.write_text(yaml.safe_dump(config | {"users": None}))
    user = {"client-certificate": "alice.crt", "client-key": "alice.key"}
    (pki / "users").write_text(yaml.safe_dump({"users": [{"name": "first", "user": user}]}))
    (tmp_path / "empty").touch()
    files = [tmp_path / "missing", tmp_path / "empty", first, pki / "users", write(name="last")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))

    assert same_user(plane, None)["username"] == "alice"


def test_an_older_authority_under_a_stricter_python(plane, write, pki, monkeypatch):
    monkeypatch.setattr(
        urllib3.util.ssl_, "sys", SimpleNamespace(version_info=(3, 13), implementation=sys.implementation)
    )
    with pytest.raises(urllib3.exceptions.SSLError, match="CA cert"):
        urllib3.PoolManager(ca_certs=pki / "ca.crt", server_hostname="old.test", retries=False).request(
            "GET", plane.server
        )
    cluster = {"certificate-authority": str(pki / "ca.crt"), "tls-server-name": "old.test"}
    assert same_user(plane, write(cluster=cluster))["username"] == "admin"


def test_a_plugins_token_and_what_the_plugin_is_told(plane, write, tmp_path):
    user = plugin(tmp_path, {"token": plane.token}, provideClusterInfo=True)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    assert same_user(plane, write(user, {"extensions": [extension]}))["username"] == "admin"
    by_kubectl, by_presync = map(json.loads, filter(None, (tmp_path / "plugin.log").read_text().splitlines()))
    assert by_presync == by_kubectl


def test_a_plugin_may_answer_in_yaml(plane, write, tmp_path):
    user = plugin(tmp_path, {"token": plane.token, "expirationTimestamp": "2999-01-01T00:00:00Z"})
    answer = tmp_path / "plugin.json"
    answer.write_text(yaml.safe_dump(json.loads(answer.read_text())))
    assert same_user(plane, write(user))["username"] == "admin"


def test_a_server_that_is_not_to_be_verified_is_used_in_silence(plane, write, recwarn):
    file = write(cluster={"certificate-authority": "", "insecure-skip-tls-verify": True})
    assert same_user(plane, file)["username"] == "admin"
    assert not recwarn.list


def test_a_plugins_certificate_is_used_and_renewed_when_it_expires(plane, write, pki, tmp_path):
    file = write(
        plugin(tmp_path, certificate(pki, "alice") | {"expirationTimestamp": "2020-01-01T00:00:00Z"})
    )
    assert same_user(plane, file)["username"] == "alice"
    client = Client.connect(file)
    whoami(client)

    plugin(tmp_path, certificate(pki, "bob"))
    (tmp_path / "plugin.log").unlink()

    assert [whoami(client)["username"] for _ in range(3)] == ["bob"] * 3
    assert len((tmp_path / "plugin.log").read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"script": "echo 'log in first' >&2; exit 3"}, "status 3: log in first"),
        ({"script": "echo planted-token"}, "no ExecCredential"),
        ({"status": {"clientKeyData": "planted-token"}}, "neither a token nor"),
        ({"command": "./absent", "installHint": "Install it."}, "Install it."),
        ({"interactiveMode": "Always"}, "needs a terminal"),
    ],
    ids=["fails", "prints junk", "gives half", "is missing", "needs a person"],
)
def test_a_failing_plugin_is_named(plane, write, tmp_path, options, said):
    file = write(plugin(tmp_path, **options))
    assert kubectl(plane, file, "get", "--raw=/version").returncode == 1
    with pytest.raises(StateError, match=f"credential plugin .*{said}") as failure:
        Client.connect(file).get("/version")
    assert "planted-token" not in str(failure.value)


def test_a_plugin_that_hangs_ends_at_the_deadline(write, tmp_path):
    with deadline.within(0.2), pytest.raises(DeadlineError):
        Client.connect(write(plugin(tmp_path, script="exec sleep 3600")))


@pytest.mark.parametrize("where", ["kubeconfig", "tokenFile", "plugin"])
def test_a_rotated_token_is_picked_up_by_a_running_client(plane, write, tmp_path, where):
    def give(token):
        (tmp_path / "token").write_text(token)
        users = {"tokenFile": {"tokenFile": "token"}, "plugin": plugin(tmp_path, {"token": token})}
        return write(users.get(where, {"token": token}))

    client = Client.connect(give("revoked"))
    with pytest.raises(StateError, match="401"):
        whoami(client)
    give(plane.token)
    assert whoami(client)["username"] == "admin"


LOGIN = base64.b64encode(b"me:p@ss").decode()


@pytest.mark.parametrize(
    ("address", "login"),
    [
        ("http://{}", ""),
        ("http://me:p%40ss@{}", LOGIN),
        ("socks5://{}", ""),
        ("socks5://me:p%40ss@{}", "me:p@ss"),
    ],
)
@pytest.mark.parametrize("given_in", ["proxy-url", "HTTPS_PROXY"])
def test_a_proxy_is_asked_for_the_servers_name(plane, write, pki, monkeypatch, address, login, given_in):
    cluster = {"server": "https://old.test:6443", "certificate-authority": str(pki / "ca.crt")}
    with forward_proxy(plane.port) as proxy:
        if given_in == "proxy-url":
            cluster["proxy-url"] = address.format(proxy.address)
            monkeypatch.setenv("NO_PROXY", "*")
        else:
            monkeypatch.setenv(given_in, address.format(proxy.address))
        same_user(plane, write(cluster=cluster), proxy)
    assert proxy.asked == {("old.test", login)}


# A connection to 0.0.0.0 reaches this machine's loopback, yet Go does not exempt it from the proxy.
@pytest.mark.parametrize(
    ("host", "variables", "is_proxied"),
    [
        ("127.0.0.1", {"HTTPS_PROXY": "{}"}, False),
        ("0.0.0.0", {"https_proxy": "{}", "NO_PROXY": "10.0.0.0/8,0.0.0.0:1"}, True),
        ("0.0.0.0", {"HTTPS_PROXY": "{}", "no_proxy": "a.test, 0.0.0.0"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "{}", "NO_PROXY": "0.0.0.0/8"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "{}", "NO_PROXY": "a.test", "no_proxy": "*"}, True),
        ("0.0.0.0", {"HTTP_PROXY": "{}", "ALL_PROXY": "{}"}, False),
        ("old.test", {"HTTPS_PROXY": "{}", "NO_PROXY": ".old.test,*.old.test,ld.test"}, True),
    ],
)
def test_the_environment_says_whether_to_use_a_proxy(plane, write, monkeypatch, host, variables, is_proxied):
    with forward_proxy(plane.port) as proxy:
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(proxy.address))
        cluster = {"server": f"https://{host}:{plane.port}", "tls-server-name": "127.0.0.1"}
        same_user(plane, write(cluster=cluster), proxy)
    assert bool(proxy.asked) == is_proxied


@pytest.mark.parametrize("entry", ["api.old.test", "old.test", ".old.test", "*.old.test", "API.old.test:443"])
def test_no_proxy_exempts_a_name(monkeypatch, entry):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test")
    assert proxy_from_environment("https://api.old.test") == "proxy.test"
    monkeypatch.setenv("NO_PROXY", entry)
    assert proxy_from_environment("https://api.old.test") == ""


@pytest.mark.parametrize(("refusals", "is_answered"), [(5, True), (10, True), (11, False)])
def test_a_server_that_asks_for_patience_gets_as_much_as_from_kubectl(plane, tmp_path, refusals, is_answered):
    with api_proxy(plane, tmp_path) as proxy:
        proxy.fault = lambda exchange: (
            len(proxy.paths) <= refusals and exchange.refuse(429, "TooManyRequests", **{"Retry-After": "0"})
        )
        assert (kubectl(plane, proxy.kubeconfig, "get", "--raw=/version").returncode == 0) == is_answered
        proxy.paths.clear()
        if is_answered:
            assert Client.connect(proxy.kubeconfig).get("/version")["major"] == "1"
        else:
            with pytest.raises(StateError, match="429"):
                Client.connect(proxy.kubeconfig).get("/version")


def test_no_credential_is_sent_in_the_clear(plane, tmp_path):
    sent = []
    with api_proxy(plane, tmp_path) as proxy:
        proxy.fault = lambda exchange: sent.append(exchange.headers["Authorization"])
        kubectl(plane, proxy.kubeconfig, "get", "--raw=/version")
        Client.connect(proxy.kubeconfig).get("/version")
    assert sent == [None, None]


@pytest.mark.parametrize("silently", [False, True], ids=["reset", "silent"])
def test_connections_that_a_balancer_forgot_cost_no_request(plane, write, monkeypatch, silently):
    def many(call):
        with ThreadPoolExecutor(12) as pool:
            return list(pool.map(lambda _: call(), range(24)))

    with balancer(plane.port, silently=silently) as front:
        file = write(cluster={"server": f"https://{front.address}"})
        client = Client.connect(file, timeout=2)
        many(lambda: whoami(client))

        front.forgot_at = time.monotonic()
        assert all(many(lambda: client.get("/version")))

        # A write is not sent twice, so it must not meet a connection that has been idle for long.
        front.forgot_at = time.monotonic()
        monkeypatch.setattr(connections, "_LONGEST_IDLE_SECONDS", 0)
        assert whoami(client) == same_user(plane, file)
