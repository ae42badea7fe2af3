"""presync as users install it: outside the checkout, from a wheel and from a Git URL."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.checks import run_cli
from tests.support.programs import EXAMPLES, ROOT

STORY = EXAMPLES / "selector-change"
CHECK = ["check", STORY / "release-2", "--against", STORY / "release-1", "-o", "json"]


def run(*argv, **options):
    return subprocess.run([str(each) for each in argv], check=True, capture_output=True, **options)


def sources(directory):
    shutil.copytree(
        ROOT / "service", directory / "service", ignore=shutil.ignore_patterns("*.egg-info", "__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, directory)


def from_wheel(directory):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", directory)
    return next((directory / "dist").glob("*.whl"))


def from_git(directory):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "presync"]):
        run("git", *arguments, cwd=directory)
    return f"git+file://{directory}"


def package_files(directory):
    files = (path for path in (directory / "presync").rglob("*") if path.is_file())
    return {path.relative_to(directory) for path in files if "__pycache__" not in path.parts}


@pytest.mark.parametrize("requirement", [from_wheel, from_git])
def test_an_installed_presync_is_whole_and_gives_the_same_verdict(tmp_path, requirement):
    source, site = tmp_path / "source", tmp_path / "site"
    sources(source)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--no-compile",
    ]
    run(*pip, "--target", site, requirement(source))
    assert package_files(site) == package_files(source / "service")

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
    assert run(sys.executable, "-c", "import presync; print(presync.__file__)", **outside).stdout.startswith(
        str(site)
    )
    done = subprocess.run([site / "bin" / "presync", *CHECK], capture_output=True, **outside)
    assert done.returncode == 1, done.stderr
    assert json.loads(done.stdout)["findings"] == json.loads(run_cli(*CHECK).stdout)["findings"]
