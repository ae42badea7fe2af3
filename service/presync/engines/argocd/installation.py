"""What holds for every app: Argo CD's version, and what `argocd-cm` sets."""

from dataclasses import dataclass, field
from typing import Any

from presync.config.root import Config
from presync.engines.argocd import globs
from presync.engines.argocd.tracking import Tracking
from presync.engines.argocd.versions import NEWEST, OLDEST, ArgocdVersion
from presync.errors import StateError
from presync.manifests.documents import load_values
from presync.model.findings import Unchecked
from presync.model.kinds import CONFIG_MAP
from presync.model.objects import GroupKind, Obj, dig, dig_map, dig_maps, strings
from presync.state.base import Query, State
from presync.state.reader import Purpose, Reader, Weight

_NAME = "argocd-cm"
_PURPOSE = Purpose(Weight.ESSENTIAL, f"the default tracking and ignore rules were assumed for {_NAME}")
_IGNORE_PREFIX = "resource.customizations.ignoreDifferences."
_ALWAYS_EXCLUDED: tuple[Obj, ...] = (
    {"apiGroups": ["events.k8s.io", "metrics.k8s.io"]},
    {"apiGroups": [""], "kinds": ["Event"]},
    {"apiGroups": ["coordination.k8s.io"], "kinds": ["Lease"]},
)


@dataclass(frozen=True, slots=True)
class Installation:
    tracking: Tracking = field(default_factory=Tracking)
    #: In the form of an Application's `ignoreDifferences`.
    ignore_rules: tuple[Obj, ...] = ()
    exclusions: tuple[Obj, ...] = _ALWAYS_EXCLUDED
    inclusions: tuple[Obj, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    #: Why `argocd-cm` could not be read, if that read went wrong.
    failures: tuple[StateError, ...] = ()
    #: Whether a sync runs as its project's service account, and whether one with no such account fails.
    impersonates: bool = False
    requires_account: bool = True
    version: ArgocdVersion = NEWEST
    #: The entries of `globalProjects`, each with a `projectName` and a `labelSelector`.
    global_projects: tuple[Obj, ...] = ()

    @classmethod
    def read(cls, state: State, config: Config, reported: ArgocdVersion | None = None) -> "Installation":
        """The version is the config's, else the one that Argo CD `reported`, else the newest."""
        namespace = config.argocd.namespace
        version = ArgocdVersion.parse(config.argocd.version) or reported or NEWEST
        default = Tracking(version.default_tracking)
        reader = Reader(state)
        found = reader.read(Query(CONFIG_MAP, namespace, _NAME), _PURPOSE)
        if found.gap:
            unchecked, failures = tuple(reader.unchecked()), tuple(reader.failures())
            return cls(default, unchecked=unchecked, failures=failures, version=version)
        data = dig_map(found.first, "data")

        def parsed(text: Any) -> Any:
            return dig(load_values(str(text or ""), _NAME, config.render), 0)

        # `resource.customizations` is the older form: one map for all kinds, with YAML text inside.
        ignored = {
            str(kind): dig(customization, "ignoreDifferences")
            for kind, customization in dig_map(parsed(data.get("resource.customizations"))).items()
        } | {
            key.removeprefix(_IGNORE_PREFIX).replace("_", "/"): text
            for key, text in data.items()
            if key.startswith(_IGNORE_PREFIX)
        }
        too_old = f"Argo CD {version} was judged as {OLDEST}, the oldest release that presync follows"
        return cls(
            tracking=Tracking(
                str(data.get("application.resourceTrackingMethod") or default.method),
                str(data.get("application.instanceLabelKey") or default.label),
                str(data.get("installationID") or ""),
            ),
            ignore_rules=tuple(
                dig_map(parsed(text)) | _scope(kind) for kind, text in ignored.items() if text
            ),
            exclusions=(*_ALWAYS_EXCLUDED, *dig_maps(parsed(data.get("resource.exclusions")))),
            inclusions=tuple(dig_maps(parsed(data.get("resource.inclusions")))),
            impersonates=data.get("application.sync.impersonation.enabled") == "true",
            requires_account=data.get("application.sync.impersonation.enforced") != "false",
            unchecked=(Unchecked(None, too_old),) if version < OLDEST else (),
            version=version,
            global_projects=tuple(dig_maps(parsed(data.get("globalProjects")))),
        )

    def excludes(self, kind: GroupKind, server: str) -> bool:
        """Whether Argo CD neither applies nor prunes this kind on that cluster."""
        if any(_covers_cluster(entry, server) and _covers_kind(entry, kind) for entry in self.exclusions):
            return True
        included = [entry for entry in self.inclusions if _covers_cluster(entry, server)]
        return bool(included) and not any(_covers_kind(entry, kind) for entry in included)


def _scope(name: str) -> Obj:
    group, _, kind = ("*/*" if name == "all" else name).rpartition("/")
    return {"group": group, "kind": kind}


def _covers_cluster(entry: Obj, server: str) -> bool:
    return any(globs.matches(pattern, server) for pattern in strings(entry.get("clusters")) or ("*",))


def _covers_kind(entry: Obj, kind: GroupKind) -> bool:
    groups, kinds = strings(entry.get("apiGroups")) or ("*",), strings(entry.get("kinds")) or ("*",)
    return ("*" in kinds or kind.kind in kinds) and any(globs.matches(group, kind.group) for group in groups)
