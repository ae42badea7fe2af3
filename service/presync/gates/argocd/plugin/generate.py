"""One run of the plugin: render, ask for an early verdict, add the hook."""

import json
import os
import re
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from presync import __version__
from presync.config.root import Config, load_config
from presync.engines.argocd.sources import parameters
from presync.engines.argocd.sources.build import Build
from presync.engines.argocd.sources.tools import HELM, render_with, tool_of
from presync.errors import ConfigError
from presync.gates.argocd import client
from presync.gates.argocd.hook.command import qualified
from presync.gates.argocd.hook.pod import beside_chart, hook_pod, is_own_hook
from presync.gates.argocd.hook.values import HookValues
from presync.gates.argocd.message import message
from presync.gates.argocd.plugin.environment import PluginBuild
from presync.gates.argocd.plugin.inspected import InspectedChart
from presync.manifests.source import Render
from presync.model.objects import Obj, namespace_of
from presync.model.verdict import Decision
from presync.render.layout import kustomization_file

_GATES = ("hook", "generate", "off")
# Argo CD gives the whole render 60 s by default.
_TIMEOUT_SECONDS = 20
# JSON allows these in a string as they are. YAML, as which Argo CD reads the output, does not.
_NOT_FOR_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class PluginOutput:
    status: int
    #: For standard output: everything or nothing, since Argo CD prunes whatever is left out.
    manifests: str
    #: For standard error, which Argo CD shows if the plugin fails.
    report: str


def generate(directory: Path) -> PluginOutput:
    gate = os.environ.get("PRESYNC_ARGOCD_GATE") or "hook"
    if gate not in _GATES:
        raise ConfigError(f"PRESYNC_ARGOCD_GATE must be one of {', '.join(_GATES)}, not {gate!r}")
    config = load_config(Path(path) if (path := os.environ.get("PRESYNC_CONFIG")) else None)
    build = PluginBuild.from_environment(directory, config.render)
    is_judged = not _is_exempt(build.app, config) and (gate != "off" or bool(os.environ.get("PRESYNC_URL")))
    render = _render(replace(build, target=replace(build.target, inspect=is_judged)))
    objects = [manifest.object for manifest in render.manifests]
    if not is_judged:
        return PluginOutput(0, _stream(objects), "")

    hook = _hook(build, objects, config)
    if render.prerendered:
        hook = beside_chart(hook)
    answer, report = _early_verdict(build, [*objects, hook], InspectedChart.of(render))
    if answer and answer.holds and gate == "generate":
        advice = (
            "Argo CD keeps this failure for up to an hour. After a fix in the cluster, run: "
            f"argocd app get {qualified(build.app)} --hard-refresh"
        )
        status = 2 if answer.verdict.decision is Decision.ERROR else 1
        return PluginOutput(status, "", message(answer.verdict, answer.link, advice))
    if gate != "off" and not (answer and answer.exempt):
        # Last, because of two objects with one name Argo CD keeps the later.
        objects = [*(obj for obj in objects if not is_own_hook(obj)), hook]
    return PluginOutput(0, _stream(objects), report)


def _render(build: Build) -> Render:
    given = parameters.given_parameters(os.environ.get("ARGOCD_APP_PARAMETERS", ""))
    has_chart, kustomization = (build.directory / "Chart.yaml").is_file(), kustomization_file(build.directory)
    tool = tool_of(given, has_chart=has_chart, has_kustomization=bool(kustomization))
    render = render_with(tool, build, given)
    return replace(render, prerendered=True) if tool == HELM else render


def _is_exempt(app: str, config: Config) -> bool:
    patterns = os.environ.get("PRESYNC_ARGOCD_EXEMPT", "").replace(",", " ").split()
    return config.argocd.exempts(app) or any(fnmatchcase(app, pattern) for pattern in patterns)


def _early_verdict(
    build: Build, objects: list[Obj], chart: InspectedChart | None
) -> tuple[client.GateAnswer | None, str]:
    body = {
        "app": build.app,
        "namespace": build.target.namespace,
        "revision": build.revision,
        "targetRevision": build.target_revision,
        "objects": objects,
        **({"chart": asdict(chart)} if chart else {}),
    }
    token = os.environ.get("PRESYNC_TOKEN", "").strip()
    retries = client.retry(unreachable=0, busy=3)
    try:
        answer = client.ask(
            "/v1/argocd/generate", body, token=token, timeout=_TIMEOUT_SECONDS, retries=retries
        )
    except client.NoVerdictError as error:
        return None, f"There is no early verdict: {error}\n"
    return answer, message(answer.verdict, answer.link) if answer else ""


def _hook(build: Build, objects: list[Obj], config: Config) -> Obj:
    get = os.environ.get
    pod = hook_pod(
        build.app,
        url=get("PRESYNC_ARGOCD_HOOK_URL") or client.service_url(),
        image=get("PRESYNC_ARGOCD_HOOK_IMAGE") or f"presync:{__version__}",
        ca=get("PRESYNC_CA", ""),
        # Argo CD refuses a Pod with no namespace in an app whose destination has none.
        namespace="" if build.target.namespace else next(filter(None, map(namespace_of, objects)), "default"),
    )
    return HookValues.parse(get("PRESYNC_ARGOCD_HOOK_VALUES", ""), config.render).laid_over(pod)


def _stream(objects: list[Obj]) -> str:
    """JSON documents in a YAML stream, so that every string is quoted and none changes its type."""
    text = "".join(f"---\n{json.dumps(obj, ensure_ascii=False)}\n" for obj in objects)
    return _NOT_FOR_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
