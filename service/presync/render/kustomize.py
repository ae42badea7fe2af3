"""A kustomization, built by the real Kustomize."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from presync.manifests.documents import load_documents
from presync.manifests.source import Render, Target
from presync.render.files import SourceTree, os_errors
from presync.render.kustomize_errors import failure
from presync.render.layout import kustomization_file
from presync.render.references import References
from presync.render.sandbox import Sandbox, find_program, sandbox

__all__ = ["KustomizeSource", "kustomization_file"]


@dataclass(frozen=True, slots=True)
class KustomizeSource:
    directory: Path
    #: Nothing outside this directory is read.
    root: Path
    #: Let a kustomization load files from anywhere under `root`, as Flux does.
    unrestricted: bool = False
    #: Inflate `helmCharts`.
    enable_helm: bool = False
    #: Arguments for `kustomize edit`, run in order on a private copy of `root` before the build.
    edits: tuple[tuple[str, ...], ...] = ()

    def render(self, target: Target) -> Render:
        text, inflates = self._build(target)
        manifests = load_documents(text, "the output of kustomize", target.settings)
        # A line of the output means nothing to the author.
        return Render(tuple(replace(manifest, location="") for manifest in manifests), prerendered=inflates)

    def text(self, target: Target) -> bytes:
        """What Kustomize prints."""
        return self._build(target)[0]

    def _build(self, target: Target) -> tuple[bytes, bool]:
        with os_errors(), sandbox(target.settings) as box:
            tree = SourceTree(self.root, self.directory, target.settings)
            directory = tree.confine(self.directory)
            if self.edits:
                tree, directory = _private_copy(tree, directory, box)
            references = References(tree, enable_helm=self.enable_helm)

            def run(*arguments: str) -> bytes:
                outcome = box.run(target.settings.kustomize, arguments, cwd=directory)
                if outcome.status != 0:
                    raise failure(outcome.errors, directory, tree, references, edited=bool(self.edits))
                return outcome.output

            for edit in self.edits:
                run("edit", *edit)
            references.vet(directory)
            return run("build", *self._flags(target), "."), references.inflates_charts

    def _flags(self, target: Target) -> list[str]:
        flags = ["--load-restrictor=LoadRestrictionsNone"] if self.unrestricted else []
        if self.enable_helm:
            flags += ["--enable-helm", f"--helm-command={find_program(target.settings.helm)}"]
            flags += [f"--helm-kube-version={target.version}"]
            flags += [f"--helm-api-versions={name}" for name in target.api_versions]
        return flags


def _private_copy(tree: SourceTree, directory: Path, box: Sandbox) -> tuple[SourceTree, Path]:
    root = box.directory / "source"
    shutil.copytree(tree.root, root, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    directory = root / directory.relative_to(tree.root)
    copy = SourceTree(root, directory, tree.settings)
    # An edit writes through a link.
    copy.confine(kustomization_file(directory) or directory)
    return copy, directory
