"""Sources that the service's tests send."""

from tests.support import objects
from tests.support.programs import EXAMPLES

RELEASE_1 = EXAMPLES / "selector-change" / "release-1"
RELEASE_2 = EXAMPLES / "selector-change" / "release-2"

#: For the `service` section, so that a slow machine is not taken for a database outage.
PATIENT = {"databaseTimeoutSeconds": 60}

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
    metadata = namespace and {"namespace": namespace}
    return objects.deployment(name, selects={"app": name} | labels, image=image, metadata=metadata)


def config_map(name="settings", **data):
    return objects.config_map(name, data=data)


def severities(verdict):
    return [(finding["rule"], finding["severity"]) for finding in verdict["findings"]]


def assert_problem(response, status):
    assert response.status == status, response.data
    assert response.headers["Content-Type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["title"]
    return problem
