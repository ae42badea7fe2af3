"""The RuntimeClass plugin: a Pod takes its overhead and its placement from its RuntimeClass."""

from collections.abc import Iterator

from presync.apiserver.admission.plugin import Attributes, Denial, Plugin
from presync.apiserver.admission.requests import created
from presync.apiserver.admission.resources import amounts
from presync.model.kinds import POD, RUNTIME_CLASS
from presync.model.objects import Key, Obj, dig, dig_map, dig_maps
from presync.state.reader import optional

_PURPOSE = optional("the RuntimeClass of new Pods was not checked")


class RuntimeClass(Plugin):
    handles = (POD,)

    def mutate(self, request: Attributes) -> Obj | None:
        pod = created(request, POD)
        if pod is None or not (runtime := self._class_of(pod)[1]):
            return request.object
        spec = dict(dig_map(pod, "spec"))
        if overhead := dig_map(runtime, "overhead", "podFixed"):
            spec["overhead"] = spec.get("overhead") or overhead
        if selector := dig_map(runtime, "scheduling", "nodeSelector"):
            spec["nodeSelector"] = selector | dig_map(spec, "nodeSelector")
        if tolerations := dig_maps(runtime, "scheduling", "tolerations"):
            own = dig_maps(spec, "tolerations")
            spec["tolerations"] = own + [each for each in tolerations if each not in own]
        return pod | {"spec": spec}

    def validate(self, request: Attributes) -> Iterator[Denial]:
        pod = created(request, POD)
        if pod is None:
            return
        key, runtime = self._class_of(pod)
        if key is None and not dig(pod, "spec", "overhead"):
            return
        if key and not runtime:
            if self.state.lacks(key):
                yield Denial(
                    "the API server",
                    f"there is no RuntimeClass {key.name}",
                    f"Create the RuntimeClass {key.name}, or name one that exists.",
                    ("spec", "runtimeClassName"),
                    key,
                )
            return
        if amounts(pod, "spec", "overhead") != amounts(runtime, "overhead", "podFixed"):
            yield Denial(
                "the API server",
                "overhead is set, and no RuntimeClass of the Pod defines the same",
                "Leave overhead out, since the RuntimeClass sets it.",
                ("spec", "overhead"),
                key,
            )
        for label, value in dig_map(runtime, "scheduling", "nodeSelector").items():
            if key and (own := dig(pod, "spec", "nodeSelector", label)) != value:
                yield Denial(
                    f"the RuntimeClass {key.name}",
                    f"the nodeSelector asks for {label}={own}, and the class for {label}={value}",
                    f"Take {label} out of the nodeSelector, or use another RuntimeClass.",
                    ("spec", "nodeSelector", label),
                    key,
                )

    def _class_of(self, pod: Obj) -> tuple[Key | None, Obj | None]:
        if not (name := dig(pod, "spec", "runtimeClassName")):
            return None, None
        key = Key(*RUNTIME_CLASS, "", str(name))
        return key, self.state.get(key, _PURPOSE)
