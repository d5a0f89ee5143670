"""How many jobs to claim. A hold waits for a batch's fences, and a crash leaves them unresolved."""

SMALLEST, LARGEST = 16, 500

_TARGET_SECONDS = 0.03
# Under half of a hold's wait, so that a healthy batch is never taken to have refused one.
_LONGEST_SECONDS = 0.7
# A directory's files go one after another, however many directories go side by side.
_UNLINKS_IN_A_ROW = 30
# A begin mostly waits for other batches' turns, which keeps no hold waiting.
_SHARE_OF_A_BEGIN = 0.2


class BatchSize:
    def __init__(self) -> None:
        self.jobs = SMALLEST
        self._quickest_settling = _LONGEST_SECONDS

    def limit_to(self, jobs: int) -> None:
        self.jobs = min(max(jobs, SMALLEST), LARGEST)

    def learn(
        self, jobs: int, *, beginning: float, erasing: float, settling: float, each_unlink: float
    ) -> None:
        """From how many seconds each part of a batch took."""
        self._quickest_settling = min(self._quickest_settling, settling)
        # A distant database or a slow volume costs this much however small the batch.
        unavoidable = self._quickest_settling + _UNLINKS_IN_A_ROW * each_unlink
        target = min(_TARGET_SECONDS + unavoidable, _LONGEST_SECONDS)
        seconds = max(erasing + settling, _SHARE_OF_A_BEGIN * beginning)
        if seconds > target:
            self.limit_to(round((self.jobs + jobs * target / seconds) / 2))
        elif jobs == self.jobs:
            self.limit_to(round(jobs * min(target / seconds, 3)))
