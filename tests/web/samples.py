"""Sources that the service's tests send."""

from tests.support.objects import deployment, job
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


def narrowed_deployment(name="web", **labels):
    """It selects by `labels` as well as by its name."""
    return deployment(name, selects={"app": name} | labels)


def migration(table, indent="\t"):
    """A Job with a script of 150 lines, of which one names `table`."""
    lines = (
        f"{indent}psql -c 'ALTER TABLE {table if number == 75 else 'items'} ADD COLUMN c{number} text' \n"
        for number in range(150)
    )
    return job(container={"command": ["sh", "-c", "".join(lines)]})


def severities(verdict):
    return [(finding["rule"], finding["severity"]) for finding in verdict["findings"]]


def assert_problem(response, status):
    assert response.status == status, response.data
    assert response.headers["Content-Type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["title"]
    return problem
