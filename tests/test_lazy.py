import threading
from concurrent.futures import ThreadPoolExecutor

from presync.lazy import cached_property


class Meeting:
    def __init__(self, barrier):
        self.barrier = barrier

    @cached_property
    def place(self):
        return self.barrier.wait(timeout=30)


def test_instances_do_not_wait_for_each_other_and_each_computes_once():
    barrier = threading.Barrier(2)
    meetings = [Meeting(barrier), Meeting(barrier)]
    with ThreadPoolExecutor(2) as pool:
        places = list(pool.map(lambda meeting: meeting.place, meetings))
    assert sorted(places) == [0, 1]
    barrier.abort()
    assert [meeting.place for meeting in meetings] == places
