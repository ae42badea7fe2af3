"""How an app is applied, where no engine's own settings say so."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from presync.config.render import RenderSettings
from presync.engines.helm import HelmApplier
from presync.engines.kubectl import KubectlApplier
from presync.model.apply import Method
from presync.plan.applier import Applier

ApplyMode = Literal["client", "server", "helm", "argocd"]


class ApplyOptions(BaseModel):
    """How the engine applies the app. Each field is the flag of `presync check` with the same name."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    apply_mode: ApplyMode = "client"
    field_manager: str = ""
    release: str = ""
    force: bool = Field(default=False, description="The engine recreates an object whose update is refused.")
    prune: bool = Field(default=False, description="The engine deletes objects that are no longer rendered.")
    force_conflicts: bool | None = Field(
        default=None, description="Server-side apply takes fields over. By default only `server` mode does."
    )
    take_ownership: bool = Field(default=False, description="Helm adopts objects that are not its own.")
    create_namespace: bool | None = Field(
        default=None,
        description="Whether the engine creates a missing namespace. Left out, one is a warning.",
    )

    def applier(self, app: str, namespace: str, settings: RenderSettings) -> Applier:
        """A new applier for one verdict. Server mode forces conflicts by default, as both engines do."""
        if self.apply_mode == "helm":
            from presync.render.helm import helm_major

            return HelmApplier(
                self.release or app,
                namespace,
                major=helm_major(settings),
                manager=self.field_manager or "helm",
                force_replace=self.force,
                force_conflicts=bool(self.force_conflicts),
                take_ownership=self.take_ownership,
                creates_namespace=self.create_namespace,
            )
        if self.apply_mode == "argocd":
            from presync.engines.argocd.standalone import StandaloneApplier

            return StandaloneApplier(
                app, namespace, force=self.force, prune=self.prune, creates_namespace=self.create_namespace
            )
        return KubectlApplier(
            Method(self.apply_mode),
            app=app,
            manager=self.field_manager,
            force=self.force,
            force_conflicts=self.force_conflicts is not False,
            prune=self.prune,
            creates_namespace=self.create_namespace,
        )
