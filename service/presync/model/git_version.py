"""A cluster's version with the suffix that its vendor adds, as in `v1.34.3-eks-1`."""

import re

from presync.model.version import KubeVersion

_SUFFIX = re.compile(r"v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)")


class _VendorVersion(KubeVersion):
    """It compares, unpacks and prints as the bare version does."""

    suffix = ""


def parse_git_version(text: str) -> KubeVersion:
    """As `KubeVersion.parse`, but `git_version` can give the suffix back."""
    bare = KubeVersion.parse(text)
    if not (match := _SUFFIX.fullmatch(text)):
        return bare
    version = _VendorVersion(*bare)
    version.suffix = match[1]
    return version


def vendor_suffix(version: KubeVersion) -> str:
    return version.suffix if isinstance(version, _VendorVersion) else ""


def git_version(version: KubeVersion) -> str:
    """What the API server reports as its `gitVersion`."""
    return f"v{version}{vendor_suffix(version)}"
