"""How many jobs to fence at once. A hold waits for them, and a crash leaves them unresolved."""

from math import ceil

from fence_db.protocol.batches import Job

# The application's begin takes locks for each job, and they must fit a small server's lock table.
SMALLEST, LARGEST = 16, 500

# From the fences' commit to their settlement.
_TARGET_SECONDS = 0.02
# Under half of a hold's wait, so that a healthy batch is never taken to have refused one.
_LONGEST_SECONDS = 0.9
# A directory's files go one after another, however many directories go side by side.
_UNLINKS_IN_A_ROW = 30
# From here on it pays to take a few files from each of many directories.
_SLOW_UNLINK = 0.002
# On a busy machine, smaller batches would only make it busier.
_WORTHWHILE = 100


class BatchSize:
    def __init__(self) -> None:
        self.jobs = SMALLEST
        self._quickest_settling = self._last_fenced = _LONGEST_SECONDS
        self._each_unlink = 0.0

    @property
    def to_claim(self) -> int:
        """About two seconds' work. A network volume soon forgets what the inspection looked up."""
        batches = max(int(2 / self._last_fenced), 1) if self.jobs >= _WORTHWHILE else 1
        return min(batches * self.jobs, 2 * LARGEST)

    @property
    def is_volume_slow(self) -> bool:
        return self._each_unlink > _SLOW_UNLINK

    def divide(self, claimed: list[Job]) -> list[list[Job]]:
        """Into even batches, each with few tenants and directories, unless the volume is slow."""
        jobs = sorted(claimed, key=lambda job: (job.installation, job.path))
        count = max(round(len(jobs) / self.jobs), ceil(len(jobs) / LARGEST))
        if self.is_volume_slow:
            return [jobs[n::count] for n in range(count)]
        return [jobs[n * len(jobs) // count : (n + 1) * len(jobs) // count] for n in range(count)]

    def learn_reading(self, jobs: int) -> None:
        """Only so many were read in all the time allowed. The next claim takes a small part."""
        self._limit_to(jobs // 8)

    def learn(
        self, jobs: int, *, beginning: float, erasing: float, settling: float, each_unlink: float
    ) -> None:
        """From how many seconds each part of a batch took."""
        self._each_unlink = each_unlink
        self._quickest_settling = min(self._quickest_settling, settling)
        # A distant database or a slow volume costs this much however small the batch.
        unavoidable = self._quickest_settling + _UNLINKS_IN_A_ROW * each_unlink
        self._last_fenced = fenced = erasing + settling
        wanted = max(jobs * (_TARGET_SECONDS + unavoidable) / fenced, _WORTHWHILE)
        fitting = round(min(wanted, jobs * _LONGEST_SECONDS / max(fenced, beginning), 3 * jobs))
        if fitting < jobs:
            self._limit_to((self.jobs + fitting) // 2)
        elif 2 * jobs > self.jobs:
            self._limit_to(fitting)

    def _limit_to(self, jobs: int) -> None:
        self.jobs = min(max(jobs, SMALLEST), LARGEST)
