"""The NamespaceLifecycle plugin, for what controllers create. `Prerequisites` has it for manifests."""

from collections.abc import Iterator

from presync.apiserver.admission.plugin import Attributes, Denial, Plugin
from presync.apiserver.prerequisites import namespace_key
from presync.model.objects import dig
from presync.state.reader import optional

_PURPOSE = optional("it cannot say whether the namespace still takes new objects")


class NamespaceLifecycle(Plugin):
    def validate(self, request: Attributes) -> Iterator[Denial]:
        if request.operation != "CREATE" or not request.key.namespace:
            return
        key = namespace_key(request.key.namespace)
        if dig(self.state.get(key, _PURPOSE), "metadata", "deletionTimestamp"):
            yield Denial(
                "the API server",
                f"the namespace {key.name} is being deleted",
                "Wait until the namespace is gone, and create it again.",
                ("metadata", "namespace"),
                key,
            )
