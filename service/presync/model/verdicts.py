"""The verdicts on the apps of one change, and their JSON form."""

from collections.abc import Iterable
from dataclasses import dataclass

from presync.model.objects import Obj
from presync.model.verdict import SCHEMA_VERSION, Decision, Verdict

#: A certain block outranks an error beside it.
_WORST_FIRST = (Decision.BLOCK, Decision.ERROR, Decision.WARN, Decision.ALLOW)


@dataclass(frozen=True, slots=True)
class Verdicts:
    """The result of `presync plan`."""

    #: Worst first.
    verdicts: tuple[Verdict, ...]
    #: The changed YAML and JSON files that no app reads.
    unread: tuple[str, ...] = ()

    @classmethod
    def of(cls, verdicts: Iterable[Verdict], unread: Iterable[str] = ()) -> "Verdicts":
        ranked = sorted(
            verdicts, key=lambda each: (_WORST_FIRST.index(each.decision), each.cluster, each.app)
        )
        return cls(tuple(ranked), tuple(unread))

    @property
    def decision(self) -> Decision:
        return self.verdicts[0].decision if self.verdicts else Decision.ALLOW

    def to_json(self) -> Obj:
        return {
            "schemaVersion": SCHEMA_VERSION,
            "decision": self.decision.value,
            "verdicts": [each.to_json() for each in self.verdicts],
            "unread": list(self.unread),
        }

    @classmethod
    def from_json(cls, document: Obj) -> "Verdicts":
        """It also takes the JSON form of one verdict."""
        if "verdicts" not in document:
            return cls((Verdict.from_json(dict(document)),))
        return cls.of(
            [Verdict.from_json(dict(each)) for each in document["verdicts"]], document.get("unread", ())
        )
