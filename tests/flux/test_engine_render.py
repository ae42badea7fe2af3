"""presync's render against what Flux's own controllers apply."""

import json
import re
import subprocess

import pytest

from presync.config.root import Config
from presync.manifests.source import Target
from tests.flux.engine import flux_program, until, verdict_on
from tests.flux.everything import NAMESPACES, REPOSITORY, assert_render_is_what_was_applied
from tests.flux.objects import Space, kustomization, make
from tests.flux.recording import Recording
from tests.flux.upstream import files_of
from tests.repository.checkouts import Checkout
from tests.repository.renders import live_state, renders_of

pytestmark = pytest.mark.engines


def output_of(name, *arguments):
    return subprocess.run([flux_program(name), *arguments], capture_output=True, text=True, check=True).stdout


def test_a_repository_with_every_feature_installs_through_the_gate_and_renders_as_applied(
    flux, tmp_path, monkeypatch
):
    monkeypatch.setenv("PRESYNC_CACHE", str(tmp_path / "cache"))
    space, recording = flux.space("everything"), Recording("everything")
    identity = output_of("age-keygen")
    encrypt = ("sops", "encrypt", f"--age={re.search(r'age1[a-z0-9]+', identity)[0]}")
    files = files_of(REPOSITORY)
    for name, options in (("secret.yaml", ["--encrypted-regex=^stringData$"]), ("generated.env", [])):
        files[f"encrypted/{name}"] = output_of(*encrypt, *options, REPOSITORY / "encrypted" / name)
    revision = flux.upstream.commit(space.name, files)
    flux.upstream.publish_chart(REPOSITORY / "chart")
    flux.upstream.push_chart("echo", "1.0.0", REPOSITORY / "chart")
    space.apply(
        make("Secret", "sops-keys", stringData={"identity.agekey": identity}),
        make("Secret", "by-hand", stringData={"token": "made-by-hand"}),
        kustomization("root", interval="1h", postBuild={"substitute": {"upstream": flux.upstream.host}}),
    )
    flux.gate_git(space)

    with flux.presync(space) as served:
        verdict = verdict_on(served, revision)
        assert verdict["decision"] == "allow", verdict
        reasons = "\n".join(entry["reason"] for entry in verdict["unchecked"])
        assert "not rendered" not in reasons
        assert "data[password]: encrypted with SOPS" in reasons
        until(lambda: len(space.list("HelmRelease")) == 4, "the releases")
        for kind in ("Kustomization", "HelmRelease"):
            for obj in space.list(kind):
                name = obj["metadata"]["name"]
                until(lambda kind=kind, name=name: space.is_ready(kind, name), f"{kind} {name}")

    recording.moment("applied", *(Space(flux.plane, name) for name in NAMESPACES))
    recording.save()
    consumers = assert_render_is_what_was_applied(flux.plane, tmp_path)
    assert_plan_renders_the_same(flux, space, consumers)
    flux.retire(space)


def assert_plan_renders_the_same(flux, space, consumers):
    """From the files alone, with no source-controller to ask."""
    checkout = Checkout(
        flux.upstream.directory / space.name, space.get("GitRepository", "shop", "spec", "url")
    )
    root = space.get("Kustomization", "root")
    origin = space.get("GitRepository", "shop") | {
        "spec": {"url": space.get("GitRepository", "shop", "spec", "url")}
    }
    state, commit = live_state(flux.plane), checkout.git("rev-parse", "HEAD")

    planned = renders_of(checkout.write({"entry.yaml": [root, origin]}), "entry.yaml", state)

    assert len(planned) == len(consumers)
    for each in consumers:
        namespace = getattr(each.result, "namespace", "")
        target = Target(
            namespace, state.version, state.catalog.api_versions(), Config().render, inspect=False
        )
        objects = [manifest.object for manifest in each.result.render(target).manifests]
        # The working tree has no commit for a chart's version to end in.
        applied = json.loads(json.dumps(objects).replace(commit[:12], "0" * 12))
        assert planned[f"{each.key.kind.lower()}/{each.key.namespace}/{each.key.name}"] == applied, each.key
