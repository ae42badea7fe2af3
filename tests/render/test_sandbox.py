import os
import subprocess
import sys
from pathlib import Path

import pytest

from presync.errors import LimitError, RenderError
from presync.render.sandbox import sandbox
from tests.support.charts import settings
from tests.support.programs import eventually

#: A renderer that starts a child, says both process ids and never ends.
HANGS = 'sleep 600 & echo $$ $! > "$0.new"; mv "$0.new" "$0"; wait'
RENDERING = """
import sys
from presync.config.render import RenderSettings
from presync.render.sandbox import sandbox

with sandbox(RenderSettings()) as box:
    box.write("values", b"x")
    box.run("sh", ["-c", *sys.argv[1:]])
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def assert_all_end(pids_file):
    pids = pids_file.read_text().split()
    assert len(pids) == 2
    eventually(lambda: not any(map(is_running, pids)), "the renderer and its child to end")


def test_a_renderer_inherits_no_environment(monkeypatch):
    monkeypatch.setenv("PRESYNC_TOKEN", "planted")
    monkeypatch.setenv("HELM_PLUGINS", "planted")
    with sandbox(settings()) as box:
        environment = box.run("env", []).output.decode()
    assert "planted" not in environment
    assert f"HOME={box.directory}/" in environment
    assert not box.directory.exists()


def test_a_killed_renderer_gives_no_partial_output():
    with sandbox(settings()) as box, pytest.raises(RenderError, match="stopped by a signal"):
        box.run("sh", ["-c", "echo 'kind: Half'; kill -9 $$"])


def test_a_slow_renderer_ends_with_its_children(tmp_path):
    with sandbox(settings(timeout_seconds=2)) as box, pytest.raises(LimitError):
        box.run("sh", ["-c", HANGS, tmp_path / "pids"])
    assert_all_end(tmp_path / "pids")


def test_nothing_is_left_when_presync_is_killed(tmp_path):
    scratch, pids = tmp_path / "scratch", tmp_path / "pids"
    scratch.mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", RENDERING, HANGS, pids], env={**os.environ, "TMPDIR": str(scratch)}
    ) as presync:
        try:
            eventually(pids.exists, "the renderer to start")
            assert os.listdir(scratch)
        finally:
            presync.kill()
    assert_all_end(pids)
    eventually(lambda: not os.listdir(scratch), "the scratch directory to go")
