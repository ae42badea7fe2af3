"""Generates what admission goes by: Pod Security levels, limit ranges, quotas and admission policies."""

from pathlib import Path

from tests.support.differential.cases.bases import load
from tests.support.objects import manifest

OPTIONS = load(Path(__file__).with_name("admission.yaml"))
ADMISSION = "admissionregistration.k8s.io/v1"


def some(random, options, least=1, most=2):
    """A few of the fields in `options`, each with one of its values."""
    names = random.sample(list(options), min(len(options), random.randint(least, most)))
    return {name: random.choice(options[name]) for name in names}


def security_labels(random):
    prefix = "pod-security.kubernetes.io"
    labels = {f"{prefix}/enforce": random.choice(["baseline", "restricted"] * 3 + ["privileged"])}
    return labels | {f"{prefix}/{key}": value for key, value in some(random, OPTIONS["levels"], 0).items()}


def limit_range(random, name):
    limits = [
        {"type": kind} | {bound: some(random, OPTIONS["bounds"][kind][bound]) for bound in bounds}
        for kind, options in OPTIONS["bounds"].items()
        if (bounds := random.sample(list(options), random.randint(kind == "Container", 2)))
    ]
    return manifest("v1", "LimitRange", name, spec={"limits": limits})


def quota(random, name):
    """With the status that the controller would have given it."""
    scope = random.choice([{}] * 8 + OPTIONS["scopes"])
    amounts = some(random, OPTIONS["compute"], 1, 3) | (
        {} if scope else some(random, OPTIONS["counts"], 2, 6)
    )
    if "BestEffort" in scope.get("scopes", ()):
        amounts = {"pods": random.choice(OPTIONS["compute"]["pods"])}
    hard, used = ({key: str(pair[index]) for key, pair in amounts.items()} for index in (0, 1))
    return manifest(
        "v1", "ResourceQuota", name, spec={"hard": hard} | scope, status={"hard": hard, "used": used}
    )


def policy(random, name, namespace):
    """A policy and its binding, which holds it to `namespace`."""
    subject = OPTIONS["policies"][
        random.choice(["any", "pods", "pods", "workloads", "workloads", "services"])
    ]
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": subject["resources"]}
    rule["operations"] = random.choice([["CREATE", "UPDATE"]] * 4 + [["*"], ["CREATE"], ["UPDATE"]])
    expressions = [
        each.replace("POD", subject.get("pod", "")) for each in OPTIONS["expressions"][subject["about"]]
    ]
    spec = {
        "failurePolicy": random.choice(["Fail", "Fail", "Ignore"]),
        "matchConstraints": {"resourceRules": [rule]}
        | some(random, OPTIONS["narrowing"], 0, random.random() < 0.4),
        "variables": [{"name": "passes", "expression": random.choice(expressions)}],
        "validations": [
            {"expression": each}
            for each in random.sample([*expressions, *["variables.passes"] * 5], random.randint(1, 2))
        ],
    }
    if random.random() < 0.3:
        spec["matchConditions"] = [{"name": "applies", "expression": random.choice(OPTIONS["conditions"])}]
    binding = {
        "policyName": name,
        "validationActions": random.choice([["Deny"]] * 6 + [["Deny", "Audit"], ["Warn"], ["Audit"]]),
        "matchResources": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}},
    }
    if "params" in str(spec):
        spec["paramKind"] = {"apiVersion": "v1", "kind": "ConfigMap"}
        binding["paramRef"] = random.choice(OPTIONS["parameters"]) | random.choice(
            [{}, {"namespace": namespace}]
        )
        binding["paramRef"]["parameterNotFoundAction"] = random.choice(["Allow", "Deny"])
    return [
        manifest(ADMISSION, "ValidatingAdmissionPolicy", name, spec=spec),
        manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]


def refusing_policy(namespace):
    """A parameter, a policy and its binding, which refuse each new ConfigMap in `namespace`."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
    spec = {
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "params == null"}],
    }
    binding = {
        "policyName": namespace,
        "validationActions": ["Deny"],
        "paramRef": {"name": "rules", "namespace": namespace, "parameterNotFoundAction": "Deny"},
        "matchResources": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}},
    }
    return [
        manifest("v1", "ConfigMap", "rules", metadata={"namespace": namespace}),
        manifest(ADMISSION, "ValidatingAdmissionPolicy", namespace, spec=spec),
        manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", namespace, spec=binding),
    ]
