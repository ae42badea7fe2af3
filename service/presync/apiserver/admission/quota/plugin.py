"""The part of the ResourceQuota plugin that needs no totals. `Quotas` has the rest."""

from collections.abc import Iterator

from presync.apiserver.admission import limit_ranger
from presync.apiserver.admission.plugin import Attributes, Denial, Plugin
from presync.apiserver.admission.quota.scopes import in_scopes, scopes_of
from presync.apiserver.admission.requests import created
from presync.apiserver.admission.resources import containers_of
from presync.model.kinds import LIMIT_RANGE, POD, QUOTA
from presync.model.objects import Key, dig_map, key_of, name_of
from presync.state.reader import Purpose

PURPOSE = Purpose(cost="new objects were not checked against the namespace's quotas")
#: Where a quota limits one of these, every container must set this side of this resource.
_REQUIRED = {
    "cpu": ("requests", "cpu"),
    "memory": ("requests", "memory"),
    "requests.cpu": ("requests", "cpu"),
    "requests.memory": ("requests", "memory"),
    "limits.cpu": ("limits", "cpu"),
    "limits.memory": ("limits", "memory"),
}


class ResourceQuota(Plugin):
    handles = (POD,)

    def validate(self, request: Attributes) -> Iterator[Denial]:
        """As `podEvaluator.Constraints`, which lets off a Pod that has resources of its own."""
        pod = created(request, POD)
        if pod is None or any(dig_map(pod, "spec", "resources", side) for side in ("requests", "limits")):
            return
        for quota in self.state.find(QUOTA, request.key.namespace, PURPOSE):
            hard = dig_map(quota, "spec", "hard")
            required = list(dict.fromkeys(_REQUIRED[name] for name in hard if name in _REQUIRED))
            for container, path in containers_of(pod) if in_scopes(pod, scopes_of(quota)) else ():
                for side, name in required:
                    if name not in dig_map(container, "resources", side):
                        yield Denial(
                            f"the ResourceQuota {name_of(quota)}",
                            f"the container {container.get('name')} must set a {name} {side[:-1]}",
                            "Set every request and limit that the quota counts, on init containers too, "
                            "or add a LimitRange with defaults.",
                            (*path, "resources", side, name),
                            key_of(quota),
                            self._sees_defaults(request.key.namespace),
                        )

    def _sees_defaults(self, namespace: str) -> bool:
        """A LimitRange that is out of sight may fill the value in."""
        seen = self.state.find(LIMIT_RANGE, namespace, limit_ranger.PURPOSE)
        return bool(seen) or self.state.lacks(Key(*LIMIT_RANGE, namespace, ""))
