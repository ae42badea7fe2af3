"""The config file as a whole."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, ValidationError

from presync.config.argocd import ArgocdSettings
from presync.config.base import Section
from presync.config.clusters import ClusterSettings, StateSettings
from presync.config.flux import FluxSettings
from presync.config.policy import GateSettings, SeveritySetting, Waiver
from presync.config.reloader import ReloaderSettings
from presync.config.render import RenderSettings
from presync.config.service import ServiceSettings
from presync.errors import ConfigError
from presync.model.paths import spell


class Config(Section):
    """The settings of `presync.yaml`. `Config()` has the defaults."""

    #: How long one whole verdict may take. Past it, reads and renders are cancelled, and it is `error`.
    check_seconds: float = Field(default=120, gt=0, le=86400)
    severities: tuple[SeveritySetting, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    gate: GateSettings = Field(default_factory=GateSettings)
    render: RenderSettings = Field(default_factory=RenderSettings)
    state: StateSettings = Field(default_factory=StateSettings)
    clusters: tuple[ClusterSettings, ...] = ()
    reloader: ReloaderSettings = Field(default_factory=ReloaderSettings)
    service: ServiceSettings = Field(default_factory=ServiceSettings)
    argocd: ArgocdSettings = Field(default_factory=ArgocdSettings)
    flux: FluxSettings = Field(default_factory=FluxSettings)


class _Loader(yaml.CSafeLoader):
    """Refuses a repeated key, where YAML would silently drop the first `waivers` for the second."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(problem=f"{name} is given twice", problem_mark=key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


def load_config(path: Path | None) -> Config:
    """The settings in `path`, or the defaults."""
    if path is None:
        return Config()
    try:
        document = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise ConfigError(error.strerror or "cannot be read", file=str(path)) from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise ConfigError(f"not valid YAML: {error.problem}", file=str(path), line=line) from error
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"not valid YAML: {error}", file=str(path)) from error
    try:
        return Config.model_validate({} if document is None else document, by_name=False)
    except ValidationError as error:
        problems = (
            f"{spell(problem['loc']) or 'the file'}: "
            + ("unknown key" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
        )
        raise ConfigError("; ".join(problems), file=str(path)) from None
