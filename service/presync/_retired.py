"""Released functions that presync itself no longer calls. `_released.MOVED` leads here."""

import os
from typing import Any

from presync.config.render import RenderSettings
from presync.engines.argocd.sources.build import expand_variables
from presync.engines.options import ApplyMode, ApplyOptions
from presync.model.hooks import argocd_hook
from presync.model.objects import Obj
from presync.plan.applier import Applier


def expand(text: str) -> str:
    return expand_variables(text, os.environ)


def is_hook(obj: Obj) -> bool:
    return argocd_hook(obj) is not None


def runs_in_a_sync(hook: Obj) -> bool:
    parsed = argocd_hook(hook)
    return parsed is not None and parsed.runs_in_a_sync


def is_deleted_first(hook: Obj) -> bool:
    parsed = argocd_hook(hook)
    return parsed is None or parsed.deleted_first


def applier_for(
    mode: ApplyMode, *, app: str, namespace: str, settings: RenderSettings, **options: Any
) -> Applier:
    return ApplyOptions(apply_mode=mode, **options).applier(app, namespace, settings)
