"""Whether a source or a chart names one version, or follows whatever is newest."""

import re

from presync.engines.flux.api import GIT_REPOSITORY, OCI_REPOSITORY, text
from presync.model.objects import Obj, dig_map, group_kind_of

_EXACT_VERSION = re.compile(r"=?\s*v?\d+\.\d+\.\d+([-+][\w.+-]+)?")
#: By custom, publishers move tags such as `latest`, `main`, `v2` and `1.4` on to each new release.
_FLOATING_TAG = re.compile(r"\D*|v?\d{1,3}(\.\d{1,3})?")


def is_exact(version: str) -> bool:
    """Whether a semver constraint admits only one version."""
    return bool(_EXACT_VERSION.fullmatch(version.strip()))


def is_fixed(source: Obj) -> bool:
    """Whether a source's `ref` names one revision. Its fields rank as source-controller ranks them."""
    kind, ref = group_kind_of(source), dig_map(source, "spec", "ref")
    if kind == GIT_REPOSITORY:
        if text(ref, "commit") or text(ref, "name"):
            return bool(text(ref, "commit")) or text(ref, "name").startswith("refs/tags/")
        return is_exact(text(ref, "semver")) if text(ref, "semver") else bool(text(ref, "tag"))
    if kind != OCI_REPOSITORY:
        return False
    if text(ref, "digest"):
        return True
    return (
        is_exact(text(ref, "semver"))
        if text(ref, "semver")
        else not _FLOATING_TAG.fullmatch(text(ref, "tag"))
    )
