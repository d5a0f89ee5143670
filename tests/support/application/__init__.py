"""The application's later migrations and its own statements, rendered from its interface."""

from pathlib import Path

from fence_db import scripts

LATER = sorted(file.stem for file in Path(__file__).parent.glob("*.sql"))

_UPSERT_INSTALLATION = """
    insert into installations (github_installation_id, account_login, account_type)
    select github_installation_id, %s, account_type from installations where id = %s
    on conflict (github_installation_id) do update set account_login = excluded.account_login
"""

_UPSERT_REPOSITORY = """
    insert into repositories (installation_id, github_repo_id, owner, name, default_branch)
    select %s, github_repo_id, owner, name, default_branch from repositories where id = %s
    on conflict (github_repo_id) do update set installation_id = excluded.installation_id
"""

_SWEEP = """
    with expired as (
        delete from artifacts using release_runs run, repositories, installations
        where run.id = run_id and repositories.id = repository_id
            and installations.id = installation_id and retention_until <= now()
            and not exists (select from legal_holds where active and tenant_id = account_login)
        returning artifacts.*, repository_id, installation_id
    )
    insert into artifact_deletion_jobs (
        artifact_id, installation_id, repository_id, release_run_id, storage_driver, storage_path,
        deletion_reason, artifact_kind, artifact_role, artifact_sha256, artifact_bytes
    )
    select distinct on (storage_path) id, installation_id, repository_id, run_id, 'local',
        storage_path, 'retention_expired', kind, role, sha256, bytes
    from expired where not exists (
        select from artifacts
        where storage_path = expired.storage_path and id not in (select id from expired)
    )
"""


def apply_0104(connection, version=scripts.VERSION_0104):
    _apply(connection, version, scripts.application(*scripts.PARTS_OF_0104))


def apply_later(connection, numbers=("0110", "0117", "0118")):
    for number in numbers:
        (version,) = [version for version in LATER if version.startswith(number)]
        _apply(connection, version, Path(__file__).with_name(f"{version}.sql").read_text())


def rename(connection, tenant, login):
    """As the webhook does."""
    connection.execute(_UPSERT_INSTALLATION, [login, tenant.installation_id])


def transfer(connection, tenant, receiver):
    """As the webhook does, also when the app is installed again."""
    connection.execute(_UPSERT_REPOSITORY, [receiver.installation_id, tenant.repository_id])


def suspend_as_user(connection, tenant):
    """The kind of account to which 0117 and 0118 apply."""
    update = "update installations set account_type = 'User', suspended_at = now() where id = %s"
    connection.execute(update, [tenant.installation_id])


def begin_transfer(connection, tenant):
    """Take 0117's lock, until the connection's transaction ends."""
    lock = "select pg_advisory_xact_lock(boardreadyops_historical_transfer_lock_key(%s))"
    connection.execute(lock, [tenant.installation_id])


def sweep(connection):
    """The retention sweep."""
    connection.execute(_SWEEP)


def _apply(connection, version, script):
    """As the application's runner does: one transaction, with its ledger row."""
    with connection.transaction():
        connection.execute(script)
        connection.execute("insert into cloud_schema_migrations values (%s)", [version])
