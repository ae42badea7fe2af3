"""A kustomization, built by the real Kustomize."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from presync.errors import RenderError
from presync.render.base import Render, Target
from presync.render.documents import load_documents
from presync.render.files import Tree, os_errors
from presync.render.layout import kustomization_file
from presync.render.redact import redact
from presync.render.references import References
from presync.render.sandbox import find_program, sandbox

__all__ = ["KustomizeSource", "kustomization_file"]

_MALFORMED = re.compile(r"yaml: line (?P<line>\d+):.* in File: (?P<file>[^\s']+)")


@dataclass(frozen=True, slots=True)
class KustomizeSource:
    directory: Path
    #: Nothing outside this directory is read.
    root: Path
    #: Let a kustomization load files from anywhere under `root`, as Flux does.
    unrestricted: bool = False
    #: Inflate `helmCharts`.
    enable_helm: bool = False

    def render(self, target: Target) -> Render:
        text, inflates = self._build(target)
        manifests = load_documents(text, "the output of kustomize", target.settings)
        # A line of the output means nothing to the author.
        return Render(tuple(replace(manifest, location="") for manifest in manifests), prerendered=inflates)

    def text(self, target: Target) -> bytes:
        """What Kustomize prints."""
        return self._build(target)[0]

    def _build(self, target: Target) -> tuple[bytes, bool]:
        tree = Tree(self.root, self.directory, target.settings)
        references = References(tree, enable_helm=self.enable_helm)
        directory = tree.confine(self.directory)
        with os_errors():
            references.vet(directory)
            with sandbox(target.settings) as box:
                outcome = box.run(
                    target.settings.kustomize, ["build", *self._flags(target), "."], cwd=directory
                )
        if outcome.status != 0:
            raise _failure(outcome.errors, directory, tree, references)
        return outcome.output, references.inflates_charts

    def _flags(self, target: Target) -> list[str]:
        flags = ["--load-restrictor=LoadRestrictionsNone"] if self.unrestricted else []
        if self.enable_helm:
            flags += ["--enable-helm", f"--helm-command={find_program(target.settings.helm)}"]
            flags += [f"--helm-kube-version={target.version}"]
            flags += [f"--helm-api-versions={name}" for name in target.api_versions]
        return flags


def _failure(errors: str, directory: Path, tree: Tree, references: References) -> RenderError:
    message = errors.partition("Error: ")[2] or "it gave no reason"
    message = message.replace(f"{directory}/", "").replace(str(directory), ".")
    if tree.root.parent != tree.root:
        message = message.replace(str(tree.root), tree.name(tree.root))
    message = f"kustomize failed: {redact(message, references.secret_values())}"
    if malformed := _MALFORMED.search(message):
        return RenderError(message, file=references.locate(malformed["file"]), line=int(malformed["line"]))
    file = kustomization_file(directory)
    return RenderError(message, file=file and file.name)
