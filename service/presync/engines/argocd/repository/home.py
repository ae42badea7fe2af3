"""What Argo CD's own namespace says about every app: its settings, and the clusters that it knows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from presync.config.clusters import LOCAL_NAME, LOCAL_SERVER
from presync.config.root import Config
from presync.engines.argocd.generators.parameters import Cluster
from presync.engines.argocd.installation import Installation
from presync.engines.argocd.projects import PROJECT
from presync.engines.entries import objects_matching
from presync.lazy import cached_property
from presync.model import secrets
from presync.model.catalog import Catalog
from presync.model.kinds import CONFIG_MAP, SECRET
from presync.model.objects import Key, Obj, annotations_of, dig_map, in_namespace, labels_of, name_of
from presync.model.selectors import string_labels
from presync.render.revisions.revision import Revision
from presync.state.base import Query, State
from presync.state.reader import Reader
from presync.state.saved import SavedState

_SETTINGS = "argocd-cm"
_SECRET_TYPE = "argocd.argoproj.io/secret-type"
_MARKS = re.compile(rf"""name["']?: *["']?{_SETTINGS}\b|{_SECRET_TYPE}["']?: *["']?cluster|AppProject""")
#: With settings that presync does not see, Kustomize may have either option.
_ANY_BUILD_OPTIONS = ("--enable-helm", "--load-restrictor LoadRestrictionsNone")


@dataclass(frozen=True)
class Home:
    """The live cluster answers where there is one that may be read, and otherwise the repository's files."""

    revision: Revision
    config: Config
    live: State | None

    @cached_property
    def installation(self) -> Installation:
        if self.live:
            return Installation.read(self.live, self.config)
        written = [
            obj for obj in self._written if name_of(obj) == _SETTINGS and obj["kind"] == CONFIG_MAP.kind
        ]
        placed = [in_namespace(obj, self.config.argocd.namespace) for obj in written if len(written) == 1]
        return Installation.read(SavedState(placed, Catalog(())), self.config)

    @cached_property
    def build_options(self) -> str:
        key = Key(*CONFIG_MAP, self.config.argocd.namespace, _SETTINGS)
        settings = Reader(self.live).get(key) if self.live else None
        given = str(dig_map(settings, "data").get("kustomize.buildOptions") or "")
        return " ".join(each for each in _ANY_BUILD_OPTIONS if not settings or each.split()[-1] in given)

    @property
    def knows_all_clusters(self) -> bool:
        return self._live_clusters is not None

    @cached_property
    def clusters(self) -> list[Cluster]:
        found = (*(self._live_clusters or ()), *(obj for obj in self._written if secrets.is_secret(obj)))
        return list({cluster.name: cluster for cluster in _clusters(found)}.values())

    def project(self, name: str) -> Obj | None:
        """The repository's, if it has just one of that name, since the change may widen it."""
        written = [obj for obj in self._projects if name_of(obj) == name]
        if len(written) == 1 or not self.live:
            return written[0] if len(written) == 1 else None
        return Reader(self.live).read(Query(PROJECT, self.config.argocd.namespace, name)).first

    def has_live_project(self, name: str) -> bool:
        """Whether the cluster has this project, and the repository does not write it otherwise."""
        if not (self.live and self.live.complete):
            return False
        live = Reader(self.live).read(Query(PROJECT, self.config.argocd.namespace, name)).first
        written = (obj.get("spec") for obj in self._projects if name_of(obj) == name)
        return live is not None and all(spec == live.get("spec") for spec in written)

    @property
    def sees_projects(self) -> bool:
        """Whether projects are plain manifests here, each written once, so that a missing one stands out."""
        return 0 < len(self._projects) == len(set(map(name_of, self._projects)))

    @cached_property
    def _projects(self) -> list[Obj]:
        return [obj for obj in self._written if obj["kind"] == PROJECT.kind]

    def name_of_cluster(self, destination: Obj) -> str:
        name, server = (str(destination.get(field) or "").rstrip("/") for field in ("name", "server"))
        known = [(each.name, each.server.rstrip("/")) for each in self.clusters]
        known += [(each.name, each.server.rstrip("/")) for each in self.config.clusters]
        server = server or next((url for each, url in known if each == name), "")
        if server.removesuffix(":443") == LOCAL_SERVER:
            return LOCAL_NAME
        return name or next((each for each, url in known if url == server), server)

    @cached_property
    def _live_clusters(self) -> list[Obj] | None:
        if not (self.live and self.live.complete):
            return None
        query = Query(SECRET, self.config.argocd.namespace, labels=f"{_SECRET_TYPE}=cluster")
        found, gap = Reader(self.live).read(query)
        return None if gap or any(map(secrets.is_masked, found)) else found

    @cached_property
    def _written(self) -> list[Obj]:
        return [obj for _, obj in objects_matching(self.revision.tree, "", _MARKS)]


def _clusters(found: tuple[Obj, ...]) -> Iterator[Cluster]:
    for secret in found:
        data = {key: secrets.decode(str(value)) for key, value in dig_map(secret, "data").items()}
        data |= string_labels(secret.get("stringData"))
        is_readable = data.get("name") and "sops" not in secret
        if is_readable and labels_of(secret).get(_SECRET_TYPE) == "cluster":
            # The last-applied annotation holds the credentials.
            annotations = annotations_of(secrets.masked(secret))
            name, server, project = (data.get(key, "") for key in ("name", "server", "project"))
            yield Cluster(name, server, project, labels_of(secret), annotations)
