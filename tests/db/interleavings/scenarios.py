"""Each scenario arranges one order's tenants and files, and returns the sessions to interleave."""

from tests.db.interleavings import batch, writes
from tests.db.interleavings.stepper import A_COMMIT, NOTHING

ORDERS = {}


def scenario(orders):
    """`orders` changes when a session waits at other steps. If it falls, find out why."""

    def register(arrange):
        ORDERS[arrange] = orders
        return arrange

    return register


@scenario(orders=14)
def hold_on_the_owner(play):
    owner = play.tenant()
    play.queued_file(owner)
    return play.batch(), play.application(writes.hold(owner.login))


@scenario(orders=14)
def hold_on_a_co_owner(play):
    other = play.co_owner(play.queued_file(play.tenant()))
    return play.batch(), play.application(writes.hold(other.login))


@scenario(orders=14)
def hold_on_the_buyer_of_a_co_owners_repository(play):
    buyer = play.tenant()
    play.given(writes.transfer(play.co_owner(play.queued_file(play.tenant())), to=buyer))
    return play.batch(), play.application(writes.hold(buyer.login))


@scenario(orders=14)
def hold_that_is_reactivated(play):
    owner = play.held_tenant()
    play.queued_file(owner)
    play.given(writes.release(owner.login))
    return play.batch(), play.application(writes.reactivate(owner.login))


@scenario(orders=14)
def hold_by_our_command(play):
    owner = play.tenant()
    play.queued_file(owner)
    return play.batch(), play.responder(writes.hold_by_command(owner.login))


@scenario(orders=51)
def hold_by_a_writer_that_locks_its_installation(play):
    owner = play.tenant()
    play.queued_file(owner)
    return play.batch(), play.application(writes.lock_installation(owner), writes.hold(owner.login))


@scenario(orders=64)
def hold_between_two_batches(play):
    owner = play.tenant()
    other = play.co_owner(play.queued_file(owner))
    play.given(writes.add_job(other, play.new_name()))
    ending = play.batch(size=1).skip_to("settle")
    beginning = play.batch("second worker", then=batch.erase_in_one_step).skip_to("begin")
    return ending, beginning, play.application(writes.hold(other.login))


@scenario(orders=10)
def release(play):
    owner = play.held_tenant()
    play.queued_file(owner)
    return play.batch(), play.application(writes.release(owner.login), may_wait_for=NOTHING)


@scenario(orders=14)
def rename_to_a_held_name(play):
    owner, name = play.tenant(), play.new_name()
    play.queued_file(owner)
    play.given(writes.hold(name))
    return play.batch(), play.application(writes.rename(owner, name))


@scenario(orders=17)
def rename_of_a_co_owner_to_a_held_name(play):
    other, name = play.co_owner(play.queued_file(play.tenant())), play.new_name()
    play.given(writes.hold(name))
    return play.batch(), play.application(writes.rename(other, name))


@scenario(orders=14)
def rename_to_the_owners_name(play):
    owner = play.tenant()
    play.queued_file(owner)
    return play.batch(), play.application(writes.rename(play.tenant(), owner.login))


@scenario(orders=19)
def transfer_to_a_held_tenant(play):
    owner = play.tenant()
    play.queued_file(owner)
    return play.batch(), play.application(writes.transfer(owner, to=play.held_tenant()))


@scenario(orders=17)
def transfer_by_a_co_owner_to_a_held_tenant(play):
    other = play.co_owner(play.queued_file(play.tenant()))
    return play.batch(), play.application(writes.transfer(other, to=play.held_tenant()))


@scenario(orders=17)
def run_moves_to_a_held_tenant(play):
    owner = play.tenant()
    play.queued_file(owner)
    return play.batch(), play.application(writes.move_run(owner, to=play.held_tenant()))


@scenario(orders=33)
def reinstall(play):
    owner = play.tenant()
    play.queued_file(owner)
    return play.batch(), play.application(writes.reinstall(owner), may_wait_for=A_COMMIT)


@scenario(orders=44)
def sweep_of_a_held_co_owners_artifact(play):
    owner, other, unshared = play.tenant(), play.tenant(), play.new_name()
    shared, _ = play.queued_file(owner), play.queued_file(owner)
    play.given(
        writes.add_artifact(other, shared),
        writes.add_artifact(owner, unshared),
        *map(writes.expire_artifacts, [owner, other]),
        # The sweep overlooks a hold that is spelled in another case.
        writes.hold(other.login.upper()),
    )
    sweep = writes.sweep(shared, unshared)
    return play.batch(), play.application(sweep, may_wait_for=A_COMMIT)


@scenario(orders=14)
def held_tenants_artifact_on_the_path(play):
    path = play.queued_file(play.tenant())
    return play.batch(), play.application(writes.add_artifact(play.held_tenant(), path))


@scenario(orders=14)
def held_tenants_job_on_the_path(play):
    path = play.queued_file(play.tenant())
    return play.batch(), play.application(writes.add_job(play.held_tenant(), path))


@scenario(orders=52)
def artifact_on_the_path_under_repeatable_read(play):
    write = writes.add_artifact(play.tenant(), play.queued_file(play.tenant()))
    return play.batch(), play.application(writes.take_snapshot(), write, may_fail_with="40001")


@scenario(orders=33)
def owners_second_job_on_the_path(play):
    owner = play.tenant()
    write = writes.add_job(owner, play.queued_file(owner))
    return play.batch(), play.application(write, may_wait_for=A_COMMIT)


@scenario(orders=12)
def deletion_of_the_job(play):
    owner = play.tenant()
    play.queued_file(owner)
    return play.batch(), play.application(writes.delete_jobs(owner), may_fail_with="B4401")


@scenario(orders=12)
def deletion_of_the_run(play):
    owner = play.tenant()
    play.queued_file(owner)
    # The application itself refuses once an audit row names the run.
    return play.batch(), play.application(writes.delete_run(owner), may_fail_with="55000")


@scenario(orders=12)
def deletion_of_the_installation(play):
    owner = play.tenant()
    play.queued_file(owner)
    return play.batch(), play.application(writes.delete_installation(owner))


@scenario(orders=32)
def pause_of_a_co_owner(play):
    other = play.co_owner(play.queued_file(play.tenant()))
    return play.batch(may_wait_for=A_COMMIT), play.responder(writes.pause(other.login), A_COMMIT)


@scenario(orders=32)
def pause_of_all_deletion(play):
    play.queued_file(play.tenant())
    return play.batch(may_wait_for=A_COMMIT), play.responder(writes.pause(None), A_COMMIT)


@scenario(orders=44)
def second_worker_on_the_same_job(play):
    play.queued_file(play.tenant())
    second = play.batch("second worker", late=True, may_wait_for=A_COMMIT)
    return play.batch(may_wait_for=A_COMMIT), second


@scenario(orders=137)
def second_worker_on_the_same_path(play):
    play.given(writes.add_job(play.tenant(), play.queued_file(play.tenant())))
    # The two are alike, so it does not matter which claims first.
    first = play.batch(size=1, may_wait_for=A_COMMIT).skip_to("begin")
    return first, play.batch("second worker", size=1, may_wait_for=A_COMMIT)


@scenario(orders=220)
def write_for_two_suspended_users(play):
    users = [play.tenant(), play.tenant()]
    for user in users:
        play.queued_file(user)
        play.given(writes.suspend_as_user(user))
    uploads = [writes.add_artifact(user, play.new_name()) for user in users]
    worker = play.batch(then=batch.erase_and_audit, may_wait_for=A_COMMIT)
    return worker, play.application(*uploads, may_wait_for=NOTHING)


def _uploads(play, tenant):
    artifact, job = play.new_name(), play.new_name()
    return writes.together(writes.add_artifact(tenant, artifact), writes.add_job(tenant, job))


@scenario(orders=45)
def writes_on_unrelated_paths(play):
    owner = play.tenant()
    play.queued_file(owner)
    return play.batch(), play.application(_uploads(play, owner), may_wait_for=NOTHING)


@scenario(orders=165)
def writes_on_unrelated_paths_under_repeatable_read(play):
    owner = play.tenant()
    play.queued_file(owner)
    transaction = writes.take_snapshot(), _uploads(play, owner)
    return play.batch(), play.application(*transaction, may_wait_for=NOTHING)


@scenario(orders=45)
def writes_of_an_unrelated_tenant(play):
    play.queued_file(play.tenant())
    other = play.tenant()
    everything = writes.together(
        _uploads(play, other),
        writes.hold(other.login),
        writes.rename(other, play.new_name()),
        writes.transfer(other, to=play.tenant()),
    )
    return play.batch(), play.application(everything, may_wait_for=NOTHING)


def _hold_that_gives_up(play):
    """Its tenant has the first job in the queue and a second one. Another tenant has the third."""
    owner = play.tenant()
    for tenant in (owner, owner, play.tenant()):
        play.queued_file(tenant)
    return play.application(writes.hold(owner.login), gives_up=True, may_fail_with="B4401")


@scenario(orders=9)
def hold_against_a_batch_that_stops(play):
    return play.batch(size=1, then=batch.stop), _hold_that_gives_up(play)


@scenario(orders=14)
def hold_against_a_slow_batch(play):
    return play.batch(size=1), _hold_that_gives_up(play)


@scenario(orders=9)
def hold_against_the_batch_after_one_that_stopped(play):
    hold = _hold_that_gives_up(play)
    play.batch("stopped worker", size=1, then=batch.stop).skip_to(None)
    return play.batch(late=True), hold
