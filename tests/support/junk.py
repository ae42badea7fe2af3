"""Helpers for tests that put junk in each field of a manifest."""

from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.errors import RenderError
from presync.pipeline import Request, judge, make_plan
from presync.pipeline.policy import select_rules
from presync.render.sources import TextSource
from tests.support.checks import as_text


def paths(value, path=()):
    """The path of every field and item in `value`."""
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def run_rules(desired, state, rules=()):
    """Call the rules directly, so that a crash is raised. Returns False if `desired` does not render."""
    request = Request("shop", "prod", TextSource(as_text(desired)), KubectlApplier(), rules=tuple(rules))
    try:
        plan = make_plan(request, state, Config())
    except RenderError:
        return False
    for rule in select_rules(request.rules):
        list(rule.check(plan))
    judge(request, plan)
    return True
