"""Objects that the built-in admission plugins consult, and workloads that they judge."""

from tests.support.objects import manifest, pod_spec, workload


def quota(hard, name="budget", **spec):
    return manifest("v1", "ResourceQuota", name, spec={"hard": hard, **spec})


def limit_range(limit_type="Container", name="bounds", **item):
    return manifest("v1", "LimitRange", name, spec={"limits": [{"type": limit_type, **item}]})


def service_account(name="app", **fields):
    return manifest("v1", "ServiceAccount", name, **fields)


def sized(requests=None, limits=None, **container):
    """The fields of a container with these resources."""
    resources = {side: values for side, values in (("requests", requests), ("limits", limits)) if values}
    return {"resources": resources, **container}


def bare_pod(container=None, name="one", **spec):
    return manifest("v1", "Pod", name, spec=pod_spec(container=container, **spec))


def with_pod_spec(obj, **fields):
    template = obj["spec"]["template"]
    return obj | {"spec": obj["spec"] | {"template": template | {"spec": template["spec"] | fields}}}


def cpu_workload(cpu, replicas=2, name="web", **fields):
    return workload(name, {"app": name}, container=sized({"cpu": cpu}), replicas=replicas, **fields)
