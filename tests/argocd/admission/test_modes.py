"""Report mode, opting in, and the certificate, on a real API server."""

import base64
import socket
import ssl
import threading
from datetime import timedelta

import pytest
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from presync.gates.argocd.admission import certificates
from presync.gates.argocd.admission.certificates import ServingCertificate, certificates_in, self_signed
from presync.model.objects import dig
from tests.argocd.support.admission import CONFIGURATION, NAME
from tests.argocd.support.modes import BROAD, NARROW, OTHER
from tests.argocd.support.reviews import reviewing
from tests.support.chart import render
from tests.support.objects import claim
from tests.support.programs import eventually
from tests.support.storage import bind

HOST = "presync.presync.svc"
NAMES = x509.SubjectAlternativeName([x509.DNSName(HOST)])


@pytest.fixture(scope="module")
def reviews():
    with reviewing() as started:
        yield started


def served(gate):
    return x509.load_pem_x509_certificate(ssl.get_server_certificate(("127.0.0.1", gate.port)).encode())


def trusted(plane):
    bundle = dig(plane.client.get(CONFIGURATION), "webhooks", 0, "clientConfig", "caBundle")
    return certificates_in(base64.b64decode(bundle))


def test_report_mode_answers_first_and_judges_the_cluster_as_it_was(reviews):
    gate = reviews.gate
    gate.install("report")
    path = reviews.app("reported", [BROAD, claim()], [NARROW])
    bind(reviews.plane, "reported")
    reviews.api.waits[path] = rendered = threading.Event()

    assert not reviews.sync("reported", prune=True)
    assert not gate.verdicts("reported")
    eventually(lambda: path in reviews.api.asked, "the request for the render")
    reviews.plane.kubectl("delete", "pvc/data", "-n", "reported", "--wait=false")
    rendered.set()

    (verdict,) = eventually(lambda: gate.verdicts("reported"), "a verdict")
    assert {each["rule"] for each in verdict["findings"]} == {"immutable-field", "destructive-prune"}
    assert not gate.service.samples("presync_app_held", app="reported")
    assert eventually(lambda: gate.events("reported"), "an Event")[0]["reason"] == "SyncWarning"

    gone = {"kind": "PersistentVolumeClaim", "version": "v1", "namespace": "late", "name": "data"}
    reviews.app("late", [], [OTHER], status={"resources": [gone | {"requiresPruning": True}]})
    assert not reviews.sync("late", prune=True)
    (verdict,) = eventually(lambda: gate.verdicts("late"), "a verdict")
    assert (verdict["decision"], verdict["unchecked"][0]["object"]["name"]) == ("warn", "data")

    gate.kill()
    assert not reviews.sync("reported", prune=True)


def test_apps_are_opted_in_by_project_namespace_or_label(reviews):
    only = {"projects": ["pay*"], "destinationNamespaces": ["in-?"], "labels": {"gated": "true"}}
    reviews.gate.install(only=only | {"namespaces": ["teams"]})
    apps = {
        "by-project": {"project": "payments"},
        "in-a": {},
        "by-label": {"metadata": {"labels": {"gated": "true"}}},
        "in-no-list": {"metadata": {"labels": {"gated": "false"}}},
    }
    for name, fields in apps.items():
        reviews.app(name, [BROAD], [NARROW], **fields)

    assert [name for name in apps if not reviews.sync(name)] == ["in-no-list"]


def test_a_given_certificate_is_replaced_with_no_failed_call(reviews, tmp_path):
    gate, file = reviews.gate, tmp_path / "tls.pem"
    file.write_bytes(self_signed(NAMES, timedelta(days=90)))
    files = {"certFile": str(file), "keyFile": str(file)}
    gate.install(config={"argocd": {"admission": files}}, tls={"secretName": "given"})
    reviews.app("rotated", [], [OTHER])
    first = served(gate)
    assert [first] == certificates_in(file.read_bytes())

    (tmp_path / "next").write_bytes(self_signed(NAMES, timedelta(days=90)))
    (tmp_path / "next").replace(file)

    def has_changed():
        assert not reviews.sync("rotated")
        return served(gate) != first

    eventually(has_changed, "the new certificate")
    assert not reviews.sync("rotated")
    assert trusted(reviews.plane)[-2:] == [first, served(gate)]


def test_presync_puts_back_what_an_upgrade_took_out_and_its_port_serves_nothing_else(reviews):
    gate = reviews.gate
    gate.install()
    reviews.app("restored", [], [OTHER])
    bare = render({"argocd": {"admission": {"mode": "gate", "port": gate.port}}})
    reviews.plane.kubectl("delete", "validatingwebhookconfiguration", NAME)
    reviews.plane.apply([bare["ValidatingWebhookConfiguration", NAME]])
    eventually(lambda: "caBundle" in str(reviews.plane.client.get(CONFIGURATION)), "the bundle")
    assert trusted(reviews.plane) == [served(gate)]

    pinned = {"assert_fingerprint": served(gate).fingerprint(hashes.SHA256()).hex()}
    with urllib3.HTTPSConnectionPool("127.0.0.1", gate.port, cert_reqs="CERT_NONE", **pinned) as pool:
        paths = ("/healthz", "/metrics", "/v1/verdicts", "/v1/argocd/admit/guess")
        assert {pool.request(method, path).status for method in ("GET", "POST") for path in paths} == {404}
    silent = [socket.create_connection(("127.0.0.1", gate.port)) for _ in range(300)]
    eventually(lambda: not reviews.sync("restored") and gate.verdicts("restored"), "a verdict")
    assert silent[0].recv(1) == b""
    for each in silent:
        each.close()


def test_its_own_certificate_is_kept_over_a_restart_and_renewed_half_way(tmp_path):
    file = tmp_path / "admission.pem"
    first = ServingCertificate.own(file, [HOST]).certificate
    assert ServingCertificate.own(file, [HOST, HOST]).certificate == first
    assert file.stat().st_mode & 0o077 == 0

    file.write_bytes(self_signed(NAMES, certificates.LIFETIME / 2))
    (aging,) = certificates_in(file.read_bytes())
    renewed = ServingCertificate.own(file, [HOST]).certificate
    assert renewed.not_valid_after_utc > aging.not_valid_after_utc

    (expired,) = certificates_in(self_signed(NAMES, timedelta(minutes=-1)))
    assert certificates_in(certificates.bundle_with([expired, aging], [renewed])) == [aging, renewed]


@pytest.mark.parametrize("tls", [{}, {"secretName": "given"}, {"certManager": {"enabled": True}}])
def test_the_chart_renders_the_same_every_time_and_mounts_what_the_config_names(tls):
    values = {"argocd": {"admission": {"mode": "report", "tls": tls}}}
    objects = render(values)
    assert objects == render(values, major=3)

    pod = objects["Deployment", "presync"]["spec"]["template"]["spec"]
    mounted = [dig(each, "secret", "secretName") for each in pod["volumes"] if each["name"] == "admission"]
    issued = [obj["spec"] for (kind, _), obj in objects.items() if kind == "Certificate"]
    assert mounted == [*filter(None, [tls.get("secretName")]), *(each["secretName"] for each in issued)]
    assert [each["dnsNames"] for each in issued] == [[HOST]] * ("certManager" in tls)
    assert ("certFile" in objects["ConfigMap", "presync"]["data"]["presync.yaml"]) == bool(tls)
    webhooks = objects["ValidatingWebhookConfiguration", NAME]["webhooks"]
    assert {(each["failurePolicy"], each["timeoutSeconds"]) for each in webhooks} == {("Ignore", 1)}
    assert {"ports": [{"port": 8443}]} in objects["NetworkPolicy", "presync"]["spec"]["ingress"]
