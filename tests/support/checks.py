"""Short ways to get a verdict."""

import json

from click.testing import CliRunner
from presync.pipeline import Request, check
from presync.predict.kubectl import KubectlApplier
from presync.render.sources import TextSource
from presync.state.saved import SavedState

from presync.cli import cli
from presync.config.root import Config
from presync.model.objects import Obj


def as_text(objects: list[Obj] | str):
    return objects if isinstance(objects, str) else "\n---\n".join(json.dumps(obj) for obj in objects)


def offline(desired, live=(), *, applier=None, config=None, rules=(), namespace="prod", app="shop"):
    """The verdict on `desired`, with `live` as if just applied. Both are lists of dicts."""
    config = config or Config()
    request = Request(
        app=app,
        namespace=namespace,
        source=TextSource(as_text(desired)),
        applier=applier or KubectlApplier(),
        rules=tuple(rules),
    )
    return check(request, SavedState.of(live, namespace=namespace), config)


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
