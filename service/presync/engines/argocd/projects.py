"""What an Application's AppProject does not permit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from presync.engines.argocd import globs
from presync.model.objects import GroupKind, Key, Obj, dig, dig_map, dig_maps, labels_of, name_of, strings
from presync.model.selectors import Selector, string_labels
from presync.state.base import Query
from presync.state.reader import Purpose, Reader

PROJECT = GroupKind("argoproj.io", "AppProject")

_PURPOSE = Purpose(cost="it cannot tell what the app's project permits, nor as whom Argo CD syncs")
_INHERITED = (
    "clusterResourceBlacklist",
    "clusterResourceWhitelist",
    "destinationServiceAccounts",
    "destinations",
    "namespaceResourceBlacklist",
    "namespaceResourceWhitelist",
    "sourceRepos",
)


class Cluster(NamedTuple):
    """A destination. Argo CD knows both its name and its server, and presync may lack either."""

    name: str = ""
    server: str = ""


@dataclass(frozen=True, slots=True)
class Project:
    """An AppProject, as it bears on the apps that deploy to one cluster."""

    name: str
    spec: Obj
    cluster: Cluster

    @classmethod
    def read(
        cls, reader: Reader, namespace: str, name: str, cluster: Cluster, global_projects: Iterable[Obj] = ()
    ) -> "Project | None":
        """As `GetAppVirtualProject`: with the lists of each global project that selects it."""
        own = reader.read(Query(PROJECT, namespace, name), _PURPOSE).first
        if own is None:
            return None
        spec = dict(dig_map(own, "spec"))
        for entry in global_projects:
            selector, other = Selector.parse(dig_map(entry, "labelSelector")), str(entry.get("projectName"))
            if other != name and selector and selector.matches(string_labels(labels_of(own))):
                found, gap = reader.read(Query(PROJECT, namespace, other), _PURPOSE)
                if gap:
                    return None
                for field in _INHERITED:
                    if more := dig(found, 0, "spec", field):
                        spec[field] = [*(spec.get(field) or ()), *more]
        return cls(name_of(own), spec, cluster)

    def objection_to(self, key: Key) -> str:
        """As `IsResourcePermitted`: the kind or the namespace that it does not permit, if any."""
        if not self._permits_kind(key):
            return f"the kind {key.group_kind}"
        return f"the namespace {key.namespace}" if key.namespace and not self._permits(key.namespace) else ""

    def not_permitted(self, urls: Iterable[str], keys: Iterable[Key]) -> Iterator[str]:
        """A sentence for each repository, namespace and kind. A negated repository is taken to match."""
        patterns = [_plain(each) for each in strings(self.spec.get("sourceRepos"))]
        found = [
            f"the repository {url}"
            for url in urls
            if not any(each.startswith("!") or globs.matches(each, _plain(url)) for each in patterns)
        ]
        found += filter(None, map(self.objection_to, keys))
        return (f"the project {self.name} does not permit {each}" for each in dict.fromkeys(found))

    def _permits_kind(self, key: Key) -> bool:
        """As `IsGroupKindNamePermitted`."""

        def lists(field: str) -> bool:
            return any(
                globs.matches(str(each.get("group") or ""), key.group)
                and globs.matches(str(each.get("kind") or ""), key.kind)
                and globs.matches(str(each.get("name") or "*"), key.name)
                for each in dig_maps(self.spec, field)
            )

        if not key.namespace:
            return lists("clusterResourceWhitelist") and not lists("clusterResourceBlacklist")
        is_open = self.spec.get("namespaceResourceWhitelist") is None
        return (is_open or lists("namespaceResourceWhitelist")) and not lists("namespaceResourceBlacklist")

    def _permits(self, namespace: str) -> bool:
        """As `isDestinationMatched`. What is not known of the cluster counts in the app's favour."""
        is_matched = is_listed = False
        for entry in dig_maps(self.spec, "destinations"):
            name, server, names = (str(entry.get(field) or "") for field in (*Cluster._fields, "namespace"))
            by_name, by_server = _fits(name, self.cluster.name), _fits(server, self.cluster.server)
            in_namespace = _fits(names, namespace)
            if by_name is not False or by_server is not False:
                is_listed = True
                if in_namespace:
                    is_matched = True
                    continue
            if (by_name is False and name.startswith("!")) or (
                by_server is False and server.startswith("!") and in_namespace
            ):
                return False
            if not in_namespace and names.startswith("!") and by_server:
                return False
        # A cluster's Secret can give it to the project, and presync does not read those.
        return is_matched or not is_listed


def _fits(pattern: str, text: str) -> bool | None:
    """As `globMatch`. None where it depends on a text that is not known."""
    if not text and pattern not in ("", "*"):
        return None
    return bool(pattern) and globs.matches(pattern.removeprefix("!"), text) != pattern.startswith("!")


def _plain(url: str) -> str:
    return url.lower().removeprefix("oci://").rstrip("/").removesuffix(".git")
