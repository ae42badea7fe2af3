"""The GitHub Action and the GitLab job, whose own scripts run here against a forge on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from presync.report.markdown import MARKER
from tests.repository.checkouts import application, source
from tests.support.objects import deployment
from tests.support.programs import ROOT, program

BLOCKED = {"apps/shop/web.yaml": deployment(selects={"app": "other"})}
MENDED = {"apps/shop/web.yaml": deployment(image="web:2")}
OURS = {"id": 7, "type": "Bot"}


class _Forge(BaseHTTPRequestHandler):
    """GitHub's comments and GitLab's notes."""

    def do_GET(self):
        if self.path == "/user":
            self._answer(*((200, OURS) if self.server.has_user else (403, {})))
        else:
            page = int(self.path.rpartition("page=")[2])
            self._answer(200, self.server.comments[100 * (page - 1) : 100 * page])

    def do_POST(self):
        assert re.fullmatch(
            r"/repos/team/fleet/issues/12/comments|/projects/3/merge_requests/12/notes", self.path
        )
        self.server.comments.append({"id": len(self.server.comments), "user": OURS} | self._body())
        self._answer(201, {})

    def do_PATCH(self):
        self.server.comments[int(self.path.rpartition("/")[2])] |= self._body()
        self._answer(200, {})

    do_PUT = do_PATCH

    def _body(self):
        assert self.headers["Authorization"] == "Bearer forge-token"
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def forge():
    """A full page of comments by somebody who has written presync's marker."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Forge) as server:
        server.comments = [
            {"id": each, "user": {"id": 1, "type": "User"}, "body": MARKER} for each in range(100)
        ]
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def request_for(checkout, tmp_path):
    """Commits files on top of the base, and gives a clone of depth 1 of the result with the base's commit."""
    url = f"file://{checkout.directory}"
    checkout.commit({"shop.yaml": application("shop", source("apps/shop", repoURL=url))})
    base = checkout.commit({"apps/shop/web.yaml": deployment()}).git("rev-parse", "HEAD")

    def clone(files):
        checkout.git("switch", "--force-create", "topic", "main")
        shutil.rmtree(tmp_path / "job", ignore_errors=True)
        checkout.commit(files).git("clone", "--depth=1", url, tmp_path / "job")
        return tmp_path / "job", base

    return clone


def shell(script, directory, **environment):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"} | environment
    argv = ["bash", "-eo", "pipefail", "-c", script]
    return subprocess.run(argv, cwd=directory, env=environment, capture_output=True, text=True)


def run_action(directory, base, forge):
    """Each step in turn, as the runner would, up to the first that fails."""
    action, temporary = yaml.safe_load((ROOT / "action.yml").read_text()), directory.parent
    values = {f"inputs.{name}": each["default"] for name, each in action["inputs"].items()}
    values |= {"inputs.base": base, "inputs.token": "forge-token", "inputs.install": "false"}
    values["github.event.pull_request.base.sha"] = base
    (temporary / "event").write_text(json.dumps({"pull_request": {"number": 12, "base": {"sha": base}}}))
    files = {f"GITHUB_{name.upper()}": str(temporary / name) for name in ("output", "step_summary")}
    runner = files | {
        "GITHUB_EVENT_PATH": str(temporary / "event"),
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_SHA": shell("git rev-parse HEAD", directory).stdout.strip(),
        "GITHUB_API_URL": forge.url,
        "GITHUB_REPOSITORY": "team/fleet",
        "RUNNER_TEMP": str(temporary),
    }
    for step in action["runs"]["steps"]:
        assert "${{" not in step["run"]
        own = {name: values[text.strip("${} ")] for name, text in step["env"].items()}
        done = shell(step["run"], directory, **runner | own)
        if done.returncode:
            break
        if "id" in step:
            name, value = (temporary / "output").read_text().splitlines()[-1].split("=")
            values[f"steps.{step['id']}.outputs.{name}"] = value
    return done


def test_the_action_keeps_one_comment_up_to_date(request_for, forge):
    forge.has_user = False

    blocked = run_action(*request_for(BLOCKED), forge)
    first = forge.comments[-1]["body"]
    mended = run_action(*request_for(MENDED), forge)

    assert (blocked.returncode, mended.returncode) == (1, 0), blocked.stderr
    assert re.match(
        r"::error file=apps/shop/web.yaml,line=\d+,title=presync%3A immutable-field::", blocked.stdout
    )
    assert [each["body"] for each in forge.comments[:100]] == [MARKER] * 100
    assert (len(forge.comments), "presync: BLOCK" in first) == (101, True)
    assert "presync: ALLOW" in forge.comments[-1]["body"]


def test_the_gitlab_job_keeps_one_note_up_to_date_and_leaves_a_junit_report(request_for, forge):
    forge.has_user = True
    script = "\n".join(yaml.safe_load((ROOT / "config/ci/gitlab-job.yaml").read_text())["presync"]["script"])
    statuses = []

    for files in (MENDED, BLOCKED):
        directory, base = request_for(files)
        given = {"PROJECT_DIR": str(directory), "API_V4_URL": forge.url, "MERGE_REQUEST_DIFF_BASE_SHA": base}
        given |= {"MERGE_REQUEST_IID": "12", "MERGE_REQUEST_PROJECT_ID": "3"}
        environment = {f"CI_{name}": value for name, value in given.items()}
        statuses.append(shell(script, directory, PRESYNC_FORGE_TOKEN="forge-token", **environment).returncode)

    assert (statuses, len(forge.comments)) == ([0, 1], 101)
    assert "presync: BLOCK" in forge.comments[-1]["body"]
    assert ElementTree.parse(directory / "presync.xml").getroot().get("failures") == "1"


def test_the_workflow_and_the_action_pass_actionlint(checkout):
    checkout.write({".github/workflows/presync.yaml": (ROOT / "config/ci/github-workflow.yaml").read_text()})
    checkout.write({".github/actions/presync/action.yml": (ROOT / "action.yml").read_text()})

    done = subprocess.run(
        [program("services", "actionlint")], cwd=checkout.directory, capture_output=True, text=True
    )

    assert (done.returncode, done.stdout) == (0, "")
