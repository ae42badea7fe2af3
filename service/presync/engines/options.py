"""The three apply modes that the command line and the HTTP API offer."""

from typing import Literal

from presync.config.render import RenderSettings
from presync.engines.helm import HelmApplier
from presync.engines.kubectl import KubectlApplier
from presync.model.apply import Method
from presync.plan.applier import Applier

ApplyMode = Literal["client", "server", "helm"]


def applier_for(
    mode: ApplyMode,
    *,
    app: str,
    namespace: str,
    settings: RenderSettings,
    release: str = "",
    field_manager: str = "",
    force: bool = False,
    prune: bool = False,
    force_conflicts: bool | None = None,
    take_ownership: bool = False,
    create_namespace: bool | None = None,
) -> Applier:
    """Server mode forces conflicts by default, as both engines do, and Helm does not."""
    if mode == "helm":
        from presync.render.helm import helm_major

        return HelmApplier(
            release or app,
            namespace,
            major=helm_major(settings),
            manager=field_manager or "helm",
            force_replace=force,
            force_conflicts=bool(force_conflicts),
            take_ownership=take_ownership,
            creates_namespace=create_namespace,
        )
    return KubectlApplier(
        Method(mode),
        app=app,
        manager=field_manager,
        force=force,
        force_conflicts=force_conflicts is not False,
        prune=prune,
        creates_namespace=create_namespace,
    )
