"""What will make an object, and whether it does so in time."""

import pytest

from tests.rules.references.manifests import (
    BLOCKED,
    NOTED,
    WARNED,
    external_secret,
    helm,
    hook,
    in_wave,
    judged,
    may_write_secrets,
    mounting,
    ours,
    pruning,
    reading,
    verdict_on,
    with_pod,
)
from tests.support.apps import from_cluster, of_release, owned_by
from tests.support.objects import (
    annotated,
    claim,
    cron_job,
    deployment,
    job,
    manifest,
    secret,
    service,
    workload,
)

WEB, USER, LOGIN, OTHER = deployment(), reading(), secret("hunter2-hunter2"), deployment("cart")
EXTERNAL = external_secret("password")
SEALED = manifest("bitnami.com/v1", "SealedSecret", "login", spec={"encryptedData": {"password": "AgB4"}})
MIGRATION = hook(reading(job("web")))


def cluster(name, **spec):
    return manifest("db.example.com/v1", "Cluster", name, spec=spec)


def writer(*arguments, obj=None):
    obj = with_pod(obj or hook(job("make")), {"args": list(arguments)}, serviceAccountName="maker")
    return [obj, *may_write_secrets("maker")]


@pytest.mark.parametrize("producer", [EXTERNAL, SEALED], ids=["external", "sealed"])
@pytest.mark.parametrize("unread", [[], ["Secret"]], ids=["read", "unread"])
def test_a_producer_gives_the_keys_that_it_declares_and_takes_them_along(producer, unread):
    assert verdict_on([USER, producer], [WEB], unread=unread).unchecked == ()
    assert judged([USER, producer], [WEB], unread=unread) == []
    assert judged([USER], of_release("other", producer), unread=unread) == []
    assert judged([reading(key="token"), producer], [WEB], unread=unread) == WARNED
    live = [USER, ours(producer), from_cluster(owned_by(producer, LOGIN))]
    assert judged([USER], live, pruning, unread=unread) == BLOCKED


def test_an_external_secret_that_drops_a_key_or_renames_its_target_is_blocked():
    live = [USER, EXTERNAL, from_cluster(owned_by(EXTERNAL, LOGIN))]
    assert judged([USER, external_secret("token")], live) == BLOCKED
    assert judged([USER, external_secret("password", target={"name": "other"})], live) == BLOCKED
    assert judged([USER, external_secret(dataFrom=[{"extract": {"key": "all"}}])], live) == []


def test_a_secret_may_pass_from_one_supplier_to_another():
    assert judged([USER, EXTERNAL], [USER, ours(LOGIN)], pruning) == []
    assert judged([USER, EXTERNAL], [USER, ours(SEALED)], pruning, unread=["Secret"]) == []
    orphaning = ours(external_secret("password", target={"creationPolicy": "Orphan"}))
    assert judged([USER], [USER, orphaning], pruning, unread=["Secret"]) == []


def test_a_pruned_secret_only_warns_where_a_producer_may_be_unseen():
    unread = ["ExternalSecret.external-secrets.io"]
    assert judged([USER], [USER, ours(LOGIN)], pruning, unread=unread) == WARNED


def test_a_producer_that_fails_makes_nothing():
    failing = EXTERNAL | {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    assert judged([USER], of_release("other", failing)) == WARNED


def test_certificates_come_from_cert_manager_and_from_annotations():
    user, tls = reading(key="tls.crt"), {"secretName": "login"}
    ingress = manifest("networking.k8s.io/v1", "Ingress", "web", spec={"tls": [tls]})
    marks = {"service.beta.openshift.io/serving-cert-secret-name": "login"}
    assert judged([user, manifest("cert-manager.io/v1", "Certificate", "web", spec=tls)]) == []
    assert judged([user, annotated(ingress, {"cert-manager.io/cluster-issuer": "acme"})]) == []
    assert judged([user, annotated(service("web", {"app": "web"}), marks)]) == []
    assert judged([user, ingress]) == WARNED


def test_a_provider_class_makes_its_secret_only_if_it_is_mounted():
    spec = {"secretObjects": [{"secretName": "login", "data": [{"key": "password"}]}]}
    provider = manifest("secrets-store.csi.x-k8s.io/v1", "SecretProviderClass", "vault", spec=spec)
    csi = {"driver": "secrets-store.csi.k8s.io", "volumeAttributes": {"secretProviderClass": "vault"}}
    assert judged([mounting(USER, csi=csi), provider]) == []
    assert judged([USER, provider]) == WARNED
    assert judged([mounting(csi=csi)]) == WARNED


def test_the_token_controller_fills_a_token_secret():
    token = manifest("v1", "Secret", "login", type="kubernetes.io/service-account-token")
    token = annotated(token, {"kubernetes.io/service-account.name": "web"})
    assert judged([reading(key="token"), token]) == []
    assert judged([USER, token]) == WARNED


def test_a_stateful_set_makes_the_claims_of_its_ordinals():
    database = workload("db", {"app": "db"}, kind="StatefulSet", volumeClaimTemplates=[claim("files")])
    shadowed = mounting(database, persistentVolumeClaim={"claimName": "unused"})
    first, second = (mounting(persistentVolumeClaim={"claimName": f"files-db-{n}"}) for n in (0, 1))
    assert judged([shadowed, first]) == []
    assert judged([database, second]) == WARNED


def test_a_workload_that_may_write_secrets_counts_by_what_it_names():
    assert judged([USER, *writer("--secret-name=login")]) == []
    assert judged([USER, *writer("init")]) == NOTED
    assert judged([USER, writer("--secret-name=login")[0]]) == WARNED
    assert judged([USER, writer()[0], *may_write_secrets("maker", "update", resourceNames=["login"])]) == []
    assert judged([USER, reading(OTHER, "tls"), *writer("--secret-name=tls")]) == WARNED
    operator = writer(obj=OTHER)
    assert judged([USER, *operator]) == NOTED
    assert judged([USER, *operator], [WEB, *operator]) == WARNED


def test_a_hook_that_does_not_run_in_this_sync_makes_nothing():
    once = writer("login", obj=hook(job("make"), "pre-install"))
    assert judged([USER, *once], [], helm) == []
    assert judged([USER, *once], [WEB], helm) == WARNED


def test_an_operator_counts_by_the_name_and_the_spec_of_its_resource():
    assert judged([reading(WEB, "pg-app"), cluster("pg")]) == []
    assert judged([USER, cluster("pg", connection={"secret": "login"})]) == []
    assert judged([USER, cluster("pg")]) == NOTED
    assert judged([USER, cluster("pg")], [WEB, cluster("pg")]) == WARNED
    made = from_cluster(owned_by(cluster("pg"), LOGIN))
    assert judged([USER], [USER, ours(cluster("pg")), made], pruning) == BLOCKED


@pytest.mark.parametrize("source", [LOGIN, EXTERNAL], ids=["Secret", "ExternalSecret"])
def test_a_hook_cannot_wait_for_what_comes_after_it(source):
    assert judged([MIGRATION, source], [], helm) == BLOCKED
    assert judged([MIGRATION, source]) == WARNED
    assert judged([MIGRATION, source], [], helm, unread=["Secret"]) == WARNED
    assert judged([MIGRATION, hook(source, weight=1)], [], helm) == BLOCKED
    assert judged([MIGRATION, hook(source, weight=-1)], [], helm) == []
    assert judged([MIGRATION, source], [source, LOGIN], helm) == []
    assert judged([MIGRATION, source, OTHER], [source, OTHER], unread=["Secret"]) == []
    assert judged([hook(MIGRATION, "post-install,pre-upgrade"), source], [], helm) == []


def test_a_hook_does_not_see_the_key_that_the_upgrade_adds():
    upgrade = [hook(MIGRATION, "post-install,pre-upgrade"), LOGIN]
    (finding,) = verdict_on(upgrade, [secret("hunter2-hunter2", key="old")], helm).findings
    assert finding.severity == "block"
    assert "the key password of Secret login" in finding.message


def test_a_wave_waits_for_its_workloads_but_for_no_cron_job():
    assert judged([USER, in_wave(LOGIN, 1)]) == WARNED
    assert judged([USER, in_wave(LOGIN, -1)]) == []
    assert judged([USER, in_wave(LOGIN, 1)], [], helm) == []
    assert judged([reading(cron_job()), in_wave(LOGIN, 1)]) == []
    assert judged([USER, *writer("login", obj=hook(job("make"), "post-install"))]) == WARNED


def test_a_hook_that_is_deleted_on_success_serves_only_its_own_phase():
    fleeting = hook(LOGIN, weight=-1, policy="hook-succeeded")
    assert judged([MIGRATION, fleeting], [], helm) == []
    assert judged([USER, fleeting], [], helm) == WARNED
    assert judged([hook(MIGRATION, "post-install"), fleeting], [], helm) == WARNED
    assert judged([hook(MIGRATION, "post-install"), fleeting]) == []
