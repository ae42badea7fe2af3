"""What differs between the releases of Argo CD, from 2.14 on."""

import re
from typing import NamedTuple

_VERSION = re.compile(r"v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?")
_LAST_PATCH = 9999


class ArgocdVersion(NamedTuple):
    major: int
    minor: int
    patch: int = _LAST_PATCH

    @classmethod
    def parse(cls, text: str) -> "ArgocdVersion | None":
        """From `v3.5.1+0a1b2c3`, or from `3.5`, which stands for the last patch."""
        found = _VERSION.match(text)
        return cls(*(int(part) for part in found.groups() if part)) if found else None

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def default_tracking(self) -> str:
        return "annotation" if self >= (3, 0) else "label"

    @property
    def refuses_force_server_side(self) -> bool:
        """Before, it ignored the force."""
        return self >= (3, 0)

    @property
    def migrates_client_side_apply(self) -> bool:
        return self >= (3, 1)

    @property
    def can_render_afresh(self) -> bool:
        """Whether its API takes `noCache`, and so looks up what a branch points at now."""
        return self >= (3, 2)

    @property
    def reads_live_options(self) -> bool:
        """Whether `Force` and `Replace` count on the live object, and not only on the manifest."""
        return self >= (3, 3)

    @property
    def reconciles_roles_server_side(self) -> bool:
        """Whether `kubectl auth reconcile` runs before a server-side apply too."""
        return self < (3, 3, 13) or (3, 4, 0) <= self < (3, 4, 5)

    @property
    def reconciles_roles_on_replace(self) -> bool:
        return self < (3, 3, 13)

    def heeded(self, options: tuple[str, ...]) -> tuple[str, ...]:
        """An app's sync options, less those that this release reads only on an object."""
        unread = (
            *(() if self >= (3, 4) else ("Prune=", "Delete=")),
            *(() if self >= (3, 1) else ("SkipDryRunOnMissingResource=",)),
        )
        return tuple(option for option in options if not option.startswith(unread))


OLDEST = ArgocdVersion(2, 14, 0)
NEWEST = ArgocdVersion(3, 5)
