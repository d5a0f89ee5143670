import threading
import time
from concurrent.futures import Future

import pytest

from unlink_worker.relay import Relay


def test_steps_that_wait_go_side_by_side_and_each_chain_stays_in_order():
    relay, together, done = Relay(60, most_threads=8), threading.Barrier(8, timeout=30), []
    relay.run(time.sleep, [[0.01]])

    def step(item):
        together.wait()
        done.append(item)
        return item

    chains = [[(chain, place) for place in range(3)] for chain in range(8)]
    assert sorted(relay.run(step, chains)) == [(item, item) for chain in chains for item in chain]
    assert [[item for item in done if item in chain] for chain in chains] == chains


@pytest.mark.parametrize("fails", [False, True])
def test_a_step_that_hangs_goes_on_alone_and_its_chain_goes_on_without_it(fails):
    released = threading.Event()

    def step(item):
        if item == "hangs" and released.wait(30) and fails:
            raise OSError
        return item

    results = dict(Relay(1).run(step, [["first", "hangs", "last"], ["other"]]))
    late = results.pop("hangs")
    assert isinstance(late, Future)
    assert results == {item: item for item in ("first", "last", "other")}
    released.set()
    assert isinstance(late.exception(30), OSError) if fails else late.result(30) == "hangs"
