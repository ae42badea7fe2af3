"""What `rollout-stuck` reads, and what it says where it may not."""

from presync.config.root import Config
from presync.engines.kubectl import KubectlApplier
from presync.errors import OutOfReachError
from presync.model import kinds
from presync.pipeline import Request, check
from presync.render.sources import TextSource
from presync.state.base import ForwardingState, Query
from tests.rules.rollouts.builders import RULE, app, node, running
from tests.support.checks import as_text, saved
from tests.support.objects import config_map

OLD = app(cpu="100m")
LIVE = [node("a"), OLD, *running(OLD, "a"), *running(app(name="other", cpu="1850m"), "a", namespace="other")]


class Watched(ForwardingState):
    def __init__(self, live, forbidden):
        super().__init__(saved(live))
        self.asked, self._forbidden = set(), forbidden

    def find(self, query):
        self.asked.add(query)
        if query.kind in self._forbidden:
            raise OutOfReachError("this token may not read it")
        return self.inner.find(query)


def judged(desired, live=LIVE, forbidden=()):
    state = Watched(live, forbidden)
    request = Request("shop", "prod", TextSource(as_text([desired])), KubectlApplier(), rules=(RULE,))
    return check(request, state, Config()), state.asked


def test_an_everyday_image_bump_lists_no_pods_of_other_namespaces():
    verdict, asked = judged(app(2, cpu="100m"))
    assert verdict.decision == "allow"
    assert not asked & {Query(kinds.POD), Query(kinds.DEPLOYMENT)}


def test_a_workload_that_grows_or_has_little_room_meets_every_pod():
    assert judged(app(2, cpu="200m"))[0].decision == "warn"
    big = app(cpu="900m")
    live = [node("a"), big, *running(big, "a"), *running(app(name="other", cpu="1"), "a", namespace="other")]
    assert judged(app(2, cpu="900m"), live)[0].decision == "warn"


def test_a_sync_that_makes_no_pod_reads_no_nodes():
    assert Query(kinds.NODE) not in judged(config_map())[1]


def test_forbidden_nodes_are_unchecked_only_if_the_workload_asks_for_more():
    assert judged(app(2, cpu="100m"), forbidden=[kinds.NODE])[0].unchecked == ()
    verdict, _ = judged(app(2, cpu="200m"), forbidden=[kinds.NODE])
    assert [(each.object.kind, each.warns) for each in verdict.unchecked] == [("Node", False)]
