"""A program written against 9d7b93e. It is never edited: every later release must run it as it is.

Usage: program.py SNAPSHOT STATE_DIR. It prints what it finds as JSON, and adds one verdict to the history.
"""

import json
import sys
from pathlib import Path

import presync.predict.plan
from presync.argocd import annotations, globs
from presync.flux.foresight import Foresight
from presync.model.treatment import Method, Treatment
from presync.predict.applier import Applier
from presync.predict.assume import Assumption, saved_state
from presync.predict.hooks import any_hook
from presync.predict.modes import applier_for
from presync.render.base import Manifest, Render
from presync.render.redact import redact
from presync.render.yaml.stream import Reader
from presync.rules.moments import Moment
from presync.rules.selectors.neighbourhood import Neighbourhood
from presync.web.environment import Environment

from presync.cli.options import saved_destination
from presync.config.root import Config
from presync.model.findings import Finding, Severity
from presync.model.kinds import CLAIM, DEPLOYMENT
from presync.pipeline import Request, check, judge, make_plan
from presync.report.text import plain_text
from presync.rules.base import Rule
from presync.state.base import Query
from presync.state.clusters import Clusters
from presync.store.records import App, Search
from presync.web.app import create_app
from presync.web.service import Service

WEB = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web, tier: front}}
  template:
    metadata: {labels: {app: web, tier: front}}
    spec: {containers: [{name: main, image: "web:1"}]}
"""


class OwnSource:
    def render(self, target):
        return Render(tuple(Manifest(each.value) for each in Reader(target.settings).documents(WEB)))


class OwnApplier(Applier):
    def treat(self, manifest, live):
        return Treatment(manifest=manifest.object, method=Method.CLIENT, manager="ours")

    def tracked(self, state, rendered):
        return [presync.model.objects.key_of(claim) for claim in state.find(Query(CLAIM, "prod"))]

    def prunes(self, live):
        return True


def updates(plan):
    for step in plan.steps:
        if step.action is presync.predict.plan.Action.UPDATE:
            yield Finding("ours", Severity.NOTE, step.ref, step.treatment.manager)


def blocks(verdict):
    return [[each.rule, str(each.object)] for each in verdict.findings if each.severity is Severity.BLOCK]


config, found = Config(service={"retention": {"days": 36500}}), {}
destination = saved_destination([Path(sys.argv[1])], config, namespace="prod")
state = destination.read()

request = Request(app="shop", namespace="prod", source=OwnSource(), applier=OwnApplier())
plan = make_plan(request, state, config)
found["own applier"] = blocks(judge(request, plan))
found["own rule"] = [each.message for each in Rule("ours", "", "note", "", "", updates).check(plan)]
found["selector after"] = Moment.after(plan).all((DEPLOYMENT,), "prod")[0]["spec"]["selector"]
found["workloads"] = [str(key) for key in Neighbourhood(plan, "prod").before.workloads]

for mode in ("client", "server"):
    applier = applier_for(mode, app="shop", namespace="prod", settings=config.render, force=True)
    found[mode] = blocks(check(Request("shop", "prod", OwnSource(), applier), state, config))

empty = Foresight(saved_state([], Assumption(namespace="prod")), brought={}, dropped={}, certain=True)
found["first install"] = plain_text(check(request, empty, config)).splitlines()[0]

hook = {"metadata": {"annotations": {annotations.HOOK: "PreSync"}}}
found["hook"] = [annotations.is_hook(hook), annotations.runs_in_a_sync(hook), any_hook(hook).deleted_first]
found["text"] = [globs.matches("{a,b}/*", "b/c/d"), redact("bad: hunter2-value", ["hunter2-value"])]

service = Service(config, Clusters(config, destination), Environment(state_dir=sys.argv[2]), loopback=True)
service.open()
client = create_app(service).test_client()
found["history"] = [record.verdict().to_json() for record in service.history.records(Search())]
found["pages"] = [client.get(f"/verdicts/{each['id']}").status_code for each in found["history"]]
found["apps"] = [
    [isinstance(app, App), app.latest.app, bool(app.held_since)] for app in service.history.apps()
]
answer = client.post(
    "/v1/checks", json={"app": "shop", "namespace": "prod", "manifests": WEB, "force": False}
)
found["route"] = [answer.status_code, answer.json["decision"], answer.headers["Presync-History"]]
found["metric"] = service.registry.get_sample_value(
    "presync_verdicts_total", {"engine": "api", "decision": "block"}
)
service.close()

json.dump(found, sys.stdout, indent=1)
