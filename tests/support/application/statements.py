"""The application's statements for uploads, results and repositories, from its interface."""

import json

_ADD_ARTIFACTS = """
    insert into artifacts
        (id, run_id, storage_path, sha256, bytes, retention_until, kind, name, role)
    select id, run_id, path, sha256, bytes, now() + seconds * interval '1 second', 'report',
        'report.bin', 'evidence'
    from json_to_recordset(%s::json)
        as upload (id text, run_id text, path text, sha256 text, bytes integer, seconds float8)
"""

_REMOVE_RESULT = """
    with removed as (
        delete from artifacts using release_runs run, repositories
        where run_id = %(run)s and run.id = run_id and repositories.id = repository_id
        returning artifacts.*, repository_id, installation_id, exists (
            select from artifacts other
            where other.storage_path = artifacts.storage_path and other.run_id <> %(run)s
        ) as is_referenced
    ), skipped as (
        insert into audit_events (
            installation_id, repository_id, release_run_id, event_type, subject_type, subject_id,
            metadata
        )
        select installation_id, repository_id, run_id, 'artifact.object.deletion_skipped',
            'artifact', id, '{"reason": "storage_path_still_referenced"}'
        from removed where is_referenced
    )
    insert into artifact_deletion_jobs (
        artifact_id, installation_id, repository_id, release_run_id, storage_driver, storage_path,
        deletion_reason, artifact_kind, artifact_role, artifact_sha256, artifact_bytes
    )
    select distinct on (storage_path) id, installation_id, repository_id, run_id, 'local',
        storage_path, 'result_replaced', kind, role, sha256, bytes
    from removed where not is_referenced
"""

_UPSERT_INSTALLATION = """
    insert into installations (id, github_installation_id, account_login, account_type)
    values (%(id)s, hashtextextended(%(id)s, 0), %(login)s, %(type)s)
    on conflict (github_installation_id) do update set account_login = excluded.account_login
"""

_UPSERT_REPOSITORY = """
    insert into repositories (id, installation_id, github_repo_id, owner, name, default_branch)
    values (%(id)s, %(installation)s, hashtextextended(%(id)s, 0), %(owner)s, %(id)s, 'main')
    on conflict (github_repo_id) do update
    set installation_id = excluded.installation_id, owner = excluded.owner
"""

_ADD_RUN = """
    insert into release_runs (id, repository_id, commit_sha, ref, trigger_kind)
    values (%s, %s, repeat('a', 40), 'refs/heads/main', 'push')
"""


def add_artifacts(connection, uploads):
    """Each upload has an id, a run_id, a path, a sha256, its bytes, and the seconds it is kept."""
    connection.execute(_ADD_ARTIFACTS, [json.dumps(uploads)])


def remove_result(connection, run_id):
    """What a run's new result does to the artifacts of its former one."""
    connection.execute(_REMOVE_RESULT, {"run": run_id})


def upsert_installation(connection, installation_id, login, account_type):
    """Installs the app, or renames the account."""
    values = {"id": installation_id, "login": login, "type": account_type}
    connection.execute(_UPSERT_INSTALLATION, values)


def uninstall(connection, installation_id):
    update = "update installations set suspended_at = now() where id = %s"
    connection.execute(update, [installation_id])


def upsert_repository(connection, repository_id, installation_id, owner):
    """Adds the repository, or moves it to that installation."""
    values = {"id": repository_id, "installation": installation_id, "owner": owner}
    connection.execute(_UPSERT_REPOSITORY, values)


def add_run(connection, run_id, repository_id):
    connection.execute(_ADD_RUN, [run_id, repository_id])
