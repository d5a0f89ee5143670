"""The person on call, who changes nothing but through the documented commands."""

import math

from tests.db.soak.history import every

_WAITS = "select from artifact_deletion_jobs where last_error_class = %s and status = %s limit 1"


class Responder:
    def __init__(self, site, history):
        self._site, self._history = site, history
        self._answered_writes = 0

    def settle_the_dead(self):
        owners = {fence.worker_id for fence in self._site.unresolved()}
        for owner in owners & self._history.deaths.keys():
            self._site.settle(owner, "--yes", exits=None)

    def sees_all_paused(self):
        return self._site.fence_db("status", "--json", exits=None).json["paused"]

    def knows_of_a_refusal(self):
        """Of a hold, or of a change of owner. Any other pause is left to show as a fault."""
        is_unanswered = any(pause.end == math.inf for pause in every(self._history.pauses))
        return is_unanswered or len(self._history.failed_writes) > self._answered_writes

    def resume_tenants(self):
        self._answered_writes = len(self._history.failed_writes)
        for pause in every(self._history.pauses):
            pause.close()
        if paused := self._site.paused_tenants():
            self._site.resume(*(f"--tenant={name}" for name in paused))

    def decide_on_waiting_jobs(self):
        """Only while the whole volume is mounted."""
        self._decide("file_missing", "available", "confirm-missing")
        self._decide("file_differs", "available", "dismiss", "--cause=file_differs")
        # The application's own rule: a job whose lease lapses too often is given up.
        self._decide("lease_expired", "dead_letter", "retry", "--cause=lease_expired")

    def _decide(self, cause, status, *command):
        if self._site.rows(_WAITS, cause, status):
            signed = ["--by", "responder", "--reason", "The mount was checked", "--yes"]
            self._site.unlink_worker("jobs", *command, *signed, exits=None)
