"""As whom Argo CD syncs an Application."""

import pytest

from presync.apiserver.tables import builtin_catalog
from presync.config.clusters import LOCAL_SERVER
from presync.config.root import Config
from presync.engines.argocd.application import Application
from presync.engines.argocd.identity import identity_of
from presync.engines.argocd.installation import Installation
from presync.model.objects import in_namespace
from presync.model.paths import replaced
from presync.model.version import NEWEST_MEASURED
from presync.state.saved import SavedState
from tests.argocd.support.applications import HOME, application
from tests.support.objects import config_map, manifest, workload

ENABLED = {"application.sync.impersonation.enabled": "true"}
CONTROLLER = replaced(
    workload(
        "controller",
        {"app": "a"},
        kind="StatefulSet",
        metadata={"labels": {"app.kubernetes.io/name": "argocd-application-controller"}},
    ),
    ("spec", "template", "spec", "serviceAccountName"),
    "argo",
)


def entry(namespace, account):
    return {"server": "https://*", "namespace": namespace, "defaultServiceAccount": account}


@pytest.mark.parametrize(
    ("settings", "entries", "user", "refused"),
    [
        ({}, [entry("*", "tenant")], "argocd:argo", False),
        (
            ENABLED,
            [entry("dev", "other"), entry("pro*", "tenant"), entry("*", "other")],
            "prod:tenant",
            False,
        ),
        (ENABLED, [entry("*", "accounts:tenant")], "accounts:tenant", False),
        (ENABLED, [entry("dev", "other")], None, True),
        (ENABLED | {"application.sync.impersonation.enforced": "false"}, [], "argocd:argo", False),
    ],
)
def test_the_projects_first_matching_account_or_else_the_controllers(settings, entries, user, refused):
    project = manifest(
        "argoproj.io/v1alpha1", "AppProject", "default", spec={"destinationServiceAccounts": entries}
    )
    objects = (
        in_namespace(obj, HOME) for obj in (project, CONTROLLER, config_map("argocd-cm", data=settings))
    )
    home = SavedState(objects, builtin_catalog(NEWEST_MEASURED))
    app = Application(application("shop", "prod"), HOME)

    identity = identity_of(app, Installation.read(home, Config()), home, LOCAL_SERVER, is_local=True)

    assert (identity.user and identity.user.name) == (user and f"system:serviceaccount:{user}")
    assert (identity.impersonated, bool(identity.objections)) == ("tenant" in str(user), refused)
