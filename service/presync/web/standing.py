"""Whether a verdict is still the one that counts."""

import contextlib
from dataclasses import dataclass

from presync.store.records import AppStatus, HistoryError, Record, Search, Summary
from presync.web.access import Caller
from presync.web.service import Service
from presync.web.verdicts import find_apps


@dataclass(frozen=True, slots=True)
class Standing:
    """What has become of a verdict's app since."""

    summary: Summary
    #: The app at its gate now. None if no gate has a decision on it that the caller may see.
    app: AppStatus | None
    #: The verdict that has taken this one's place.
    newer: Summary | None
    #: False while the database does not answer, when another replica may know better.
    is_certain: bool

    @classmethod
    def of(cls, record: Record, service: Service, caller: Caller) -> "Standing":
        """Only a later decision replaces a gate's decision. Any later verdict replaces a mere check."""
        own = record.summary
        apps = {(each.latest.engine, each.latest.app): each for each in find_apps(service, caller)}
        app = apps.get((own.engine, own.app))
        later = [app.latest] if app and record.latest else []
        if not record.latest:
            with contextlib.suppress(HistoryError):
                same_app = Search(own.engine, own.cluster, own.namespace, own.app, limit=1)
                later = service.history.summaries(same_app)
        newer = next((each for each in later if each.created_at > own.created_at), None)
        return cls(own, app, newer, service.history.up)
