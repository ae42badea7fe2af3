"""What an operator may set on the hook's Pod. The chart `config/argocd/hook` takes the same keys."""

from typing import Any

from pydantic import NonNegativeInt, ValidationError

from presync.config.base import Section
from presync.config.render import RenderSettings
from presync.errors import ConfigError
from presync.manifests.documents import load_mapping
from presync.model.objects import Obj, labels_of, merged
from presync.model.paths import replaced, spell

_VARIABLE = "PRESYNC_ARGOCD_HOOK_VALUES"
_CONTAINER = ("spec", "containers", 0)


class HookValues(Section):
    resources: dict[str, Any] | None = None
    labels: dict[str, str] | None = None
    node_selector: dict[str, str] | None = None
    tolerations: list[dict[str, Any]] | None = None
    image_pull_secrets: list[dict[str, str]] | None = None
    wait_seconds: NonNegativeInt | None = None

    @classmethod
    def parse(cls, text: str, settings: RenderSettings) -> "HookValues":
        try:
            return cls.model_validate(load_mapping(text, _VARIABLE, settings), by_name=False)
        except ValidationError as error:
            problem = error.errors()[0]
            raise ConfigError(f"{spell(problem['loc'])}: {problem['msg']}", file=_VARIABLE) from None

    def laid_over(self, pod: Obj) -> Obj:
        container = pod["spec"]["containers"][0]
        if self.resources:
            container = container | {"resources": self.resources}
        if self.wait_seconds is not None:
            wait = {"name": "PRESYNC_ARGOCD_HOOK_WAIT_SECONDS", "value": str(self.wait_seconds)}
            container = container | {"env": [*container["env"], wait]}
        placement = self.model_dump(
            by_alias=True, include={"node_selector", "tolerations", "image_pull_secrets"}
        )
        given = {
            "metadata": {"labels": (self.labels or {}) | labels_of(pod)},
            "spec": {field: value for field, value in placement.items() if value},
        }
        return merged(replaced(pod, _CONTAINER, container), given)
