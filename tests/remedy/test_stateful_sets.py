import pytest

from tests.support.admission import limit_range
from tests.support.objects import claim, service, storage_class, workload
from tests.support.programs import eventually

DB = {"app": "db"}
DELETES = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}


def database(*claims, selects=DB, **fields):
    fields = {"replicas": 2, "volumeClaimTemplates": list(claims)} | fields
    return [workload("db", selects, kind="StatefulSet", **fields), service("db", DB)]


def install_class(app, expands):
    app.sync([storage_class(app.namespace, allowVolumeExpansion=expands)])
    return {"storageClassName": app.namespace}


def install(app, objects):
    app.install(objects)
    eventually(lambda: all(each["status"]["phase"] == "Bound" for each in app.claims().values()), "binding")


def sizes(app):
    return {name: each["spec"]["resources"]["requests"]["storage"] for name, each in app.claims().items()}


def test_claims_grow_with_no_restart_even_those_of_ordinals_scaled_away(app):
    growing = install_class(app, expands=True)
    install(app, database(claim(**growing), replicas=3, **DELETES))
    install(app, database(claim(**growing), **DELETES))
    outcome = app.follow(database(claim(size="2Gi", **growing), **DELETES))
    assert outcome.findings[0]["field"] == "spec.volumeClaimTemplates[0].spec.resources.requests.storage"
    assert (outcome.disruptions, outcome.kept) == ({"db": "none"}, {"db"})
    assert sizes(app) == {f"data-db-{ordinal}": "2Gi" for ordinal in range(3)}


def test_what_cannot_be_done_in_place_gets_no_commands(app):
    fixed = install_class(app, expands=False)
    install(app, database(claim(size="2Gi", **fixed), replicas=1))
    for changed, disruption, why in [
        (claim(size="3Gi", **fixed), "downtime", "lacks allowVolumeExpansion"),
        (claim(size="1Gi", **fixed), "downtime", "shrinks"),
        (claim("store", "2Gi", **fixed), "data-loss", "new, empty volumes"),
    ]:
        (finding,) = app.blocks(database(changed, replicas=1))
        remedy = finding["remedy"]
        assert (remedy["commands"], remedy["disruption"]) == ([], disruption)
        assert remedy["summary"].startswith("No safe way")
        assert why in remedy["summary"]


def test_a_template_whose_claims_were_refused_may_shrink(app):
    app.sync([limit_range("PersistentVolumeClaim", max={"storage": "5Gi"}), *database(claim(size="8Gi"))])
    (finding,) = app.blocks(database(claim(size="4Gi")))
    assert finding["remedy"]["disruption"] == "none"
    assert "--cascade=orphan" in str(finding["remedy"]["commands"])


def test_an_added_claim_replaces_the_pods_one_by_one(app):
    install(app, database(claim()))
    outcome = app.follow(database(claim(), claim("logs")))
    assert (outcome.disruptions, outcome.replaced, outcome.gaps) == ({"db": "rolling-restart"}, {"db"}, set())
    assert sizes(app).keys() == {"data-db-0", "data-db-1", "logs-db-0", "logs-db-1"}


def test_a_dropped_claim_stays_and_restarts_nothing(app):
    install(app, database(claim(), claim("logs"), **DELETES))
    outcome = app.follow(database(claim(), **DELETES))
    assert (outcome.disruptions, outcome.kept) == ({"db": "none"}, {"db"})


@pytest.mark.parametrize("strategy", ["RollingUpdate", "OnDelete"])
def test_a_new_service_name_reaches_the_pods(app, strategy):
    install(app, database(updateStrategy={"type": strategy}))
    outcome = app.follow(database(updateStrategy={"type": strategy}, serviceName="peers"))
    assert (outcome.disruptions, outcome.replaced, outcome.gaps) == ({"db": "rolling-restart"}, {"db"}, set())
    assert {pod["spec"]["subdomain"] for pod in app.pods()} == {"peers"}


def test_a_new_pod_management_policy_restarts_nothing(app):
    install(app, database(claim()))
    outcome = app.follow(database(claim(), podManagementPolicy="Parallel"))
    assert (outcome.disruptions, outcome.kept) == ({"db": "none"}, {"db"})


def test_several_changes_at_once_get_one_remedy(app):
    growing = install_class(app, expands=True)
    install(app, database(claim(**growing), **DELETES))
    claims = (claim(size="2Gi", **growing), claim("logs"))
    outcome = app.follow(database(*claims, selects=DB | {"role": "main"}, serviceName="peers", **DELETES))
    assert [finding["field"] for finding in outcome.findings] == ["spec.selector"]
    assert (outcome.disruptions, outcome.replaced, outcome.gaps) == ({"db": "rolling-restart"}, {"db"}, set())
    assert sizes(app) == {"data-db-0": "2Gi", "data-db-1": "2Gi", "logs-db-0": "1Gi", "logs-db-1": "1Gi"}


def test_a_chart_version_in_a_claim_template_warns_first_and_then_blocks(app):
    def release(version):
        return database(claim(labels={"helm.sh/chart": f"db-{version}"}))

    assert [(each["rule"], each["severity"]) for each in app.check(release("1.0.0"))["findings"]] == [
        ("volatile-immutable", "warn")
    ]
    install(app, release("1.0.0"))
    (finding,) = app.check(release("1.1.0"))["findings"]
    assert finding["field"] == "spec.volumeClaimTemplates[0].metadata.labels[helm.sh/chart]"
    assert finding["remedy"]["summary"].startswith("Pin helm.sh/chart=db-1.0.0")
    outcome = app.follow(release("1.1.0"))
    assert (outcome.disruptions, outcome.kept) == ({"db": "none"}, {"db"})
