"""A cluster's version."""

import re
from typing import NamedTuple

from presync.errors import ConfigError


class KubeVersion(NamedTuple):
    """Compares with a plain tuple: `version >= (1, 31)`."""

    major: int
    minor: int
    patch: int = 0

    @classmethod
    def parse(cls, text: str) -> "KubeVersion":
        """Read `1.31`, `v1.31.2` or a vendor's `v1.31.2-eks-7f9249a`."""
        match = re.match(r"v?(\d+)\.(\d+)(?:\.(\d+))?", text)
        if not match:
            raise ConfigError(f"{text!r} is not a Kubernetes version such as 1.34")
        return cls(*(int(part or 0) for part in match.groups()))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


#: The versions whose API servers presync's rules were measured against.
OLDEST_MEASURED = KubeVersion(1, 29)
NEWEST_MEASURED = KubeVersion(1, 37)
#: The version of a cluster that does not tell its own, such as saved state without a snapshot.
DEFAULT_VERSION = KubeVersion(1, 34)
