"""Who a field manager is, going by its name."""

from presync.apiserver.merge.fields import Manager

CONTROLLER_MANAGER = "kube-controller-manager"

#: kubectl's verbs that send a whole manifest. A pipeline runs them, and so does a person in a hurry.
_KUBECTL_APPLIES = ("kubectl", "kubectl-client-side-apply", "kubectl-replace")
#: How the names of programs that apply manifests begin.
_TOOLS = (
    "argocd-application-controller",
    "argocd-controller",
    "before-first-apply",
    "carvel",
    "fleetagent",
    "hashicorp",
    "helm",
    "kapp",
    "kubectl-create",
    "kubectl-last-applied",
    "kustomize-controller",
    "pulumi",
    "spinnaker",
    "terraform",
    "werf",
)
#: The names of programs that give themselves none, among them early releases of Helm 3.
_LIBRARIES = ("Go-http-client", "OpenAPI-Generator")
_CONSOLES = ("argocd-server", "k9s", "dashboard", "headlamp", "lens", "mozilla", "node-fetch", "oc")


def is_kubectl_apply(manager: Manager) -> bool:
    return manager.name in _KUBECTL_APPLIES and not manager.subresource


def is_library(manager: Manager) -> bool:
    return manager.name in _LIBRARIES


def is_tool(manager: Manager) -> bool:
    """Whether it may write manifests, as opposed to single values."""
    is_named = is_kubectl_apply(manager) or is_library(manager) or manager.name.lower().startswith(_TOOLS)
    return is_named and not manager.subresource


def is_person(manager: Manager) -> bool:
    return manager.name.startswith("kubectl") or manager.name.lower() in _CONSOLES


def title(manager: Manager | None) -> str:
    """How a sentence speaks of a manager. None is one of whom there is no trace."""
    if manager is None:
        return "someone"
    if manager.subresource == "scale" and manager.name in ("kubectl", CONTROLLER_MANAGER):
        return "`kubectl scale`" if manager.name == "kubectl" else "an autoscaler"
    return f'the field manager "{manager.name}"'
