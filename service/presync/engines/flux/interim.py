"""The sync in which a consumer has a revision's files already, and its spec and values not yet.

A source wakes all its consumers at once, and a parent hands down the new spec only in its own sync.
"""

from presync.engines.flux.api import HELM_RELEASE, KUSTOMIZATION, is_suspended
from presync.engines.flux.siblings import waits_for_its_spec
from presync.model.consumers import prunes_at_all
from presync.model.objects import Obj, group_kind_of


def may_prune_early(live: Obj | None) -> bool:
    """A HelmRelease can depend only on another HelmRelease, and so never waits for its spec."""
    if live is None or is_suspended(live):
        return False
    if group_kind_of(live) == KUSTOMIZATION:
        return prunes_at_all(live) and not waits_for_its_spec(live)
    return group_kind_of(live) == HELM_RELEASE
