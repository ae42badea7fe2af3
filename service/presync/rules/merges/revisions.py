"""What the revisions of the app's Helm release rendered."""

import contextlib

from presync.errors import StateError
from presync.lazy import cached_property
from presync.model.kinds import CONFIG_MAP, SECRET
from presync.model.objects import Key, Obj, key_of
from presync.plan.placement import placed
from presync.plan.plan import Plan
from presync.state import releases
from presync.state.reader import optional

#: As many revisions as Helm keeps by default.
_MOST_ATTEMPTS = 10
_PURPOSE = optional("what a failed upgrade left behind was not looked for")


class Revisions:
    """The engine has read the same records already, and has said so if it could not."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    @cached_property
    def deployed(self) -> dict[Key, Obj]:
        """The objects of the revision that an upgrade diffs against."""
        base = releases.baseline(self.history)
        return self._objects(base) if base else {}

    @cached_property
    def failed(self) -> list[dict[Key, Obj]]:
        """Those of each other revision that failed, and may be half applied."""
        base = releases.baseline(self.history)
        failed = [each for each in self.history if each.status == "failed" and each is not base]
        return [self._objects(each) for each in failed[:_MOST_ATTEMPTS]]

    @cached_property
    def history(self) -> list[releases.Revision]:
        """Newest first. Empty for an install, for unreadable records and for another engine."""
        applier, reader = self._plan.applier, self._plan.reader
        if not (applier.stores_release and applier.owner):
            return []
        query = releases.history_query(applier.owner.name.partition("/")[2], applier.storage_namespace)
        for store in (query._replace(kind=kind) for kind in (SECRET, CONFIG_MAP)):
            if reader.may_read(store) and (records := reader.find(store, _PURPOSE)):
                return releases.history(records)
        return []

    def _objects(self, revision: releases.Revision) -> dict[Key, Obj]:
        """Helm itself does not read a failed revision's objects, so an unreadable one stops nothing."""
        plan = self._plan
        with contextlib.suppress(StateError):
            objects = (
                placed(obj, plan.namespace, plan.catalog) for obj in revision.objects(plan.config.render)
            )
            return {key_of(obj): obj for obj in objects}
        return {}
