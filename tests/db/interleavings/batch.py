"""A worker's steps after its claim, through the calls that the worker itself makes."""

from fence_db.protocol.batches import Attempt

_OWED_TO = "select distinct installation_id from deletion_cutover.owed_audit"
_WRITE_OWED = "select deletion_cutover.write_owed_audit(%s)"


def begin(batches, jobs, guarantees, then):
    yield "begin"
    with batches.db.transaction():
        fenced = batches.begin(jobs, {}, volume=None, witnessed=0).fenced
        yield "commit the begin"
        for job in fenced:
            guarantees.fencing(job, *batches.db.one("show synchronous_commit"))
    if fenced:
        yield from then(batches, fenced, guarantees)


def erase(batches, fenced, guarantees):
    yield "unlink"
    attempts = [Attempt(job, guarantees.unlink(job)) for job in fenced]
    yield "complete"
    with batches.db.transaction():
        batches.record(attempts, hurried=False)
        yield "commit the completion"
    yield "settle"
    with batches.db.transaction():
        batches.settle(attempts)
        yield "commit the settlement"
    for job in fenced:
        guarantees.settled(job)


def erase_in_one_step(batches, fenced, guarantees):
    """For three sessions, whose orders would otherwise be thousands."""
    yield "unlink, complete and settle"
    list(erase(batches, fenced, guarantees))


def erase_and_audit(batches, fenced, guarantees):
    yield from erase(batches, fenced, guarantees)
    yield "write the owed audit rows"
    write_owed_audit(batches.db)


def stop(*_):
    """For good, with its fences unresolved."""
    return ()


def write_owed_audit(db):
    # Not through protocol.audit, which gives up after a second.
    for (installation,) in db.run(_OWED_TO):
        db.run(_WRITE_OWED, [installation])
