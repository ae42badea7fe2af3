"""The Priority plugin: a Pod takes its priority and preemption policy from its PriorityClass."""

from collections.abc import Iterator

from presync.apiserver.admission.plugin import Attributes, Denial, Plugin
from presync.apiserver.admission.requests import created
from presync.lazy import cached_property
from presync.model.kinds import POD, PRIORITY_CLASS
from presync.model.objects import Key, Obj, dig, dig_map, name_of
from presync.state.reader import optional

_PURPOSE = optional("the priority of new Pods was not checked")
_PREEMPTS = "PreemptLowerPriority"
#: The API server makes these itself.
_SYSTEM = {"system-node-critical": 2_000_001_000, "system-cluster-critical": 2_000_000_000}


class Priority(Plugin):
    """A Pod that comes out with no `priority` has one that presync cannot know."""

    handles = (POD,)

    def mutate(self, request: Attributes) -> Obj | None:
        pod = created(request, POD)
        if pod is None or not (given := self._given(pod)):
            return request.object
        return pod | {"spec": given | dig_map(pod, "spec")}

    def validate(self, request: Attributes) -> Iterator[Denial]:
        pod = created(request, POD)
        if pod is None:
            return
        given, name = self._given(pod), str(dig(pod, "spec", "priorityClassName") or "")
        key = Key(*PRIORITY_CLASS, "", name)
        if name and not given and self.state.lacks(key):
            yield Denial(
                "the API server",
                f"there is no PriorityClass {name}",
                f"Create the PriorityClass {name}, or name one that exists.",
                ("spec", "priorityClassName"),
                key,
            )
        for field in ("priority", "preemptionPolicy") if given else ():
            if (own := dig(pod, "spec", field)) not in (None, given[field]):
                origin = f"the PriorityClass {name} gives" if name else "a Pod with no PriorityClass gets"
                yield Denial(
                    "the API server",
                    f"{field} is {own}, and {origin} {given[field]}",
                    f"Leave {field} out, and name a PriorityClass that has the value.",
                    ("spec", field),
                    key if name else None,
                )

    def _given(self, pod: Obj) -> Obj:
        """The fields that the Pod's class sets. Empty if the class is not in sight."""
        name = str(dig(pod, "spec", "priorityClassName") or "")
        if name in _SYSTEM:
            return {"priority": _SYSTEM[name], "preemptionPolicy": _PREEMPTS}
        if name:
            found = self.state.get(Key(*PRIORITY_CLASS, "", name), _PURPOSE)
            return _fields(found) if found else {}
        return self._default

    @cached_property
    def _default(self) -> Obj:
        classes = self.state.find(PRIORITY_CLASS, "", _PURPOSE)
        if defaults := [each for each in classes if each.get("globalDefault")]:
            lowest = min(defaults, key=lambda each: int(each.get("value", 0)))
            return _fields(lowest) | {"priorityClassName": name_of(lowest)}
        # A list without the system's own classes is not the cluster's whole list.
        return _fields({}) if any(name_of(each) in _SYSTEM for each in classes) else {}


def _fields(priority_class: Obj) -> Obj:
    return {
        "priority": priority_class.get("value", 0),
        "preemptionPolicy": priority_class.get("preemptionPolicy", _PREEMPTS),
    }
