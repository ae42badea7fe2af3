"""Status 1 means `block`. A failure of presync's own gives a message, status 2 and no traceback."""

import base64
import os
import subprocess
import sys

import pytest
import yaml

from tests.support.checks import as_text
from tests.support.objects import config_map, job
from tests.support.programs import free_port

TOKEN = "t0ken-that-must-not-be-shown"
NOT_PEM = base64.b64encode(b"not a certificate").decode()


def presync(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-m", "presync", *map(str, arguments)], timeout=120, **options)


def assert_failed(done, said):
    output = ((done.stdout or b"") + done.stderr).decode(errors="replace")
    assert (done.returncode, said in output) == (2, True), output
    assert "Traceback" not in output
    assert "bug in presync" not in output
    assert TOKEN not in output


@pytest.fixture
def source(tmp_path):
    (tmp_path / "app.yaml").write_text(as_text([config_map()]))
    return tmp_path / "app.yaml"


@pytest.mark.parametrize("command", ["check", "audit", "snapshot"])
@pytest.mark.parametrize(
    ("cluster", "user", "said"),
    [
        ({"certificate-authority-data": NOT_PEM}, {"token": TOKEN}, "certificate authority"),
        ({}, {"client-certificate-data": NOT_PEM, "client-key-data": NOT_PEM}, "client certificate"),
        ({}, {"token": f"{TOKEN}\n"}, "newline"),
        ({}, {"token": f"{TOKEN}\u2026"}, "ASCII"),
    ],
    ids=["authority", "certificate", "newline", "ellipsis"],
)
def test_unusable_credentials(tmp_path, source, command, cluster, user, said):
    config = {
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": f"https://127.0.0.1:{free_port()}"} | cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))

    path = [source] if command == "check" else []
    assert_failed(presync(command, *path, f"--kubeconfig={tmp_path / 'kubeconfig'}"), said)


@pytest.mark.parametrize("arguments", [("check", "-", "--against=/dev/null"), ("explain",), ("--help",)])
def test_a_full_disk(source, arguments):
    with open("/dev/full", "wb") as full:
        assert_failed(presync(*arguments, stdout=full, input=source.read_bytes()), "No space left")
        assert presync(*arguments, stdout=full, stderr=full, input=source.read_bytes()).returncode == 2


def test_a_reader_that_has_gone(source):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert_failed(presync("check", source, "--against=/dev/null", stdout=pipe), "Broken pipe")


def test_an_encoding_that_cannot_hold_the_verdict(tmp_path):
    for name in ("old", "new"):
        (tmp_path / f"{name}.yaml").write_text(as_text([job(container={"args": [f"{name} \u2192"]})]))
    arguments = ("check", tmp_path / "new.yaml", "--against", tmp_path / "old.yaml")
    cp1252 = os.environ | {"PYTHONIOENCODING": "cp1252"}

    assert_failed(presync(*arguments, env=cp1252), "cp1252")
    assert presync(*arguments, "-ojson", env=cp1252).returncode == 1


@pytest.mark.parametrize("content", [b"", b"\n", b"\xef\xbb\xbf", b"# exported\n", b"---\n"], ids=repr)
def test_what_a_failed_export_leaves(tmp_path, source, content):
    (export := tmp_path / "state" / "prod.yaml").parent.mkdir()
    export.write_bytes(content)

    for against in (export, export.parent, "/dev/stdin"):
        assert_failed(presync("check", source, "--against", against, input=content), "failed export")


@pytest.mark.parametrize("as_list", [True, False])
def test_exports_that_are_appended_to_each_other(tmp_path, source, as_list):
    objects = [job(), config_map()]
    documents = [{"apiVersion": "v1", "items": [obj], "kind": "List"} if as_list else obj for obj in objects]
    (export := tmp_path / "state" / "prod.yaml").parent.mkdir()
    export.write_text("".join(map(yaml.safe_dump, documents)))

    for against in (export, export.parent):
        assert_failed(presync("check", source, "--against", against), "appended")
