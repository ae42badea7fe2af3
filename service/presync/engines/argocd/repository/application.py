"""An Application of the repository: its render, and how Argo CD syncs and deletes it."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from presync.config.clusters import LOCAL_NAME, LOCAL_SERVER
from presync.engines.apps import App
from presync.engines.argocd.application import Application
from presync.engines.argocd.applier import ArgocdApplier
from presync.engines.argocd.deletion import Deletion
from presync.engines.argocd.identity import identity_of
from presync.engines.argocd.orphans import with_orphans_spared
from presync.engines.argocd.projects import Cluster, Project
from presync.engines.argocd.repository.home import Home
from presync.engines.argocd.repository.sources import Source
from presync.engines.argocd.self_heal import SelfHeal
from presync.errors import RenderError
from presync.lazy import cached_property
from presync.manifests.source import Render, Target
from presync.model import applications
from presync.model.objects import Key, Obj, dig_map, group_kind_of, key_of
from presync.model.verdict import Verdict
from presync.plan.applier import Applier
from presync.render.revisions.programs import without_credentials
from presync.state.base import State

ENGINE = "argocd"

#: Values for a chart of Applications name their sources too.
_MAY_RENDER_APPS = re.compile(r"""kind["']?: *["']?Application|repoURL""")


@dataclass(eq=False)
class ApplicationApp(App):
    """Judged as its next automated sync would go."""

    home: Home

    @property
    def engine(self) -> str:
        return ENGINE

    @cached_property
    def application(self) -> Application:
        return Application(self.object, self.home.config.argocd.namespace)

    @cached_property
    def sources(self) -> list[Source]:
        dry = dig_map(self.object, "spec", "sourceHydrator", "drySource")
        found = [
            Source(each, self.application, self.home.revision)
            for each in ([dry] if dry else self.application.sources)
        ]
        for source in found:
            self.home.revision.note(source.url)
        return [source for source in found if not source.only_lends_files]

    @property
    def name(self) -> str:
        return self.application.instance

    @property
    def cluster(self) -> str:
        name = self.home.name_of_cluster(self.application.destination)
        return self.installation or name if name == LOCAL_NAME else name

    @property
    def is_local(self) -> bool:
        return self.home.name_of_cluster(self.application.destination) == LOCAL_NAME

    @property
    def namespace(self) -> str:
        return self.application.destination_namespace

    @cached_property
    def files(self) -> frozenset[str]:
        tree, found = self.home.revision.tree, set[str]()
        for source in self.sources:
            try:
                found |= source.files
            except RenderError:
                # Its render fails alike, and a change to any of these may mend it or may have broken it.
                found |= tree.files(source.path) if source.is_own else set()
        return frozenset(found)

    @property
    def identity(self) -> Sequence[Any]:
        return self.object.get("spec"), self.files, self.home.revision.tree.stamp(self.files)

    @property
    def manner(self) -> Sequence[Any]:
        return [dig_map(self.object, "spec").get(name) for name in ("destination", "syncPolicy", "project")]

    @cached_property
    def text(self) -> str:
        return "\n".join((json.dumps(self.object), *map(self.home.revision.tree.text, self.files)))

    @property
    def is_chart(self) -> bool:
        return any(not source.is_own for source in self.sources) or "Chart.yaml" in " ".join(self.files)

    @property
    def may_render_apps(self) -> bool:
        inline = (str(source.given.get("helm") or "") for source in self.sources)
        return any(map(_MAY_RENDER_APPS.search, (*inline, *map(self.home.revision.tree.text, self.files))))

    @property
    def branches(self) -> frozenset[str]:
        sources = (Source(each, self.application, self.home.revision) for each in self.application.sources)
        return frozenset(each.target_revision or "HEAD" for each in sources if each.is_own)

    def doubts(self, keys: Iterable[Key]) -> Iterable[str]:
        name = self.application.project
        if found := self.home.project(name):
            cluster = Cluster(str(self.application.destination.get("name") or ""), self._server)
            urls = (str(each.get("repoURL")) for each in self.application.sources if each.get("repoURL"))
            project = Project(name, dig_map(found, "spec"), cluster)
            return map(
                without_credentials, project.not_permitted(urls, () if self._knows_its_project else keys)
            )
        return [f"presync sees no AppProject {name}"] * (name != "default" and self.home.sees_projects)

    @property
    def directory(self) -> str:
        return next((source.path for source in self.sources if source.is_own), "")

    def render(self, target: Target) -> Render:
        renders = [source.render(target, self.home.build_options) for source in self.sources]
        if not renders:
            raise RenderError("no source of the Application has a path or a chart")
        manifests = list(renders[0].manifests)
        for render in renders[1:]:
            # Of the same object in two sources, Argo CD takes the later.
            later = {key_of(each.object) for each in render.manifests if key_of(each.object).name}
            manifests = [*(each for each in manifests if key_of(each.object) not in later), *render.manifests]
        kinds = {group_kind_of(each.object) for each in manifests}
        excluded = {kind for kind in kinds if self.home.installation.excludes(kind, self._server)}
        return replace(
            next((each for each in renders if each.inspection or each.applied), renders[0]),
            manifests=tuple(each for each in manifests if group_kind_of(each.object) not in excluded),
            unchecked=tuple(entry for render in renders for entry in render.unchecked),
        )

    def applier(self, live: Obj | None, home: State) -> Applier:
        status = {"resources": dig_map(live, "status").get("resources")}
        application = replace(self.application, object=(live or {}) | self.object | {"status": status})
        installation = self.home.installation
        identity = identity_of(application, installation, home, self._server, is_local=self.is_local)
        if not self._knows_its_project:
            identity = replace(identity, project=None)
        self_heal = SelfHeal(application, home, installation.tracking)
        return ArgocdApplier(
            application, application.sync_of(""), installation, self_heal, identity if home.complete else None
        )

    def deletion(self, live: Obj) -> Applier | None:
        cascades = applications.has_resources_finalizer(live)
        return Deletion(live, self.name, self.home.installation) if cascades else None

    def status(self, keys: Iterable[Key]) -> Obj:
        return {"resources": [key._asdict() for key in keys]}

    def completed(self, verdict: Verdict) -> Verdict:
        tracking = self.home.installation.tracking
        return replace(
            verdict,
            findings=tuple(with_orphans_spared(each, tracking, self.name) for each in verdict.findings),
        )

    @cached_property
    def _knows_its_project(self) -> bool:
        """Whether the live project will judge the sync. The repository's may be wider, and come first."""
        return self.home.has_live_project(self.application.project)

    @property
    def _server(self) -> str:
        return LOCAL_SERVER if self.is_local else str(self.application.destination.get("server") or "")
