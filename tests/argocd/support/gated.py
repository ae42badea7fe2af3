"""Apps under the real controller and the admission gate, and how to see what a sync did."""

import json
import shlex

from presync.model.objects import dig, name_of
from tests.argocd.support.admission import ask, verdict_id
from tests.argocd.support.applications import application, create_namespace
from tests.argocd.support.modes import BROAD, NARROW
from tests.support.objects import claim, config_map, with_spec
from tests.support.programs import eventually
from tests.support.storage import bind

DATA = claim("data")
RUNNING, NARROWED = (with_spec(each, replicas=1) for each in (BROAD, NARROW))
GOOD = [RUNNING, DATA, config_map()]
#: For each harm, the commit that does it and the rule that must say so.
HARMS = {
    "selector": ([NARROWED, DATA, config_map()], "immutable-field"),
    "prune": ([RUNNING, config_map()], "destructive-prune"),
}


class App:
    """An app in a namespace of its own name."""

    def __init__(self, engine, name, content, policy=None, **spec):
        self.engine, self.name = engine, create_namespace(engine.plane, name)
        self.repository = engine.repository(name)
        self.first = self.commit(content)
        source = self.repository.source("app")
        engine.applications.create(application(name, name, source=source, syncPolicy=policy or {}, **spec))

    def commit(self, content):
        return self.repository.commit({"app": content})

    def installed(self):
        if not dig(self.live, "spec", "syncPolicy", "automated"):
            self.engine.wait(self.name, lambda app: dig(app, "status", "sync", "revision"))
            assert not self.engine.request(self.name)
        assert self.ended(self.first)["phase"] == "Succeeded"
        return self

    def with_data(self):
        bind(self.engine.plane, self.name)
        return self

    @property
    def live(self):
        return self.engine.applications.get(self.name)

    def ended(self, revision=None):
        """The state of the operation, once it is over."""

        def is_over(app):
            result = dig(app, "status", "operationState", "syncResult")
            return "operation" not in app and result and revision in (None, result["revision"])

        return self.engine.wait(self.name, is_over)["status"]["operationState"]

    def held(self, revision):
        """The refusal of an automated sync, as the Application shows it."""

        def message(app):
            messages = (each["message"] for each in dig(app, "status", "conditions") or ())
            return next((each for each in messages if f"at {revision}" in each), "")

        self.engine.refresh(self.name)
        return message(self.engine.wait(self.name, message))

    def objects(self):
        """The identity, spec and fate of each object."""
        kinds = "deployments,persistentvolumeclaims,configmaps"
        listed = json.loads(self.engine.plane.kubectl("get", kinds, "-n", self.name, "-o=json").stdout)
        return {
            name_of(each): (
                each["metadata"]["uid"],
                each.get("spec") or each.get("data"),
                each["metadata"].get("deletionTimestamp"),
            )
            for each in listed["items"]
        }

    def verdict_of(self, refusal):
        gate = self.engine.gate
        if refusal:
            return gate.service.get(f"/v1/verdicts/{verdict_id(refusal)}").json()
        return eventually(lambda: gate.verdicts(self.name), "a verdict")[0]

    def try_sync(self, **sync):
        """The gate's verdict on a sync, and how that ends once it is let through in any case."""
        refusal = ask(self.engine.plane, self.name, **sync)
        verdict = self.verdict_of(refusal)
        if refusal:
            command = shlex.split(refusal.rpartition("all the same: ")[2])
            self.engine.plane.run([command])
            assert not ask(self.engine.plane, self.name, **sync)
        return verdict, self.ended(sync.get("revision"))
