"""The DefaultStorageClass plugin: a new claim that names no class gets the newest default one."""

from presync.apiserver.admission.plugin import Attributes, Plugin
from presync.apiserver.admission.quota.usage import class_of
from presync.apiserver.admission.requests import created
from presync.model.kinds import CLAIM, STORAGE_CLASS
from presync.model.objects import Obj, annotations_of, dig, dig_map, name_of
from presync.state.reader import optional

_PURPOSE = optional("new claims were judged without the default StorageClass")
_MARKS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
#: Sorts after every timestamp, as befits a class that the sync is yet to create.
_NOT_YET = "~"


class DefaultStorageClass(Plugin):
    handles = (CLAIM,)

    def mutate(self, request: Attributes) -> Obj | None:
        claim = created(request, CLAIM)
        if claim is None or class_of(claim) is not None:
            return request.object
        classes = sorted(self.state.find(STORAGE_CLASS, "", _PURPOSE), key=name_of)
        defaults = [each for each in classes if "true" in map(annotations_of(each).get, _MARKS)]
        if not defaults:
            return claim
        newest = max(defaults, key=lambda each: str(dig(each, "metadata", "creationTimestamp") or _NOT_YET))
        return claim | {"spec": dig_map(claim, "spec") | {"storageClassName": name_of(newest)}}
