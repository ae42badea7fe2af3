"""Turns a rule's example into the sources and the saved state of a check."""

import re
from functools import partial
from importlib import resources

import yaml

from presync.apiserver.tables import builtin_catalog
from presync.config.root import Config
from presync.engines.argocd.application import Application, Sync
from presync.engines.argocd.applier import ArgocdApplier
from presync.engines.argocd.installation import Installation
from presync.engines.argocd.self_heal import SelfHeal
from presync.engines.argocd.tracking import Tracking
from presync.engines.offline import OfflineApply, assumed_destination
from presync.engines.options import ApplyOptions
from presync.manifests.source import Target
from presync.model.version import DEFAULT_VERSION
from presync.pipeline import Request, check
from presync.render.sources import PathSource, TextSource
from presync.rules import examples
from presync.state.coverage import Coverage
from tests.support.checks import as_text, saved
from tests.support.objects import manifest, with_meta

APP, NAMESPACE = "shop", "prod"
INSTALLED = resources.files(examples) / "installed"

_FILE = re.compile(r"^# file: (.+)\n", re.MULTILINE)
_CHART = {"chart/Chart.yaml": f"apiVersion: v2\nname: {APP}\nversion: 1.0.0\n"}
_CATALOG = builtin_catalog(DEFAULT_VERSION)


def patched(text, diff):
    """`text` with each hunk of `diff` applied, in the one place where it fits."""
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        assert {line[0] for line in lines} <= set(" +-"), hunk
        old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        if old:
            before, *after = f"\n{text}".split(f"\n{old}")
            assert len(after) == 1, f"these lines are in the live app {len(after)} times:\n{old}"
            text = f"{before}\n{new}{after[0]}"[1:]
        else:
            text += new
    return text


def source_of(text, directory):
    """The manifests in `text`, or its chart, which is written to `directory`."""
    _, *parts = _FILE.split(text)
    if not parts:
        return TextSource(text)
    files = _CHART | dict(zip(parts[::2], parts[1::2], strict=True))
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)
    values = tuple(directory / name for name in files if not name.startswith("chart/"))
    return PathSource(directory / "chart", APP, values)


def objects_of(text, directory):
    target = Target(NAMESPACE, DEFAULT_VERSION, _CATALOG.api_versions(), Config().render, inspect=False)
    return [each.object for each in source_of(text, directory).render(target).manifests]


def others_of(example):
    """The live objects that are not the app's."""
    texts = [example.cluster, *((INSTALLED / f"{name}.yaml").read_text() for name in example.installed)]
    return [obj for text in texts for obj in yaml.safe_load_all(text)]


def verdict_on(example, diff, directory):
    """The verdict of all rules, against a snapshot of a cluster with only the example's objects."""
    config, applier = Config(), partial(_applier, example)
    namespaces = [manifest("v1", "Namespace", name) for name in (NAMESPACE, "kube-system")]
    others = [*namespaces, manifest("v1", "ServiceAccount", "default"), *others_of(example)]
    snapshot = [
        Coverage(DEFAULT_VERSION, _CATALOG, (), frozenset()).to_object(),
        *(with_meta(obj, uid=f"uid-{number}") for number, obj in enumerate(others)),
    ]
    earlier = [TextSource(as_text(snapshot)), source_of(example.live, directory / "live")]
    state = assumed_destination(earlier, config, OfflineApply(NAMESPACE, applier)).read()
    source = source_of(patched(example.live, diff), directory / "sync")
    return check(Request(APP, NAMESPACE, source, applier()), state, config)


def _applier(example):
    if not example.argocd_tracking:
        return ApplyOptions(**example.options).applier(APP, NAMESPACE, Config().render)
    spec = {"destination": {"namespace": NAMESPACE}}
    obj = with_meta(manifest("argoproj.io/v1alpha1", "Application", APP, spec=spec), namespace="argocd")
    app, tracking = Application(obj, "argocd"), Tracking(example.argocd_tracking)
    applier = ArgocdApplier(app, Sync(), Installation(tracking), SelfHeal(app, saved([]), tracking))
    applier.begin(saved([]), None)
    return applier
