"""The hook's Pod. `config/argocd/hook` is the same Pod as a chart, and a test keeps the two alike."""

from presync.model.hooks import ARGOCD_DELETE_POLICY, ARGOCD_HOOK
from presync.model.markers import ARGOCD_SYNC_OPTIONS
from presync.model.objects import Obj, annotations_of, labels_of, with_metadata

AUDIENCE = "presync"
NAME_PREFIX = "presync-"
TOKEN_FILE = "/var/run/secrets/presync/token"
TERMINATION_LOG = "/dev/termination-log"

_MARK = "presync/hook"
_BESIDE_CHART = {"presync/rendered-from": "chart"}
_LONGEST_NAME = 253


def is_own_hook(obj: Obj) -> bool:
    return obj["kind"] == "Pod" and labels_of(obj).get(_MARK) == "argocd"


def beside_chart(hook: Obj) -> Obj:
    """The hook as the plugin adds it to a chart's output. Argo CD does not say what a plugin rendered."""
    return with_metadata(hook, annotations=_BESIDE_CHART)


def is_beside_chart(obj: Obj) -> bool:
    return is_own_hook(obj) and _BESIDE_CHART.items() <= annotations_of(obj).items()


def hook_pod(app: str, *, url: str, image: str, ca: str = "", namespace: str = "") -> Obj:
    """Nothing in it is secret, or depends on the revision or the cluster's state: Argo CD caches it."""
    name = (NAME_PREFIX + app.replace("_", "-"))[:_LONGEST_NAME].rstrip("-.")
    settings = {
        "PRESYNC_URL": url,
        "PRESYNC_ARGOCD_APP": app,
        "PRESYNC_TOKEN_FILE": TOKEN_FILE,
        "PRESYNC_TERMINATION_LOG": TERMINATION_LOG,
        "PRESYNC_CA": ca,
    }
    token_directory, _, token_name = TOKEN_FILE.rpartition("/")
    token = {"audience": AUDIENCE, "expirationSeconds": 600, "path": token_name}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            **({"namespace": namespace} if namespace else {}),
            # A mesh's proxy would keep the Pod running, and the sync waiting, for ever.
            "labels": {
                _MARK: "argocd",
                "sidecar.istio.io/inject": "false",
                "istio.io/dataplane-mode": "none",
                "kuma.io/sidecar-injection": "disabled",
            },
            "annotations": {
                ARGOCD_HOOK: "PreSync",
                ARGOCD_DELETE_POLICY: "BeforeHookCreation",
                "argocd.argoproj.io/sync-wave": "-1000000",
                # An app may sync with Force and server-side apply, which together fail any object.
                ARGOCD_SYNC_OPTIONS: "ServerSideApply=false",
                "sidecar.istio.io/inject": "false",
                "linkerd.io/inject": "disabled",
                "consul.hashicorp.com/connect-inject": "false",
            },
        },
        "spec": {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": 600,
            "serviceAccountName": "default",
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            # Label tracking gives the Pod the app's instance label. Never being Ready keeps traffic off it.
            "readinessGates": [{"conditionType": "presync/never"}],
            "securityContext": {
                "runAsNonRoot": True,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [
                {
                    "name": "presync",
                    "image": image,
                    "command": ["presync", "argocd", "hook"],
                    "env": [{"name": key, "value": value} for key, value in settings.items() if value],
                    "terminationMessagePath": TERMINATION_LOG,
                    "terminationMessagePolicy": "FallbackToLogsOnError",
                    "resources": {
                        "requests": {"cpu": "50m", "memory": "64Mi"},
                        "limits": {"cpu": "500m", "memory": "128Mi"},
                    },
                    "securityContext": {
                        "allowPrivilegeEscalation": False,
                        "readOnlyRootFilesystem": True,
                        "capabilities": {"drop": ["ALL"]},
                    },
                    "volumeMounts": [{"name": "token", "mountPath": token_directory, "readOnly": True}],
                }
            ],
            "volumes": [{"name": "token", "projected": {"sources": [{"serviceAccountToken": token}]}}],
        },
    }
