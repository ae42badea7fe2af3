"""Each rule's bad and good example, kept beside this module as `RULE-ID.yaml`. Only the manual reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

import yaml


@dataclass(frozen=True, slots=True, kw_only=True)
class Example:
    """One app, and two syncs of it: one that the rule reports, and one that passes.

    `bad` and `good` are diffs against `live`, with no line numbers. A line of `@@` starts another hunk, and a
    hunk with nothing but added lines goes at the end. The app is `shop`, in the namespace `prod`.
    """

    #: The app as it was last synced: manifests, or else a chart whose files each follow `# file: PATH`.
    #: A file outside `chart/` holds values that are given to it.
    live: str
    bad: str
    good: str
    #: The finding on the bad sync.
    severity: str
    headline: str
    #: What the manifests do not show, in a sentence or two.
    about: str = ""
    #: Live objects that are not the app's.
    cluster: str = ""
    #: Add-ons that the cluster has, as the names of files in `installed/`. `about` mentions them.
    installed: Sequence[str] = ()
    #: How the app is applied, as the fields of `ApplyOptions`.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: Argo CD applies the app, with this tracking method. `about` mentions it.
    argocd_tracking: str = ""


def example_of(rule_id: str) -> Example | None:
    """None for a rule that is not presync's own."""
    file = resources.files(__name__) / f"{rule_id}.yaml"
    return Example(**yaml.safe_load(file.read_text(encoding="utf-8"))) if file.is_file() else None
