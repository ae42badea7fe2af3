"""A pod spec within one write, with what the live object has in its place."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from presync.apiserver.refusals import Refusals
from presync.apiserver.write import Write
from presync.model.objects import Obj, dig_map
from presync.model.paths import Path
from presync.model.version import KubeVersion


@dataclass(frozen=True, slots=True)
class PodWrite:
    """A Pod or a pod template, each with `metadata` and `spec`."""

    new: Obj
    #: Empty for a create.
    old: Obj
    #: Empty for a Pod.
    root: Path
    version: KubeVersion

    @classmethod
    def at(cls, write: Write, root: Path) -> "PodWrite":
        return cls(dig_map(write.new, *root), dig_map(write.old, *root), root, write.version)

    @property
    def minor(self) -> int:
        return self.version.minor

    @property
    def spec(self) -> Obj:
        return dig_map(self.new, "spec")

    @property
    def path(self) -> Path:
        return (*self.root, "spec")

    @property
    def annotations(self) -> Obj:
        return dig_map(self.new, "metadata", "annotations")

    def containers(self) -> Iterator[tuple[Obj, Path]]:
        return containers_of(self.spec, self.path)

    def unless_tolerated(self, rule: "Rule") -> Refusals:
        """A rule that the server waives for an object that breaks it already.

        See GetValidationOptionsFromPodSpecAndMeta in Kubernetes.
        """
        refusals = list(rule(self))
        if refusals and not (self.old and any(rule(replace(self, new=self.old)))):
            yield from refusals


#: What must hold of a Pod or a pod template as a whole.
Rule = Callable[[PodWrite], Refusals]


def containers_of(spec: Obj, path: Path) -> Iterator[tuple[Obj, Path]]:
    for group in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(group) or ()):
            yield container, (*path, group, index)


def is_sidecar(container: Obj) -> bool:
    """Whether an init container keeps running."""
    return container.get("restartPolicy") == "Always"
