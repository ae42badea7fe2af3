"""The API server's answer to one apply, worked out without asking it."""

from collections.abc import Mapping

from presync.model.objects import Key, Obj
from presync.model.treatment import Prediction, Treatment
from presync.state.reader import Reader


class ApiServer:
    def __init__(self, reader: Reader, rendered: Mapping[Key, Obj]) -> None:
        self._reader = reader
        self._rendered = rendered

    def apply(self, treatment: Treatment, live: Obj | None) -> Prediction:
        return Prediction(treatment.manifest, unchecked=("the update is not predicted",) if live else ())

    def stored(self, treatment: Treatment) -> Obj:
        return treatment.manifest
