import time

from unlink_worker.breaker import Breaker


def test_a_thread_that_notes_no_progress_is_a_fault_until_it_does(monkeypatch):
    breaker, began = Breaker(), time.monotonic()
    with breaker.watching() as note_progress:
        assert breaker.fault is None
        monkeypatch.setattr(time, "monotonic", lambda: began + 200)
        assert breaker.fault.reason == "VolumeHanging"
        note_progress()
        assert breaker.fault is None
    monkeypatch.setattr(time, "monotonic", lambda: began + 1000)
    assert breaker.fault is None
