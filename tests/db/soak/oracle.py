"""Judges a run by the times of unlinks, of commits, and of what the clients were told."""

from bisect import bisect
from collections import defaultdict
from math import inf

HELD_FILE_LOST = "held or live files lost"
NO_FENCE = "unlinks without a committed fence"
NOT_ITS_FILE = "files erased that were not the job's own"
FALSE_OUTCOME = "false outcomes"
STILL_THERE = "jobs recorded as erased with the file there"
FENCE_LOST = "fences lost, or settled without audit or proof"
NO_AUDIT = "audit rows that never arrived"
NEEDLESS_REFUSAL = "holds refused with no stuck fence"
NEEDLESS_FAILURE = "writes failed with no stuck fence in their way"
PAUSE_IGNORED = "fences begun after a refused hold"
LEFT_BEHIND = "files never erased"
NEVER_ENDED = "jobs that never ended"
GIVEN_UP = "jobs given up for a fault of the site"
DEADLOCK = "deadlocks"
KINDS = [
    HELD_FILE_LOST, NO_FENCE, NOT_ITS_FILE, FALSE_OUTCOME, STILL_THERE, FENCE_LOST, NO_AUDIT,
    NEEDLESS_REFUSAL, NEEDLESS_FAILURE, PAUSE_IGNORED, LEFT_BEHIND, NEVER_ENDED, GIVEN_UP, DEADLOCK,
]  # fmt: skip

# A hold or a write waits for 2 s. A fence that outlasts half of that may be why it was refused.
_STUCK_SECONDS = 1.0

# Its own copy of each fence, since settling overwrites the row and with it the commit time.
INSTALL = """
    create schema oracle;
    create table oracle.begun (token uuid, job text, started_at timestamptz, xact xid8);
    create function oracle.note() returns trigger language plpgsql security definer as $$
    begin
        insert into oracle.begun
        select token, deletion_job_id, started_at, pg_current_xact_id() from added;
        return null;
    end $$;
    create trigger oracle after insert on artifact_unlink_fences
        referencing new table as added execute function oracle.note();
"""

_FENCES = """
    select begun.job, fence.worker_id as worker, fence.tenant_key as login, fence.outcome,
        extract(epoch from begun.started_at)::float8 as started,
        extract(epoch from pg_xact_commit_timestamp(xact::xid))::float8 as committed,
        case when fence.outcome is null then 'infinity'
            else extract(epoch from pg_xact_commit_timestamp(fence.xmin))::float8
        end as settled,
        coalesce(noted.by_person, false) as by_person, noted.token is not null as noted
    from oracle.begun
    left join artifact_unlink_fences fence using (token)
    left join (
        select (metadata ->> 'token')::uuid as token, bool_or(actor_type = 'user') as by_person
        from audit_events where metadata ? 'token' group by 1
    ) noted using (token)
"""

_JOBS = """
    select job.id, status, deletion_outcome as outcome, last_error_class as cause,
        extract(epoch from completed_at)::float8 as ended,
        array_remove(array_agg(metadata ->> 'outcome'), null) as audited,
        bool_or(actor_type = 'user') as by_person
    from artifact_deletion_jobs job
    left join audit_events
        on subject_id = job.artifact_id and event_type = 'artifact.object.deleted'
    group by job.id
"""


def judge(site, history, unlinks):
    """The evidence for each kind of violation. `unlinks` lacks the files that never existed."""
    found = {kind: [] for kind in KINDS}
    for kind, evidence in _Trial(site, history, unlinks).violations():
        found[kind].append(evidence)
    log = site.server.log.read_text().splitlines()
    return found | {DEADLOCK: [line for line in log if "deadlock detected" in line]}


class _Trial:
    def __init__(self, site, history, unlinks):
        self._history, self._unlinks = history, unlinks
        self._jobs = {job.id: job for job in site.rows(_JOBS)}
        self._fences = defaultdict(list)
        for fence in site.rows(_FENCES):
            self._fences[fence.job].append(fence)

    def violations(self):
        slow = []
        for file in self._history.files:
            jobs = [self._jobs[job] for job in file.jobs + file.outdated_jobs]
            fences = [fence for job in jobs for fence in self._fences[job.id]]
            slow += [(f, file) for f in fences if f.settled - f.committed >= _STUCK_SECONDS]
            kinds = [*self._of_file(file, fences), *self._of_fences(file, fences)]
            kinds += [kind for job in jobs for kind in self._of_job(file, job)]
            for kind in kinds:
                yield kind, (file.path, self._unlinks.get(file.path), jobs, fences)
        yield from self._of_refusals(slow)

    def _of_file(self, file, fences):
        if not (unlink := self._unlinks.get(file.path)):
            if file.jobs and file.path in self._unlinks:
                yield LEFT_BEHIND
            return

        lives = (claim.life for claim in file.claims)
        is_live = any(life.start < unlink.earliest and unlink.latest < life.end for life in lives)
        if is_live or _covers(self._history.holds, file.names_at(unlink.earliest), *unlink):
            yield HELD_FILE_LOST
        # A worker that reports a file as missing has not unlinked it under that fence.
        suspects = [fence for fence in fences if fence.outcome != "missing" or fence.by_person]
        erasers = {fence.job for fence in suspects if _may_cover(fence, unlink)}
        if not erasers:
            yield NO_FENCE
        elif erasers.isdisjoint(file.jobs):
            yield NOT_ITS_FILE

    def _of_fences(self, file, fences):
        if sum(fence.outcome == "deleted" for fence in fences) > 1:
            yield FALSE_OUTCOME
        for fence in fences:
            if fence.outcome and not self._is_true(fence, file):
                yield FALSE_OUTCOME
            names = self._names_under(fence, file)
            if _covers(self._history.pauses, names, fence.started, fence.started):
                yield PAUSE_IGNORED
            died = self._history.deaths.get(fence.worker, inf)
            unproven = fence.by_person and died > fence.settled
            if not fence.outcome or unproven or (fence.outcome == "failed" and not fence.noted):
                yield FENCE_LOST

    def _is_true(self, fence, file):
        unlink = self._unlinks.get(file.path)
        if fence.outcome == "deleted":
            return unlink and _may_cover(fence, unlink)
        if fence.outcome == "missing":
            return fence.job in file.outdated_jobs or not self._was_there(file, fence.settled)
        # A shared file may go by its other job while this fence fails.
        alone = unlink and file.jobs + file.outdated_jobs == [fence.job]
        return not (alone and fence.committed < unlink.earliest and unlink.latest < fence.settled)

    def _of_job(self, file, job):
        if job.outcome and job.id in file.jobs and self._was_there(file, job.ended):
            yield STILL_THERE
        elif job.status in ("available", "leased"):
            yield NEVER_ENDED
        # No file here has a fault of its own. A person dismisses a job whose file was replaced.
        elif not job.outcome and not (job.cause == "dismissed" and job.id in file.outdated_jobs):
            yield GIVEN_UP

        recorded = [job.outcome] if job.outcome else []
        fenced = [f.outcome for f in self._fences[job.id] if f.outcome in ("deleted", "missing")]
        confirmed = job.outcome == "missing" and job.by_person and not fenced
        if recorded and not job.audited:
            yield NO_AUDIT
        elif job.audited != recorded or (fenced != recorded and not confirmed):
            yield FALSE_OUTCOME

    def _was_there(self, file, moment):
        unlink = self._unlinks.get(file.path)
        return moment < unlink.earliest if unlink else file.path in self._unlinks

    def _names_under(self, fence, file):
        """Ownership ends with the file, and its other jobs may then end whoever is paused."""
        # An inode's clock lags by a tick, so a quick unlink can seem earlier than its own fence.
        was_there = fence.outcome == "deleted" or self._was_there(file, fence.started)
        return file.names_at(fence.started) if was_there else set()

    def _of_refusals(self, slow):
        def stuck_during(span):
            until = span.start + _STUCK_SECONDS
            return [(f, file) for f, file in slow if f.committed <= span.end and f.settled >= until]

        for name, spans in self._history.refusals.items():
            for span in spans:
                if not any(name in file.related_names() for _, file in stuck_during(span)):
                    yield NEEDLESS_REFUSAL, (name, span)
        for span, change, error in self._history.failed_writes:
            if not any(self._is_in_the_way(*stuck, change) for stuck in stuck_during(span)):
                yield NEEDLESS_FAILURE, (span, error)

    def _is_in_the_way(self, fence, file, change):
        """Whether the write would give this fenced file a new owner or name."""
        is_reached = any(claim.repository in change.repositories for claim in file.claims)
        is_new_name = is_reached and not change.names <= self._names_under(fence, file)
        return is_new_name or file.path in change.paths or fence.login in change.logins


def _covers(spans_by_name, names, earliest, latest):
    """Whether one span, under one of the names, lasted for all of that time."""
    for name in names:
        spans = spans_by_name.get(name, [])
        begun = bisect(spans, earliest, key=lambda span: span.start)
        if begun and latest < spans[begun - 1].end:
            return True
    return False


def _may_cover(fence, unlink):
    return fence.committed <= unlink.latest and unlink.earliest <= fence.settled
