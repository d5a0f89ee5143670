"""What others write, each with the facts that its commit makes true or ends."""

from collections.abc import Callable
from typing import NamedTuple

from fence_db.protocol import holds, pauses
from tests.db.harness.site import REASON
from tests.db.interleavings.guarantees import Held, Inherits, Live, Owns, Paused
from tests.support import application, seed

_MOVE = "update repositories set installation_id = %s where id = %s"


class Write(NamedTuple):
    name: str
    send: Callable
    makes: tuple = ()
    ends: tuple = ()
    pauses_if_refused: tuple = ()


def statement(name, query, *values, **facts):
    return Write(name, lambda web: web.execute(query, values), **facts)


def together(*writes):
    """Several writes as one step."""
    return Write(
        " and ".join(write.name for write in writes),
        lambda connection: [write.send(connection) for write in writes],
        makes=sum((write.makes for write in writes), ()),
        ends=sum((write.ends for write in writes), ()),
    )


def hold(login):
    return Write("hold", lambda web: seed.add_hold(web, login), makes=(Held(login.lower()),))


def hold_by_command(login):
    return Write("hold", lambda db: holds.place(db, login, REASON, "legal"), makes=(Held(login),))


def release(login):
    update = "update legal_holds set active = false, released_at = now() where tenant_id = %s"
    return statement("release", update, login, ends=(Held(login),))


def reactivate(login):
    update = "update legal_holds set active = true, released_at = null where tenant_id = %s"
    return statement("reactivate the hold", update, login, makes=(Held(login),))


def pause(login):
    return Write("pause", lambda db: pauses.pause(db, login, "responder"), makes=(Paused(login),))


def take_snapshot():
    return statement("take a snapshot", "set transaction isolation level repeatable read; select")


def lock_installation(tenant):
    lock = "select from installations where id = %s for update"
    return statement("lock the installation", lock, tenant.installation_id)


def suspend_as_user(tenant):
    return Write("suspend", lambda web: application.suspend_as_user(web, tenant))


def rename(tenant, login):
    return Write(
        "rename", lambda web: application.rename(web, tenant, login), **_handing_on(tenant, login)
    )


def transfer(tenant, to):
    facts = _handing_on(tenant, to.login)
    return statement("transfer", _MOVE, to.installation_id, tenant.repository_id, **facts)


def _handing_on(tenant, heir):
    return {"makes": (Inherits(heir, former=tenant.login),), "pauses_if_refused": (tenant.login,)}


def reinstall(tenant):
    def send(web):
        suspend = "update installations set suspended_at = now() where id = %s"
        web.execute(suspend, [tenant.installation_id])
        (again,) = seed.add_tenants(web, [tenant.login])
        web.execute(_MOVE, [again.installation_id, tenant.repository_id])

    return Write("reinstall", send)


def move_run(tenant, to):
    move = "update release_runs set repository_id = %s where id = %s"
    heir = Inherits(to.login, former=tenant.login)
    return statement("move the run", move, to.repository_id, tenant.run_id, makes=(heir,))


def delete_run(tenant):
    return statement("delete the run", "delete from release_runs where id = %s", tenant.run_id)


def delete_installation(tenant):
    delete = "delete from installations where id = %s"
    return statement("delete the installation", delete, tenant.installation_id)


def add_job(tenant, path):
    owner = Owns(tenant.login, path)
    return Write("add a job", lambda web: seed.add_job(web, tenant, path), makes=(owner,))


def delete_jobs(tenant):
    delete = "delete from artifact_deletion_jobs where release_run_id = %s"
    return statement("delete the job", delete, tenant.run_id)


def add_artifact(tenant, path):
    facts = (Owns(tenant.login, path), Live(path))
    return Write("add an artifact", lambda web: seed.add_artifact(web, tenant, path), makes=facts)


def delete_artifacts(path):
    delete = "delete from artifacts where storage_path = %s"
    return statement("delete the artifacts", delete, path, ends=(Live(path),))


def expire_artifacts(tenant):
    update = "update artifacts set retention_until = uploaded_at where run_id = %s"
    return statement("expire the artifacts", update, tenant.run_id)


def sweep(*expired_paths):
    return Write("sweep", application.sweep, ends=tuple(map(Live, expired_paths)))
