"""Short ways to get a verdict."""

import json
from dataclasses import dataclass

from click.testing import CliRunner

from presync.cli import cli
from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.engines.offline import OfflineApply, saved_state
from presync.manifests.source import Manifest, Render
from presync.model.objects import Obj
from presync.pipeline import Request, check
from presync.render.sources import TextSource


def as_text(objects: list[Obj] | str):
    return objects if isinstance(objects, str) else "\n---\n".join(json.dumps(obj) for obj in objects)


def saved(objects, namespace="prod"):
    """The state that `--against` makes of these dicts."""
    return saved_state([Manifest(obj) for obj in objects], OfflineApply(namespace))


def offline(
    desired, live=(), *, applier=None, config=None, rules=(), namespace="prod", app="shop", **request
):
    """The verdict on `desired`, with `live` as if just applied. Both are lists of dicts."""
    source = TextSource(as_text(desired))
    asked = Request(app, namespace, source, applier or KubectlApplier(), rules=tuple(rules), **request)
    return check(asked, saved(live, namespace), config or Config())


@dataclass
class Given:
    manifests: tuple

    def render(self, target):
        return Render(self.manifests)


def check_manifests(manifests, live, observer=None):
    return check(
        Request("shop", "prod", Given(tuple(manifests)), KubectlApplier()), saved(live), Config(), observer
    )


def run_cli(*arguments, stdin=None):
    return CliRunner().invoke(
        cli, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False
    )


def online(plane, desired, namespace, *arguments):
    """The JSON verdict of `presync check` under the read-only account. `desired` is a path, text or dicts."""
    inline = isinstance(desired, str | list)
    result = run_cli(
        "check",
        "-" if inline else desired,
        f"--kubeconfig={plane.reader_kubeconfig}",
        f"--namespace={namespace}",
        "--output=json",
        *arguments,
        stdin=as_text(desired) if inline else None,
    )
    return json.loads(result.stdout)


def found(verdict, severity=None):
    """A JSON verdict's findings as (rule, object name), optionally of one severity."""
    assert verdict["decision"] != "error", verdict["error"]
    return [
        (finding["rule"], finding["object"].get("name"))
        for finding in verdict["findings"]
        if severity in (None, finding["severity"])
    ]


def reasons(verdict):
    """All that a JSON verdict lists as unchecked, as one text."""
    return "\n".join(entry["reason"] for entry in verdict["unchecked"])
