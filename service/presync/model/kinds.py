"""The kinds that presync knows by name."""

from presync.model.objects import GroupKind

AUTOSCALER = GroupKind("autoscaling", "HorizontalPodAutoscaler")
BUDGET = GroupKind("policy", "PodDisruptionBudget")
CLAIM = GroupKind("", "PersistentVolumeClaim")
CLUSTER_ROLE = GroupKind("rbac.authorization.k8s.io", "ClusterRole")
CLUSTER_ROLE_BINDING = GroupKind("rbac.authorization.k8s.io", "ClusterRoleBinding")
CONFIG_MAP = GroupKind("", "ConfigMap")
CONTROLLER_REVISION = GroupKind("apps", "ControllerRevision")
CRD = GroupKind("apiextensions.k8s.io", "CustomResourceDefinition")
CRON_JOB = GroupKind("batch", "CronJob")
DAEMON_SET = GroupKind("apps", "DaemonSet")
DEPLOYMENT = GroupKind("apps", "Deployment")
JOB = GroupKind("batch", "Job")
LIMIT_RANGE = GroupKind("", "LimitRange")
MUTATING_WEBHOOKS = GroupKind("admissionregistration.k8s.io", "MutatingWebhookConfiguration")
NAMESPACE = GroupKind("", "Namespace")
NODE = GroupKind("", "Node")
POD = GroupKind("", "Pod")
PRIORITY_CLASS = GroupKind("scheduling.k8s.io", "PriorityClass")
QUOTA = GroupKind("", "ResourceQuota")
REPLICATION_CONTROLLER = GroupKind("", "ReplicationController")
REPLICA_SET = GroupKind("apps", "ReplicaSet")
ROLE = GroupKind("rbac.authorization.k8s.io", "Role")
ROLE_BINDING = GroupKind("rbac.authorization.k8s.io", "RoleBinding")
ROLLOUT = GroupKind("argoproj.io", "Rollout")
RUNTIME_CLASS = GroupKind("node.k8s.io", "RuntimeClass")
SECRET = GroupKind("", "Secret")
SERVICE = GroupKind("", "Service")
SERVICE_ACCOUNT = GroupKind("", "ServiceAccount")
SERVICE_CIDR = GroupKind("networking.k8s.io", "ServiceCIDR")
STATEFUL_SET = GroupKind("apps", "StatefulSet")
STORAGE_CLASS = GroupKind("storage.k8s.io", "StorageClass")
VALIDATING_WEBHOOKS = GroupKind("admissionregistration.k8s.io", "ValidatingWebhookConfiguration")
VOLUME = GroupKind("", "PersistentVolume")

#: Kinds whose objects are Pods or make them.
WORKLOADS = (
    DEPLOYMENT,
    STATEFUL_SET,
    DAEMON_SET,
    REPLICA_SET,
    REPLICATION_CONTROLLER,
    JOB,
    CRON_JOB,
    ROLLOUT,
    POD,
)
#: Kinds whose objects make Pods or select them.
AROUND_PODS = (*WORKLOADS, SERVICE, BUDGET, AUTOSCALER)
#: No sync applies these and no rule reads them, while they change all the time or cannot be listed cheaply.
EPHEMERAL = (
    GroupKind("", "ComponentStatus"),
    GroupKind("", "Event"),
    GroupKind("events.k8s.io", "Event"),
    GroupKind("metrics.k8s.io", "NodeMetrics"),
    GroupKind("metrics.k8s.io", "PodMetrics"),
)
#: Kinds of which deleting an object may destroy data.
WITH_DATA = (CLAIM, STATEFUL_SET, NAMESPACE, VOLUME, CRD)
