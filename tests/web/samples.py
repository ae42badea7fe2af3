"""Sources that the service's tests send."""

from tests.support.programs import EXAMPLES

RELEASE_1 = EXAMPLES / "selector-change" / "release-1"
RELEASE_2 = EXAMPLES / "selector-change" / "release-2"

#: Keeps Helm busy until it is stopped, in little memory.
ENDLESS_TEMPLATE = (
    "{{ range until 30000 }}{{ range until 30000 }}{{ range until 30000 }}{{ end }}{{ end }}{{ end }}"
)


def chart(template, values=""):
    return {
        "Chart.yaml": "{apiVersion: v2, name: sample, version: 1.0.0}",
        "values.yaml": values,
        "templates/all.yaml": template,
    }


def deployment(name="web", namespace=None, *, image="web:1", **labels):
    """It selects by its name and by `labels`."""
    selector = {"app": name} | labels
    pod = {"metadata": {"labels": selector}, "spec": {"containers": [{"name": "main", "image": image}]}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": _metadata(name, namespace),
        "spec": {"replicas": 0, "selector": {"matchLabels": selector}, "template": pod},
    }


def config_map(name="settings", namespace=None, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": _metadata(name, namespace), "data": data}


def _metadata(name, namespace):
    return {"name": name} | ({"namespace": namespace} if namespace else {})


def found(verdict):
    return [(finding["rule"], finding["severity"]) for finding in verdict["findings"]]


def assert_problem(response, status):
    assert response.status == status, response.data
    assert response.headers["Content-Type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["title"]
    return problem
