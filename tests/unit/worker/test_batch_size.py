import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fence_db.protocol.batches import Job
from unlink_worker.batch_size import LARGEST, SMALLEST, BatchSize


def settle_on(fenced_seconds, each_unlink):
    size = BatchSize()
    for _ in range(30):
        erasing = fenced_seconds(size.jobs)
        size.learn(
            size.jobs, beginning=0.01, erasing=erasing, settling=0.002, each_unlink=each_unlink
        )
    return size.jobs


def test_on_a_local_disk_the_fences_last_about_as_long_as_they_should():
    assert settle_on(lambda jobs: jobs * 0.0001, each_unlink=0) == pytest.approx(200, abs=5)


def test_on_a_busy_machine_a_batch_stays_worth_its_cost():
    assert settle_on(lambda jobs: jobs * 0.002, each_unlink=0) == 100


def test_a_slow_volume_gets_the_largest_batch_if_its_directories_go_side_by_side():
    assert settle_on(lambda _: 10 * 0.04, each_unlink=0.04) == LARGEST


def test_a_slow_volume_with_one_directory_keeps_no_hold_waiting_for_a_second():
    assert 0.5 < 0.04 * settle_on(lambda jobs: jobs * 0.04, each_unlink=0.04) < 1


@settings(derandomize=True, deadline=None)
@given(claimed=st.integers(0, 2 * LARGEST), wanted=st.integers(0, 2 * LARGEST))
def test_a_claim_is_divided_whole_into_batches_near_the_size(claimed, wanted):
    jobs = [Job(str(n), str(n % 7), None, f"{n % 50}/{n}", *[None] * 6) for n in range(claimed)]
    size = BatchSize()
    size.learn_reading(8 * wanted)
    batches = size.divide(jobs)
    assert sorted(job for batch in batches for job in batch) == sorted(jobs)
    assert all(0 < len(batch) <= min(1.5 * size.jobs, LARGEST) for batch in batches)


@pytest.mark.parametrize(("each_unlink", "directories"), [(0.0001, 50), (0.03, 100)])
def test_a_slow_volumes_batch_takes_a_few_files_from_every_directory(each_unlink, directories):
    jobs = [Job(str(n), "", None, f"{n // 10:03}/{n}", *[None] * 6) for n in range(1000)]
    size = BatchSize()
    size.learn(SMALLEST, beginning=0.01, erasing=0.1, settling=0.002, each_unlink=each_unlink)
    size.jobs = LARGEST
    assert [len({job.path[:3] for job in batch}) for batch in size.divide(jobs)] == [
        directories
    ] * 2
