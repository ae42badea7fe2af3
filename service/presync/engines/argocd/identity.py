"""As whom, and under which project, Argo CD applies an Application's objects."""

from dataclasses import dataclass, replace

from presync.engines.argocd import globs
from presync.engines.argocd.application import Application
from presync.engines.argocd.installation import Installation
from presync.engines.argocd.projects import Cluster, Project
from presync.model.findings import Unchecked
from presync.model.kinds import STATEFUL_SET
from presync.model.objects import dig_maps, ref_of
from presync.model.users import UserInfo
from presync.model.workloads import pod_spec
from presync.plan.applier import Objection
from presync.state.base import Query, State
from presync.state.reader import Reader

_CONTROLLER = "app.kubernetes.io/name=argocd-application-controller"


@dataclass(frozen=True, slots=True)
class Identity:
    """The user of one sync. None where presync cannot know it, as for another cluster's credentials."""

    user: UserInfo | None = None
    impersonated: bool = False
    objections: tuple[Objection, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    #: None where it was not read.
    project: Project | None = None


def identity_of(
    application: Application, installation: Installation, home: State, server: str, *, is_local: bool
) -> Identity:
    """`home` is Argo CD's own cluster, and `server` the URL of the destination."""
    reader = Reader(home)
    cluster = Cluster(str(application.destination.get("name") or ""), server)
    project = Project.read(
        reader, application.home, application.project, cluster, installation.global_projects
    )
    unchecked = tuple(reader.unchecked())
    user = _user(application, installation, project, Reader(home), is_local=is_local)
    return replace(user, project=project, unchecked=unchecked)


def _user(
    application: Application,
    installation: Installation,
    project: Project | None,
    reader: Reader,
    *,
    is_local: bool,
) -> Identity:
    if installation.impersonates:
        if project is None or not project.cluster.server:
            return Identity()
        if user := _impersonated(project, application):
            return Identity(user, impersonated=True)
        if installation.requires_account:
            objection = Objection(
                ref_of(application.object),
                f"Argo CD will refuse the sync: the project {project.name} has no account "
                "for its destination",
                "Add the destination to destinationServiceAccounts in the AppProject.",
                "admission-denied",
            )
            return Identity(objections=(objection,))
    # Only a policy that asks for the user needs this, and it is then listed as unchecked.
    query = Query(STATEFUL_SET, application.home, labels=_CONTROLLER)
    controllers = reader.find(query) if is_local and reader.may_read(query) else []
    accounts = {pod_spec(each).get("serviceAccountName") or "default" for each in controllers}
    return Identity(
        UserInfo.service_account(application.home, accounts.pop()) if len(accounts) == 1 else None
    )


def _impersonated(project: Project, application: Application) -> UserInfo | None:
    """As `DeriveServiceAccountToImpersonate`: the first entry that matches the destination."""
    destination, server = application.destination_namespace, project.cluster.server
    for entry in dig_maps(project.spec, "destinationServiceAccounts"):
        if globs.matches(str(entry.get("server")), server) and globs.matches(
            str(entry.get("namespace") or ""), destination
        ):
            namespace, _, name = str(entry.get("defaultServiceAccount")).rpartition(":")
            return UserInfo.service_account(namespace or destination or application.namespace, name)
    return None
