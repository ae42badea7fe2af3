"""The two revisions that `presync plan` compares, and what it leaves alone."""

import codecs
import os
import shutil
import subprocess
import sys

import pytest

from tests.flux.upstream import as_file
from tests.repository.checkouts import IMAGE, URL, Checkout, application, bootstrap, kustomization, source
from tests.support.checks import run_cli
from tests.support.objects import deployment
from tests.support.programs import ROOT

SHOP = {"shop.yaml": application("shop"), "apps/shop/web.yaml": deployment()}
BUMP = {"apps/shop/web.yaml": deployment(image="web:2")}
BUMPED = {IMAGE: ("web:1", "web:2")}


def test_the_base_is_the_merge_base_so_what_landed_since_is_no_change(checkout):
    checkout.commit(SHOP).git("branch", "topic")
    checkout.commit({"apps/shop/web.yaml": deployment(image="web:9")}).git("switch", "topic")

    assert checkout.commit(BUMP).plan().changes == BUMPED
    assert checkout.plan("--base=main").changes == {IMAGE: ("web:9", "web:2")}


def test_the_base_may_be_a_directory(checkout, tmp_path):
    shutil.copytree(checkout.commit(SHOP).directory, tmp_path / "old", ignore=shutil.ignore_patterns(".git"))

    assert checkout.commit(BUMP).plan(f"--base={tmp_path}/old").changes == BUMPED


def test_from_a_subdirectory_with_no_path_the_whole_repository_is_checked(checkout, monkeypatch):
    monkeypatch.chdir(checkout.commit(SHOP).write(BUMP).directory / "apps")

    assert '"web:1" -> "web:2"' in run_cli("plan").output


def test_an_ignored_file_is_no_part_of_the_change(checkout):
    checkout.commit(SHOP | {".gitignore": "local.yaml"})

    assert checkout.write({"apps/shop/local.yaml": deployment("local")}).plan().decisions == {}


def test_a_shallow_clone_is_told_what_to_fetch_and_that_is_enough(checkout, tmp_path):
    checkout.commit(SHOP).git("switch", "--create", "topic")
    checkout.commit(BUMP).git("switch", "main")
    checkout.git("clone", "--depth=1", "--branch=topic", f"file://{checkout.directory}", tmp_path / "shallow")
    arguments = ("plan", tmp_path / "shallow", f"--repo={URL}={tmp_path}/shallow")

    refused = run_cli(*arguments)
    subprocess.run(
        refused.output.split("run: ")[1].splitlines()[0], shell=True, cwd=tmp_path / "shallow", check=True
    )

    assert (refused.exit_code, "this shallow clone lacks the default branch" in refused.output) == (2, True)
    assert '"web:1" -> "web:2"' in run_cli(*arguments).output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--base=origin/gone"], "git fetch --depth=1 origin gone:refs/remotes/origin/gone"),
        ([], "use presync check"),
    ],
)
def test_what_cannot_be_compared_says_why(checkout, arguments, message):
    assert message in checkout.commit({"web.yaml": deployment()}).plan(*arguments).errors["plan"]


def test_outside_a_repository(tmp_path):
    result = run_cli("plan", tmp_path)

    assert (result.exit_code, "is not in a Git repository" in result.output) == (2, True)


def test_the_checkout_is_never_written_to(checkout):
    def everything():
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
            for path in checkout.directory.rglob("*")
        }

    edits = {"images": ["web:7"], "patches": [{"target": {"kind": "Deployment"}, "patch": "[]"}]}
    checkout.commit(bootstrap() | SHOP | {"clusters/prod/apps.yaml": kustomization("shop")})
    checkout.commit({"shop.yaml": application("edited", source("apps/shop", kustomize=edits))})
    checkout.commit({"apps/shop/kustomization.yaml": {"resources": ["web.yaml"]}}).write(BUMP)
    (checkout.directory / "shop.yaml").touch()
    before = everything()

    assert len(checkout.plan().decisions) == 2
    assert everything() == before


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n"),
        lambda text: text.decode().encode("utf-16"),
    ],
)
def test_files_as_windows_saves_them(checkout, saved):
    checkout.commit({name: saved(as_file([obj])) for name, obj in SHOP.items()})

    assert (
        checkout.write({name: saved(as_file([obj])) for name, obj in BUMP.items()}).plan().changes == BUMPED
    )


def test_a_change_behind_a_symbolic_link_reaches_the_app(checkout):
    checkout.write({"shop.yaml": application("shop"), "shared/web.yaml": deployment(), "apps/.keep": ""})
    (checkout.directory / "apps/shop").symlink_to("../shared")

    assert checkout.commit({}).write({"shared/web.yaml": deployment(image="web:2")}).plan().changes == BUMPED


def test_a_symbolic_link_out_of_the_repository_is_not_followed(checkout, tmp_path):
    (tmp_path / "private.yaml").write_bytes(as_file([deployment("private")]))
    (checkout.commit(SHOP).directory / "apps/shop/link.yaml").symlink_to(tmp_path / "private.yaml")

    assert "leads outside the source" in checkout.plan().errors["shop"]


def test_a_submodule_that_moves(checkout, tmp_path):
    inner = Checkout(tmp_path / "inner").commit({"web.yaml": deployment()})
    checkout.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.directory), "apps/shop")
    checkout.commit({"shop.yaml": application("shop")})

    assert checkout.write(BUMP).plan().changes == BUMPED


def test_the_demo_prints_what_the_readme_shows():
    environment = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}

    done = subprocess.run(
        [ROOT / "scripts/demo.sh"], env=environment, capture_output=True, text=True, check=True
    )

    assert f"```text\n{done.stdout}```" in (ROOT / "README.md").read_text()
