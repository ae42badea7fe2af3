"""Keeps every module and name of a released version importable, with a DeprecationWarning."""

import importlib
import sys
import warnings
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

#: Where each released `module` or `module:name` is now, both under `presync`.
#: A name with no row of its own has moved with its module.
MOVED = {
    "argocd": "engines.argocd",
    "argocd.annotations": "_retired",
    "argocd.annotations:HOOK": "model.hooks:ARGOCD_HOOK",
    "argocd.annotations:HOOK_DELETE_POLICY": "model.hooks:ARGOCD_DELETE_POLICY",
    "argocd.annotations:SYNC_OPTIONS": "model.markers:ARGOCD_SYNC_OPTIONS",
    "argocd.annotations:sync_options": "model.markers:sync_options",
    "argocd.api": "gates.argocd.api",
    "argocd.application": "engines.argocd.application",
    "argocd.applier": "engines.argocd.applier",
    "argocd.client": "gates.argocd.client",
    "argocd.client:Answer": "gates.argocd.client:GateAnswer",
    "argocd.door": "web.argocd",
    "argocd.gate": "gates.argocd.gate",
    "argocd.gate:Gate": "gates.argocd.gate:SyncGate",
    "argocd.globs": "engines.argocd.globs",
    "argocd.hook": "gates.argocd.hook.command",
    "argocd.identity": "gates.argocd.hook.identity",
    "argocd.ignored": "engines.argocd.ignore_differences",
    "argocd.ignored:IgnoreRules": "engines.argocd.ignore_differences:IgnoreDifferences",
    "argocd.installation": "engines.argocd.installation",
    "argocd.jq": "engines.argocd.jq",
    "argocd.jq:Place": "engines.argocd.jq:Selected",
    "argocd.jq:UnsupportedError": "engines.argocd.jq:UnsupportedJqError",
    "argocd.message": "gates.argocd.message",
    "argocd.orphans": "engines.argocd.orphans",
    "argocd.pause": "engines.argocd.self_heal",
    "argocd.plugin": "gates.argocd.plugin",
    "argocd.plugin.build": "engines.argocd.sources.build",
    "argocd.plugin.build:Build": "gates.argocd.plugin.environment:PluginBuild",
    "argocd.plugin.build:expand": "_retired:expand",
    "argocd.plugin.directory": "engines.argocd.sources.directory",
    "argocd.plugin.generate": "gates.argocd.plugin.generate",
    "argocd.plugin.generate:Outcome": "gates.argocd.plugin.generate:PluginOutput",
    "argocd.plugin.helm": "engines.argocd.sources.helm",
    "argocd.plugin.kustomize": "engines.argocd.sources.kustomize",
    "argocd.plugin.parameters": "engines.argocd.sources.parameters",
    "argocd.pod": "gates.argocd.hook.pod",
    "argocd.rendered": "gates.argocd.sources",
    "argocd.tracking": "engines.argocd.tracking",
    "argocd.watcher": "gates.argocd.poller",
    "argocd.watcher:Watcher": "gates.argocd.poller:ApplicationPoller",
    "cli.options:assumed_destination": "engines.offline:assumed_destination",
    "cli.options:chart_name": "render.sources:chart_name",
    "config.policy:Scope": "config.policy:RuleScope",
    "flux": "engines.flux",
    "flux.announce": "gates.flux.events",
    "flux.announce:describe": "gates.events:describe",
    "flux.announce:record_event": "gates.events:record_event",
    "flux.api": "engines.flux.api",
    "flux.api:is_excluded": "model.markers:is_excluded",
    "flux.api:marked": "model.markers:marked",
    "flux.appliers": "engines.flux.kustomization.applier",
    "flux.appliers:ReleaseApplier": "engines.flux.helmrelease.applier:ReleaseApplier",
    "flux.appliers:Removal": "engines.flux.deletion:DeletionApplier",
    "flux.artifacts": "gates.flux.artifacts",
    "flux.cache": "engines.flux.cache",
    "flux.charts": "engines.flux.helmrelease.charts",
    "flux.charts:Chart": "engines.flux.helmrelease.charts:ChartArtifact",
    "flux.controllers": "engines.flux.controllers",
    "flux.destinations": "engines.flux.destinations",
    "flux.door": "web.flux",
    "flux.envsubst": "engines.flux.kustomization.envsubst",
    "flux.fitness": "gates.flux.preconditions",
    "flux.foresight": "_retired",
    "flux.foresight:Foresight": "_retired:RevisionOverlay",
    "flux.gate": "gates.flux.reconciler",
    "flux.gate:Gate": "gates.flux.reconciler:Reconciler",
    "flux.gate:Look": "gates.flux.reconciler:ReconcileResult",
    "flux.generator": "engines.flux.kustomization.generator",
    "flux.globs": "engines.flux.kustomization.globs",
    "flux.inputs": "engines.flux.inputs",
    "flux.inputs:Workshop": "gates.flux.context:LiveRenderContext",
    "flux.judge": "gates.flux.judge",
    "flux.kustomization": "engines.flux.kustomization.build",
    "flux.kustomization:Build": "engines.flux.kustomization.build:KustomizationBuild",
    "flux.parts": "engines.flux.verdicts",
    "flux.parts:Part": "engines.flux.verdicts:ConsumerVerdict",
    "flux.pause": "engines.flux.suspend",
    "flux.pins": "gates.flux.pins",
    "flux.publisher": "gates.flux.publisher",
    "flux.publisher:Outcome": "gates.flux.publisher:EventReason",
    "flux.release": "engines.flux.helmrelease.release",
    "flux.review": "engines.flux.review",
    "flux.review:Review": "engines.flux.review:RevisionReview",
    "flux.scratch": "gates.flux.scratch",
    "flux.tree": "engines.flux.consumers",
    "flux.tree:Tree": "engines.flux.consumers:ConsumerTree",
    "flux.typed": "engines.flux.kustomization.normalize",
    "flux.unknown": "engines.flux.unknown",
    "flux.values": "engines.flux.helmrelease.values",
    "flux.variables": "engines.flux.kustomization.variables",
    "flux.watcher": "gates.flux.poller",
    "flux.watcher:Watcher": "gates.flux.poller:SourcePoller",
    "model.treatment": "model.apply",
    "model.treatment:Treatment": "model.apply:ApplyRequest",
    "predict": "plan",
    "predict.admission": "plan.admission",
    "predict.applier": "plan.applier",
    "predict.assume": "engines.offline",
    "predict.assume:Assumption": "engines.offline:OfflineApply",
    "predict.builtin": "apiserver.builtin",
    "predict.builtin.addresses": "apiserver.builtin.core.addresses",
    "predict.builtin.checks": "apiserver.builtin.checks",
    "predict.builtin.claims": "apiserver.builtin.core.claims",
    "predict.builtin.cluster": "apiserver.builtin.groups",
    "predict.builtin.config": "apiserver.builtin.core.config",
    "predict.builtin.constraints": "apiserver.builtin.constraints",
    "predict.builtin.decoding": "apiserver.builtin.decoding",
    "predict.builtin.decoding:Part": "apiserver.builtin.decoding:ChangedStruct",
    "predict.builtin.defaults": "apiserver.builtin.defaults",
    "predict.builtin.gates": "apiserver.builtin.feature_gates",
    "predict.builtin.handler": "apiserver.builtin.handler",
    "predict.builtin.jobs": "apiserver.builtin.batch",
    "predict.builtin.metadata": "apiserver.builtin.metadata",
    "predict.builtin.pod_spec": "apiserver.builtin.core.pod_spec",
    "predict.builtin.pods": "apiserver.builtin.core.pods",
    "predict.builtin.services": "apiserver.builtin.core.services",
    "predict.builtin.storage": "apiserver.builtin.storage",
    "predict.builtin.workloads": "apiserver.builtin.apps",
    "predict.confirm": "apiserver.dry_run",
    "predict.custom": "apiserver.custom",
    "predict.custom.cel": "apiserver.cel.evaluation",
    "predict.custom.cel:UnsupportedError": "apiserver.cel.evaluation:UnsupportedCelError",
    "predict.custom.cel_dialect": "apiserver.cel.dialect",
    "predict.custom.cel_library": "apiserver.cel.library",
    "predict.custom.handler": "apiserver.custom.handler",
    "predict.custom.nodes": "apiserver.custom.nodes",
    "predict.custom.rules": "apiserver.custom.rules",
    "predict.custom.shaping": "apiserver.custom.shaping",
    "predict.custom.validation": "apiserver.custom.validation",
    "predict.handler": "apiserver.handler",
    "predict.handler:Review": "apiserver.handler:Validation",
    "predict.handlers": "apiserver.handlers",
    "predict.helm": "engines.helm",
    "predict.helm_refusals": "engines.helm_refusals",
    "predict.hooks": "model.hooks",
    "predict.hooks:any_hook": "model.hooks:argocd_hook",
    "predict.kubectl": "engines.kubectl",
    "predict.merge": "apiserver.merge",
    "predict.merge.fields": "apiserver.merge.fields",
    "predict.merge.jsonmerge": "apiserver.merge.jsonmerge",
    "predict.merge.last_applied": "apiserver.merge.last_applied",
    "predict.merge.methods": "apiserver.merge.methods",
    "predict.merge.serverside": "apiserver.merge.serverside",
    "predict.merge.strategic": "apiserver.merge.strategic",
    "predict.modes": "engines.options",
    "predict.modes:applier_for": "_retired:applier_for",
    "predict.placement": "plan.placement",
    "predict.plan": "plan.plan",
    "predict.planner": "plan.planner",
    "predict.prerequisites": "apiserver.prerequisites",
    "predict.reads": "plan.reads",
    "predict.refusals": "apiserver.refusals",
    "predict.schema": "apiserver.schema",
    "predict.server": "apiserver.server",
    "predict.steps": "plan.steps",
    "predict.steps:Pair": "plan.steps:Counterparts",
    "predict.tables": "apiserver.tables",
    "predict.unknowns": "plan.unknowns",
    "predict.write": "apiserver.write",
    "predict.write:Step": "apiserver.write:Validator",
    "predict.write:Surroundings": "apiserver.write:RelatedObjects",
    "remedy.surroundings": "remedy.namespace",
    "remedy.surroundings:Surroundings": "remedy.namespace:NamespaceWorkloads",
    "render.base": "manifests.source",
    "render.base:Gap": "manifests.source:InspectionGap",
    "render.chart.ignore:IgnoreRules": "render.chart.ignore:HelmIgnore",
    "render.chart.model:Scope": "render.chart.model:ChartScope",
    "render.documents": "manifests.documents",
    "render.files:Tree": "render.files:SourceTree",
    "render.redact": "model.masking.messages",
    "render.sandbox:Outcome": "render.sandbox:CompletedRun",
    "render.templates.scan:Variables": "render.templates.scan:TemplateVariables",
    "render.templates.scan:Write": "render.templates.scan:ValuesWrite",
    "render.templates.survey": "render.templates.features",
    "render.templates.survey:Survey": "render.templates.features:TemplateFeatures",
    "render.templates.survey:survey": "render.templates.features:features_of",
    "render.templates.syntax:Access": "render.templates.syntax:FieldAccess",
    "render.templates.syntax:Action": "render.templates.syntax:TemplateAction",
    "render.yaml": "manifests.yaml",
    "render.yaml.blocks": "manifests.yaml.blocks",
    "render.yaml.budget": "manifests.yaml.budget",
    "render.yaml.events": "manifests.yaml.events",
    "render.yaml.scalars": "manifests.yaml.scalars",
    "render.yaml.stream": "manifests.yaml.stream",
    "render.yaml.stream:Reader": "manifests.yaml.stream:YamlReader",
    "report.text:Line": "report.text:StyledLine",
    "rules.moments": "plan.view",
    "rules.moments:Moment": "plan.view:ClusterView",
    "rules.registry.hazards:Pair": "rules.registry.hazards:SharedStore",
    "rules.registry.survey": "rules.registry.discovery",
    "rules.registry.survey:Survey": "rules.registry.discovery:SharedStores",
    "rules.registry.survey:survey": "rules.registry.discovery:shared_stores",
    "rules.reloads.decision:Workload": "rules.reloads.decision:ReloadTarget",
    "rules.reloads.names:Purpose": "rules.reloads.names:AnnotationType",
    "rules.reloads.survey": "rules.reloads.annotations",
    "rules.reloads.survey:Sighting": "rules.reloads.annotations:Annotation",
    "rules.reloads.survey:sightings": "rules.reloads.annotations:reloader_annotations",
    "rules.selectors.apps:App": "rules.selectors.apps:OwningApp",
    "rules.selectors.neighbourhood": "rules.selectors.namespace_change",
    "rules.selectors.neighbourhood:Neighbourhood": "rules.selectors.namespace_change:NamespaceChange",
    "rules.selectors.neighbourhood:neighbourhoods": "rules.selectors.namespace_change:namespace_changes",
    "rules.selectors.scene": "rules.selectors.workload_index",
    "rules.selectors.scene:Scene": "rules.selectors.workload_index:WorkloadIndex",
    "store.records:App": "store.records:AppStatus",
    "web.checks:Line": "web.checks:OneLine",
    "web.environment": "runtime.environment",
    "web.logs": "runtime.logs",
    "web.metrics": "runtime.metrics",
    "web.pages:Line": "web.pages:DiffLine",
    "web.service:log": "runtime.service:log",
}

_MODULES = frozenset(row.partition(":")[0] for row in MOVED)
_PACKAGES = frozenset(module.rpartition(".")[0] for module in _MODULES) | {"predict.tables"}


class _Finder(MetaPathFinder):
    """Finds the modules that have a row in `MOVED`."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, module = fullname.partition(".")
        if package != __package__ or module not in _MODULES:
            return None
        if module in MOVED:
            return ModuleSpec(fullname, _Loader(module), is_package=module in _PACKAGES)
        spec = PathFinder.find_spec(fullname, path)
        if spec:
            spec.loader = _Loader(module, spec.loader)
        return spec


class _Loader(Loader):
    """Loads a module that forwards its released names. `source` loads its code, if it is still there."""

    def __init__(self, module: str, source: Loader | None = None) -> None:
        self._module = module
        self._source = source

    def __getattr__(self, name: str) -> Any:
        """Tracebacks and `inspect` ask a module's loader for its source."""
        return getattr(self._source, name)

    def exec_module(self, module: ModuleType) -> None:
        if self._source:
            self._source.exec_module(module)
        else:
            _warn(self._module, MOVED[self._module])
        vars(module)["__getattr__"] = self._released_name

    def _released_name(self, name: str) -> Any:
        released = f"{self._module}:{name}"
        if released in MOVED:
            _warn(released, MOVED[released])
            return _resolve(MOVED[released])
        if f"{self._module}.{name}" in MOVED:
            return _resolve(f"{self._module}.{name}")
        if self._source is None and name == "__all__":
            renamed = (row.partition(":")[2] for row in MOVED if row.startswith(f"{self._module}:"))
            return [each for each in (*vars(_resolve(MOVED[self._module])), *renamed) if each[0] != "_"]
        if self._source is None and not name.startswith("__"):
            return _resolve(f"{MOVED[self._module]}:{name}")
        raise AttributeError(f"module 'presync.{self._module}' has no attribute {name!r}")


def _resolve(place: str) -> Any:
    module, _, name = place.partition(":")
    found = importlib.import_module(f"presync.{module}")
    return getattr(found, name) if name else found


def _warn(released: str, current: str) -> None:
    message = f"presync.{released} is now presync.{current}".replace(":", ".")
    warnings.warn(message, DeprecationWarning, stacklevel=3)


def install() -> None:
    """Called once, when `presync` is imported."""
    sys.meta_path.insert(0, _Finder())
