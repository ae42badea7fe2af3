import hashlib
import os
import socket

import pytest

from presync.config.service import ServiceSettings
from presync.errors import ConfigError
from presync.runtime.environment import Environment, state_directory
from tests.support.checks import run_cli
from tests.support.objects import config_map
from tests.support.service import serve
from tests.web.samples import RELEASE_1, RELEASE_2, assert_problem, severities


@pytest.fixture(autouse=True)
def _own_state(monkeypatch, tmp_path):
    monkeypatch.setenv("PRESYNC_STATE_DIR", str(tmp_path / "state"))


def test_it_starts_with_no_config_token_or_cluster(tmp_path):
    bare = {"HOME": tmp_path, "PRESYNC_STATE_DIR": "", "XDG_STATE_HOME": ""}
    with serve(token=None, env=bare) as service:
        verdict = service.check([config_map()], token=None)
        assert verdict["decision"] == "error"
        assert service.get(f"/v1/verdicts/{verdict['id']}", token=None).json() == verdict
        assert service.get("/readyz", token=None).status == 200
        assert_problem(service.get("/v1/verdicts", headers={"Host": "rebound.example"}), 403)
        assert_problem(service.post("/v1/checks", json={}, headers={"Origin": "https://other.example"}), 403)

        service.process.terminate()
        assert service.process.wait(120) == 0
        assert service.logs("stopping")
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}
    assert written == {".local/state/presync/history.db", ".local/state/presync/spool.db"}


def test_a_chart_in_against_is_taken_as_applied_where_and_how_each_check_says():
    with serve(f"--against={RELEASE_1}") as service:
        for mode in ("client", "helm"):
            verdict = service.check(RELEASE_2, "prod", app="other-name", applyMode=mode)
            assert severities(verdict) == [("immutable-field", "block")]
        assert service.check(RELEASE_1, "prod")["decision"] == "warn"


def refusal(*arguments):
    result = run_cli("serve", *arguments)
    assert result.exit_code == 2
    return result.stderr


def test_with_no_credential_it_refuses_any_address_but_loopback(monkeypatch):
    monkeypatch.setenv("PRESYNC_TOKEN", " ")

    assert "only on loopback" in refusal("--bind=0.0.0.0:0")


@pytest.mark.parametrize("bind", ["8080", "127.0.0.1:http", "127.0.0.1:70000", "unix:/tmp/presync"])
def test_an_address_that_is_none_is_refused(bind):
    assert "HOST:PORT" in refusal(f"--bind={bind}")


def test_a_port_that_is_taken_is_refused_at_once():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal(f"--bind=127.0.0.1:{taken.getsockname()[1]}")


@pytest.mark.parametrize(
    ("config", "says"),
    [
        ("service: {maxCheck: 1}", "service.maxCheck: unknown key"),
        ("service: {tokens: [{name: a}]}", "either env or sha256"),
        ("service: {tokens: [{name: a, env: NOT_SET_ANYWHERE}]}", "NOT_SET_ANYWHERE"),
        ("service: {tokens: [{name: a, env: PATH}, {name: b, env: PATH}]}", "of another"),
        (f"service: {{tokens: [{{name: a, sha256: {hashlib.sha256().hexdigest()}}}]}}", "empty string"),
        ("service: {databaseUrl: 'mysql://db/presync'}", "database URL"),
    ],
)
def test_unusable_settings_stop_it_with_a_message(tmp_path, config, says):
    (tmp_path / "presync.yaml").write_text(config)

    assert says in refusal("--bind=127.0.0.1:0", f"--config={tmp_path / 'presync.yaml'}")


def test_missing_saved_state_stops_it_with_a_message(tmp_path):
    assert "missing.yaml" in refusal("--bind=127.0.0.1:0", f"--against={tmp_path / 'missing.yaml'}")


def test_a_user_without_a_home_keeps_state_in_the_temporary_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "none"))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    default = tmp_path / f"presync-state-{os.getuid()}"

    assert state_directory(ServiceSettings(), Environment(state_dir=None)) == default

    default.chmod(0o777)
    with pytest.raises(ConfigError, match="PRESYNC_STATE_DIR"):
        state_directory(ServiceSettings(), Environment(state_dir=None))
