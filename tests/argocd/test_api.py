"""How presync reaches Argo CD's API server, and says when it cannot."""

import ssl
from datetime import timedelta

import pytest
from cryptography import x509

from presync.config.argocd import ArgocdSettings
from presync.errors import RenderError
from presync.gates.argocd.admission.certificates import self_signed
from presync.gates.argocd.api import Api
from tests.argocd.support.applications import ARGOCD_TOKEN
from tests.argocd.support.recordings import recorded_api
from tests.support.programs import eventually
from tests.support.service import serve


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("PRESYNC_ARGOCD_TOKEN", ARGOCD_TOKEN)


def certificate(path, lifetime):
    path.write_bytes(self_signed(x509.SubjectAlternativeName([x509.DNSName("argocd-server")]), lifetime))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def failure(url, **settings):
    try:
        Api(ArgocdSettings(url=url, **settings)).require_session()
    except RenderError as error:
        return str(error)
    return ""


def test_a_certificate_that_has_expired_works_once_it_is_pinned(tmp_path):
    own, other = tmp_path / "own.pem", tmp_path / "other.pem"
    certificate(other, timedelta(days=1))
    with recorded_api(certificate(own, timedelta(minutes=-1))) as api:
        assert "pinnedCertificateFile" in failure(api.url, caFile=own, serverName="argocd-server")
        assert "another certificate" in failure(api.url, pinnedCertificateFile=other)
        assert not api.asked, "the token went to a server that is not trusted"
        own.write_text("subject=CN\r\n" + own.read_text().replace("\n", "\r\n"), "utf-8-sig")
        assert not failure(api.url, pinnedCertificateFile=own)


def test_a_service_of_another_name_works_with_the_name_in_its_certificate(tmp_path):
    own = tmp_path / "own.pem"
    with recorded_api(certificate(own, timedelta(days=1))) as api:
        assert "argocd.serverName" in failure(api.url, caFile=own)
        assert not failure(api.url, caFile=own, serverName="argocd-server")


def test_a_server_without_tls_works_over_http():
    with recorded_api() as api:
        assert "server.insecure" in failure(api.url.replace("http:", "https:"))
        assert not failure(api.url)


@pytest.mark.parametrize(("given", "is_up"), [("", 0), ("stale", 0), (ARGOCD_TOKEN, 1)])
def test_a_token_that_does_not_work_is_said_at_the_start_and_in_a_metric(given, is_up):
    with (
        recorded_api() as api,
        serve(config={"argocd": {"url": api.url}}, env={"PRESYNC_ARGOCD_TOKEN": given}) as service,
    ):
        (said,) = eventually(
            lambda: [each for each in service.logs() if "CD's API" in each["message"]], "a word"
        )

        assert (said["level"].lower() == "error") != is_up
        assert ("PRESYNC_ARGOCD_TOKEN" in said.get("error", "")) == (not given)
        assert service.metric("presync_argocd_api_up") == is_up
