"""The variables of a Kustomization's `postBuild`."""

import re
from dataclasses import dataclass, field

from presync.engines.flux.api import text
from presync.engines.flux.failures import FluxRenderError
from presync.engines.flux.inputs import Inputs
from presync.engines.flux.kustomization.envsubst import UnsetError, substitute
from presync.engines.flux.unknown import UNKNOWN, NotYetError
from presync.model.objects import Key, Obj, dig_map, dig_maps, namespace_of

_VALID_NAME = re.compile(r"[_A-Za-z][_A-Za-z0-9]*")


@dataclass
class Variables:
    always: bool
    strict: bool
    values: dict[str, str] = field(default_factory=dict)
    #: Sources that presync may not read, any of which could define a variable.
    unread: list[Key] = field(default_factory=list)
    #: Optional sources that do not exist, or not yet.
    absent: list[Key] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)

    @property
    def apply(self) -> bool:
        return bool(self.always or self.values or self.unread)

    def expand(self, template: str) -> str:
        try:
            return substitute(template, self._lookup)
        except UnsetError as error:
            if self.absent:
                raise NotYetError(f"{error}, and {self.absent[0]} does not exist yet", warns=True) from None
            raise

    def _lookup(self, name: str) -> str | None:
        if name in self.values:
            return self.values[name]
        if self.unread:
            return UNKNOWN
        return None if self.strict else ""


def variables_of(kustomization: Obj, inputs: Inputs) -> Variables:
    post_build = dig_map(kustomization, "spec", "postBuild")
    variables = Variables(
        always=post_build.get("substituteStrategy") == "Always",
        strict=inputs.shop.controllers.strict_substitution,
    )
    values: dict[str, str] = {}
    for reference in dig_maps(post_build, "substituteFrom"):
        key = Key("", text(reference, "kind"), namespace_of(kustomization), text(reference, "name"))
        entries = inputs.entries(key)
        if not entries.readable:
            variables.unread.append(key)
        elif entries.data is None and not reference.get("optional"):
            raise NotYetError(f"its variables come from {key}, which {inputs.absence(key)}", warns=True)
        elif entries.data is None:
            variables.absent += [key] * (key not in inputs.removed)
        else:
            values |= entries.data
            if key.kind == "Secret":
                inputs.shop.secrets.update(value.replace("\n", "") for value in entries.data.values())
        if entries.caveat:
            variables.caveats.append(f"substituteFrom: {entries.caveat}")
    values |= {name: str(value) for name, value in dig_map(post_build, "substitute").items()}
    for name, value in values.items():
        if not _VALID_NAME.fullmatch(name):
            raise FluxRenderError(f"{name!r} is not a valid name for a postBuild variable")
        variables.values[name] = value.replace("\n", "")
    return variables
