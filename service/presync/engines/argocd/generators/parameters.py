"""The sets of parameters that an ApplicationSet's generators give."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from presync.config.clusters import LOCAL_NAME, LOCAL_SERVER
from presync.engines.argocd.generators import git
from presync.engines.argocd.generators.templates import Templates, normalized
from presync.errors import LimitError, PresyncError, RenderError
from presync.manifests.documents import load_values
from presync.model.objects import Obj, dig, dig_map, dig_maps, merged, strings
from presync.model.selectors import Selector
from presync.render.revisions.revision import Revision

#: A matrix multiplies.
_MOST_SETS = 10_000
_OUT_OF_REACH = {
    "scmProvider": "a forge",
    "pullRequest": "a forge",
    "plugin": "a plugin",
    "clusterDecisionResource": "another controller",
}


class UnfollowedError(PresyncError):
    """A generator needs something that presync cannot ask. The message is a clause."""


class Cluster(NamedTuple):
    """A cluster Secret of Argo CD, without its credentials."""

    name: str
    server: str
    project: str
    labels: Obj
    annotations: Obj


@dataclass
class Generators:
    """Evaluates the generators of one ApplicationSet at one revision."""

    revision: Revision
    templates: Templates
    clusters: Sequence[Cluster]
    #: Whether `clusters` are all that Argo CD has.
    knows_all_clusters: bool
    #: The files of this repository that were read.
    files: set[str] = field(default_factory=set)
    #: What may give more Applications than presync sees, a clause each.
    gaps: list[str] = field(default_factory=list)

    def parameters(self, generator: Obj, outer: Obj | None = None) -> list[Obj]:
        """As `Transform`. `outer` are the parameters of a matrix's first generator, for its second."""
        kind = next((name for name in generator if name != "selector"), "")
        spec, outer = dig_map(generator, kind), outer or {}
        if kind in _OUT_OF_REACH:
            raise UnfollowedError(f"its {kind} generator needs {_OUT_OF_REACH[kind]}")
        values = dig_map(spec, "values")
        if outer:
            fixed = {name: value for name, value in spec.items() if name not in ("values", "template")}
            spec = self.templates.filled([(fixed, outer)])[0]
        found = self._of_kind(kind, spec)
        if values and kind in ("git", "clusters"):
            filled = self.templates.filled([(values, each | outer) for each in found])
            found = [each | self._styled({"values": own}) for each, own in zip(found, filled, strict=True)]
        if kind == "clusters" and spec.get("flatList"):
            found = [{"clusters": found}]
        selector = Selector.parse(generator.get("selector"))
        return [each for each in found if not selector or selector.matches(git.flattened(each))]

    def _of_kind(self, kind: str, spec: Obj) -> list[Obj]:
        match kind:
            case "list":
                listed = load_values(
                    str(spec.get("elementsYaml") or ""), "elementsYaml", self.revision.settings
                )
                return [*map(self._styled, dig_maps(spec, "elements")), *dig_maps(listed, 0)]
            case "git":
                return self._git(spec)
            case "clusters":
                return list(self._clusters(spec))
            case "matrix":
                return self._matrix(dig_maps(spec, "generators"))
            case "merge":
                return self._merge(dig_maps(spec, "generators"), strings(spec.get("mergeKeys")))
        raise RenderError(f"Argo CD has no generator {kind!r}")

    def _styled(self, parameters: Obj) -> Obj:
        return parameters if self.templates.is_go else git.flattened(parameters)

    def _git(self, spec: Obj) -> list[Obj]:
        tree = self.revision.git(str(spec.get("repoURL")), str(spec.get("revision") or ""))
        if spec.get("directories"):
            return git.directories(tree, spec, is_go=self.templates.is_go)
        if tree is self.revision.tree:
            self.files.update(git.file_names(tree, spec))
        return list(git.files(tree, spec, is_go=self.templates.is_go))

    def _clusters(self, spec: Obj) -> Iterator[Obj]:
        if not self.knows_all_clusters:
            self.gaps.append("its cluster generator may select clusters whose Secrets presync does not see")
        selects = any(dig_map(spec, "selector").values())
        selector = Selector.parse(spec.get("selector")) if selects else None
        selected = [each for each in self.clusters if not selector or selector.matches(each.labels)]
        for each in selected:
            metadata = {"labels": each.labels, "annotations": each.annotations}
            names = {"name": each.name, "nameNormalized": normalized(each.name), "server": each.server}
            own = {"project": each.project, "metadata": {key: item for key, item in metadata.items() if item}}
            yield self._styled(names | own)
        if not selects and all(each.server != LOCAL_SERVER for each in selected):
            yield {"name": LOCAL_NAME, "nameNormalized": LOCAL_NAME, "server": LOCAL_SERVER, "project": ""}

    def _matrix(self, generators: list[Obj]) -> list[Obj]:
        if len(generators) != 2:
            raise RenderError("a matrix generator takes exactly two generators")
        found = []
        for first in self.parameters(generators[0]):
            for second in self.parameters(generators[1], first):
                clashes = [key for key in first if second.get(key, first[key]) != first[key]]
                if clashes and not self.templates.is_go:
                    raise RenderError(f"both generators of a matrix give {clashes[0]}, with different values")
                found.append(merged(second, first))
            if len(found) > _MOST_SETS:
                raise LimitError(f"a matrix generator gives more than {_MOST_SETS:,} Applications")
        return found

    def _merge(self, generators: list[Obj], keys: Sequence[str]) -> list[Obj]:
        if len(generators) < 2 or not keys:
            raise RenderError("a merge generator takes mergeKeys, and two generators or more")
        base, *others = (_by_keys(self.parameters(generator), keys) for generator in generators)
        for other in others:
            base = {key: merged(each, other.get(key, {})) for key, each in base.items()}
        return list(base.values())


def _by_keys(sets: list[Obj], keys: Sequence[str]) -> dict[str, Obj]:
    found = {json.dumps([dig(each, key) for key in keys], sort_keys=True): each for each in sets}
    if len(found) < len(sets):
        raise RenderError(f"two sets of a merge generator's parameters agree in {', '.join(keys)}")
    return found
