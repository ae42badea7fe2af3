"""How an Application's settings, and those of `argocd-cm`, shape the plan."""

import json

import pytest

from presync.apiserver.tables import builtin_catalog
from presync.config.root import Config
from presync.engines.argocd.application import Application, Sync
from presync.engines.argocd.applier import ArgocdApplier
from presync.engines.argocd.installation import Installation
from presync.engines.argocd.orphans import with_orphans_spared
from presync.engines.argocd.self_heal import SelfHeal
from presync.engines.argocd.tracking import Tracking
from presync.gates.argocd.sources import AsSynced, PluginSource
from presync.model.hooks import ARGOCD_HOOK
from presync.model.markers import ARGOCD_SYNC_OPTIONS
from presync.model.objects import Key, in_namespace, key_of, name_of
from presync.model.paths import replaced
from presync.model.version import NEWEST_MEASURED
from presync.pipeline import Request, judge, make_plan
from presync.state.saved import SavedState
from tests.argocd.support.applications import HOME, application
from tests.argocd.support.modes import BROAD, NARROW, ONLY_CHANGED, RESPECT, SSA, ignoring, suspended_job
from tests.argocd.support.story import SELF_HEALING
from tests.support.checks import found, online, saved
from tests.support.objects import annotated, config_map, crd, manifest

APP = application("shop", "prod")


def owned(obj, app="shop", tracking=None):
    return (tracking or Tracking()).stamped(in_namespace(obj, "prod"), app, "prod")


def home_state(*objects):
    return SavedState(objects, builtin_catalog(NEWEST_MEASURED))


def judged(desired, live=(), sync=None, *, app=APP, settings=None):
    """The plan and its verdict."""
    config, found = Config(), Application(app, HOME)
    home = home_state(config_map("argocd-cm", metadata={"namespace": HOME}, data=settings or {}))
    installation = Installation.read(home, config)
    applier = ArgocdApplier(found, sync or Sync(), installation, SelfHeal(found, home, installation.tracking))
    source = AsSynced(
        PluginSource(desired, found), lambda kind: installation.excludes(kind, "https://one.test")
    )
    request = Request("shop", "prod", source, applier)
    plan = make_plan(request, saved(live), config)
    return plan, judge(request, plan)


def actions(plan):
    return {step.key.name: step.action for step in plan.steps}


def blocks(verdict):
    return [finding.rule for finding in verdict.findings if finding.severity == "block"]


@pytest.mark.parametrize(
    "settings",
    [
        {"resource.customizations.ignoreDifferences.apps_Deployment": "jsonPointers: [/spec/selector]"},
        {"resource.customizations.ignoreDifferences.all": "jqPathExpressions: [.spec.selector]"},
        {"resource.customizations": "apps/*:\n  ignoreDifferences: |\n    jsonPointers: [/spec/selector]"},
    ],
)
def test_ignore_rules_of_the_installation_are_respected(settings):
    assert blocks(judged([NARROW], [owned(BROAD)], settings=settings)[1]) == ["immutable-field"]
    assert not blocks(judged([NARROW], [owned(BROAD)], Sync((RESPECT,)), settings=settings)[1])


@pytest.mark.parametrize("scope", [{"name": "other"}, {"namespace": "other"}, {"group": ""}, {"kind": "S*"}])
def test_an_ignore_rule_covers_only_its_own_objects(scope):
    rules = [ignoring("Deployment", jsonPointers=["/spec/selector"])[0] | scope]
    app = application("shop", "prod", ignoreDifferences=rules)
    assert blocks(judged([NARROW], [owned(BROAD)], Sync((RESPECT,)), app=app)[1]) == ["immutable-field"]


def test_an_ignore_rule_that_cannot_be_evaluated_warns_and_never_blocks():
    rules = ignoring("Deployment", jqPathExpressions=['.spec.selector | recurse | select(type == "string")'])
    app = application("shop", "prod", ignoreDifferences=list(rules))
    verdict = judged([NARROW], [owned(BROAD)], Sync((RESPECT,)), app=app)[1]
    assert verdict.decision == "warn"
    assert any("took it to cover all of spec.selector" in entry.reason for entry in verdict.unchecked)


def test_only_the_apps_own_objects_are_pruned():
    def named(name):
        return BROAD | {"metadata": {"name": name}}

    parent = {"apiVersion": "v1", "kind": "Node", "name": "n", "uid": "1"}
    live = [
        owned(named("own")),
        owned(config_map("listed")),
        owned(config_map("taken-since"), "rival"),
        owned(named("rival"), "rival"),
        owned(named("original")) | {"metadata": owned(named("original"))["metadata"] | {"name": "copy"}},
        owned(annotated(named("old-hook"), {ARGOCD_HOOK: "PreSync"})),
        owned(named("child") | {"metadata": {"name": "child", "ownerReferences": [parent]}}),
        owned(annotated(named("spared"), {ARGOCD_SYNC_OPTIONS: "Validate=false, Prune=false"})),
    ]
    listed = [key_of(obj)._asdict() for obj in live[1:3]]
    plan, _ = judged([config_map()], live, Sync(prune=True), app=APP | {"status": {"resources": listed}})
    assert actions(plan) == {"settings": "create", "own": "prune", "listed": "prune", "spared": "leave"}


def test_a_selective_sync_leaves_other_objects_and_all_hooks():
    hook = annotated(config_map("hook"), {ARGOCD_HOOK: "PreSync"})
    sync = Sync(resources=(Key("", "ConfigMap", "", "settings"),))
    plan, verdict = judged([config_map(), NARROW, hook], [owned(BROAD)], sync)
    assert actions(plan) == {"settings": "create", "subject": "leave", "hook": "leave"}
    assert not blocks(verdict)


@pytest.mark.parametrize(
    ("annotations", "action"),
    [
        ({ARGOCD_HOOK: "PostSync"}, "create"),
        ({ARGOCD_HOOK: "SyncFail"}, "leave"),
        ({ARGOCD_HOOK: "PreDelete", "helm.sh/hook": "pre-install"}, "leave"),
        ({ARGOCD_HOOK: "Misspelt", "helm.sh/hook": "post-upgrade"}, "create"),
        ({"helm.sh/hook": "test"}, "leave"),
        ({"helm.sh/hook": "crd-install"}, "create"),
    ],
)
def test_only_the_hooks_of_a_good_sync_are_created(annotations, action):
    assert actions(judged([annotated(config_map(), annotations)])[0]) == {"settings": action}


def test_an_object_may_opt_out_of_server_side_apply():
    plan, _ = judged(
        [config_map(), annotated(BROAD, {ARGOCD_SYNC_OPTIONS: "ServerSideApply=false"})], sync=Sync((SSA,))
    )
    assert [step.treatment.method for step in plan.steps] == ["server", "client"]


def test_another_apps_object_blocks_only_with_fail_on_shared_resource():
    live = [owned(config_map(), "rival")]
    assert judged([config_map()], live)[1].decision == "warn"
    assert blocks(judged([config_map()], live, Sync(("FailOnSharedResource=true",)))[1]) == [
        "ownership-conflict"
    ]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, ["settings", "subject"]),
        ({"resource.exclusions": "- {apiGroups: [apps], clusters: ['https://one.*']}"}, ["settings"]),
        (
            {"resource.exclusions": "- {apiGroups: [apps], clusters: ['https://two.*']}"},
            ["settings", "subject"],
        ),
        ({"resource.inclusions": "- {kinds: [Deployment]}"}, ["subject"]),
    ],
)
def test_excluded_kinds_are_not_part_of_the_sync(settings, kept):
    lease = manifest("coordination.k8s.io/v1", "Lease", "lease")
    assert list(actions(judged([config_map(), BROAD, lease], settings=settings)[0])) == kept


def test_label_tracking_warns_when_it_takes_a_service_from_its_monitor():
    instance = {"app.kubernetes.io/instance": "release"}
    service = manifest("v1", "Service", "web", metadata={"labels": instance}, spec={"ports": [{"port": 80}]})
    monitor = manifest(
        "monitoring.coreos.com/v1", "ServiceMonitor", "web", spec={"selector": {"matchLabels": instance}}
    )
    live = [crd("monitoring.coreos.com", "ServiceMonitor")]
    assert judged([service, monitor], live)[1].decision == "allow"
    verdict = judged([service, monitor], live, settings={"application.resourceTrackingMethod": "label"})[1]
    assert [(each.severity, each.object.kind) for each in verdict.findings] == [("warn", "ServiceMonitor")]


def test_another_installations_objects_are_not_the_apps():
    theirs = owned(BROAD, tracking=Tracking(installation="theirs"))
    for installation, pruned in (("ours", False), ("theirs", True)):
        plan, _ = judged(
            [config_map()], [theirs], Sync(prune=True), settings={"installationID": installation}
        )
        assert ("subject" in actions(plan)) is pruned


@pytest.mark.parametrize("junk", [None, 5, "x", [None], {"x": None}])
def test_objects_of_any_shape_get_a_verdict(junk):
    rules = ignoring("*", "*", jsonPointers=["/spec/template/0/x", ""], jqPathExpressions=[".spec[][]"])
    app = application("shop", "prod", ignoreDifferences=[*rules, junk], syncPolicy=junk) | {"status": junk}
    desired = [BROAD | {"spec": junk}, config_map(metadata={"annotations": junk, "labels": junk})]
    live = [owned(BROAD), owned(config_map())]
    assert len(judged(desired, live, Sync((RESPECT, ONLY_CHANGED)), app=app)[0].steps) == 2


def patches(commands):
    return [(command[3], json.loads(command[-1])["spec"]) for command in commands]


def test_an_app_that_does_not_heal_itself_is_not_paused():
    for automated in (None, {"prune": True}, {"selfHeal": True, "enabled": False}):
        app = Application(application("shop", "prod", syncPolicy={"automated": automated}), HOME)
        assert not SelfHeal(app, home_state(), Tracking()).pause().commands


def test_the_pause_starts_at_the_outermost_manager_and_restores_what_was_there():
    def managed(obj, parent):
        return Tracking().stamped(obj, parent, HOME)

    root = managed(application("root", HOME, syncPolicy=SELF_HEALING), "root")
    generator = manifest(
        "argoproj.io/v1alpha1", "ApplicationSet", "all", metadata={"namespace": HOME}, spec={}
    )
    child = application("shop", "prod", syncPolicy=SELF_HEALING)
    child["metadata"]["ownerReferences"] = [{"kind": "ApplicationSet", "name": name_of(generator)}]

    pause = SelfHeal(
        Application(child, HOME), home_state(root, managed(generator, "root")), Tracking()
    ).pause()

    off, on = ({"syncPolicy": {"automated": {"selfHeal": value}}} for value in (False, True))
    first, (name, exceptions), last = patches(pause.commands)
    assert (first, name, last) == (("root", off), "all", ("shop", off))
    assert [each.get("name") for each in exceptions["ignoreApplicationDifferences"]] == ["shop"]
    assert patches(pause.after) == [
        ("shop", on),
        ("all", {"ignoreApplicationDifferences": None}),
        ("root", on),
    ]


def test_the_pause_of_a_shared_application_set_names_no_other_app(replay, namespace):
    theirs = [{"name": "another-team", "jsonPointers": ["/spec/source/targetRevision"]}]
    spec = {"ignoreApplicationDifferences": theirs}
    replay.plane.apply(
        [manifest("argoproj.io/v1alpha1", "ApplicationSet", "all", spec=spec)], "-n", namespace
    )
    child = application("shop", "prod", home=namespace, syncPolicy=SELF_HEALING)
    child["metadata"]["ownerReferences"] = [{"kind": "ApplicationSet", "name": "all"}]

    def generator():
        return replay.plane.client.get(
            f"/apis/argoproj.io/v1alpha1/namespaces/{namespace}/applicationsets/all"
        )

    # The second verdict is one that is given while the first one's pause holds.
    for _ in range(2):
        pause = SelfHeal(Application(child, namespace), home_state(generator()), Tracking()).pause()
        assert "another-team" not in repr(pause)
        replay.plane.run(pause.commands[:1])
        assert [each["name"] for each in generator()["spec"]["ignoreApplicationDifferences"]] == [
            "another-team",
            "shop",
        ]
    replay.plane.run(pause.after[1:])
    assert generator()["spec"] == spec


def test_under_label_tracking_a_remedy_marks_its_orphans_first():
    running = replaced(BROAD, ("spec", "replicas"), 2)
    finding = judged([NARROW], [owned(running)])[1].findings[0]
    assert with_orphans_spared(finding, Tracking(), "shop") == finding

    commands = with_orphans_spared(finding, Tracking("label"), "shop").remedy.commands

    orphaning = next(index for index, command in enumerate(commands) if "--cascade=orphan" in command)
    assert " ".join(commands[orphaning - 1]) == (
        f"kubectl annotate replicaset -l app.kubernetes.io/instance=shop {ARGOCD_SYNC_OPTIONS}=Prune=false "
        "--overwrite -n prod"
    )


def test_the_command_line_follows_an_objects_sync_options_in_argocd_mode(plane, namespace):
    def marked(obj, options):
        return annotated(obj, {ARGOCD_SYNC_OPTIONS: options})

    plane.apply([suspended_job("job:1")], "-n", namespace)
    large = config_map(data={"text": "x" * 300_000})
    desired = [
        marked(suspended_job("job:2"), "Force=true,Replace=true"),
        marked(large, "ServerSideApply=true"),
    ]

    assert len(found(online(plane, desired, namespace), "block")) == 2
    assert found(online(plane, desired, namespace, "--apply-mode=argocd"), "block") == []
