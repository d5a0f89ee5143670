"""Tenants, artifacts, deletion jobs and their files."""

import os
import time
import uuid
from typing import NamedTuple

import psycopg

FILES_PER_DIRECTORY = 100


class Tenant(NamedTuple):
    login: str
    installation_id: str
    repository_id: str
    run_id: str


class Job(NamedTuple):
    id: str
    path: str
    tenant: Tenant


def add_tenants(connection, logins):
    """One installation, repository and run for each login. A login may repeat."""
    tenants = [Tenant(login, *(str(uuid.uuid4()) for _ in range(3))) for login in logins]
    connection.execute(
        f"""
        with tenant as (select * from {_TENANTS}),
        installation as (
            insert into installations (id, github_installation_id, account_login, account_type)
            select installation_id, hashtextextended(installation_id, 0), login, 'Organization'
            from tenant
        ), repository as (
            insert into repositories
                (id, installation_id, github_repo_id, owner, name, default_branch)
            select repository_id, installation_id, hashtextextended(repository_id, 0), login,
                'board-' || repository_id, 'main'
            from tenant
        )
        insert into release_runs (id, repository_id, commit_sha, ref, trigger_kind)
        select run_id, repository_id, repeat('a', 40), 'refs/heads/main', 'push' from tenant
        """,
        _columns(tenants),
    )
    return tenants


def add_jobs(connection, tenants, each, *, due_in="0 s"):
    """Queue `each` jobs a tenant, taking turns between the tenants. Writes no file."""
    rows = connection.execute(
        f"""
        {_INSERT_JOBS}
        select gen_random_uuid(), installation_id, repository_id, run_id, 'local', {_PATH},
            {_JOB_DETAILS}, now() + %(due_in)s::interval, clock_timestamp()
        from {_NUMBERED} order by n
        returning id, storage_path, release_run_id
        """,
        _columns(tenants) | {"each": each, "due_in": due_in},
    )
    by_run = {tenant.run_id: tenant for tenant in tenants}
    return [Job(job_id, path, by_run[run_id]) for job_id, path, run_id in rows]


def add_job(connection, tenant, path, driver="local"):
    """Queue one job for a path of the caller's choice. Writes no file."""
    (job_id,) = connection.execute(
        f"""
        {_INSERT_JOBS}
        values (gen_random_uuid(), %s, %s, %s, %s, %s, {_JOB_DETAILS}, now(), clock_timestamp())
        returning id
        """,
        [tenant.installation_id, tenant.repository_id, tenant.run_id, driver, path],
    ).fetchone()
    return Job(job_id, path, tenant)


def add_artifacts(connection, tenants, each):
    """Register `each` live artifacts a tenant, and return their paths. Writes no file."""
    rows = connection.execute(
        f"""
        {_INSERT_ARTIFACTS} select run_id, {_PATH}, {_ARTIFACT_DETAILS} from {_NUMBERED}
        returning storage_path
        """,
        _columns(tenants) | {"each": each},
    )
    return [path for (path,) in rows]


def add_artifact(connection, tenant, path):
    """Register one live artifact, and return its id. Writes no file."""
    insert = f"{_INSERT_ARTIFACTS} values (%s, %s, {_ARTIFACT_DETAILS}) returning id"
    return connection.execute(insert, [tenant.run_id, path]).fetchone()[0]


def add_hold(connection, login, *, active=True):
    """Place a hold as the web app does, by a plain INSERT, and return its id."""
    return connection.execute(
        """
        insert into legal_holds (id, tenant_id, created_by, reason, scope, active)
        values (gen_random_uuid(), %s, 'legal-team', 'Litigation is pending', 'organization', %s)
        returning id
        """,
        [login, active],
    ).fetchone()[0]


def release_hold(connection, hold_id):
    connection.execute(
        """
        update legal_holds set active = false, released_at = now(), released_by = 'legal-team'
        where id = %s
        """,
        [hold_id],
    )


def write_files(root, paths, content=b""):
    """Create a file at each path under `root`, as written before its job was queued."""
    files = [os.path.join(root, path) for path in paths]
    yesterday = time.time() - 86400
    for directory in {os.path.dirname(file) for file in files}:
        os.makedirs(directory, exist_ok=True)
    for file in files:
        with open(file, "ab") as opened:
            opened.write(content)
        os.utime(file, (yesterday, yesterday))


def seed(url, root, logins, *, jobs, live=0):
    """New tenants with `jobs` queued and `live` kept files each. Returns the jobs."""
    with psycopg.connect(url) as connection:
        tenants = add_tenants(connection, logins)
        queued = add_jobs(connection, tenants, jobs)
        kept = add_artifacts(connection, tenants, live)
        # The files come before the commit, so a running worker never finds one missing.
        write_files(root, [job.path for job in queued] + kept)
    return queued


def _columns(tenants):
    return {field: [getattr(tenant, field) for tenant in tenants] for field in Tenant._fields}


_TENANTS = """
    unnest(
        %(login)s::text[], %(installation_id)s::text[], %(repository_id)s::text[],
        %(run_id)s::text[]
    ) as tenant (login, installation_id, repository_id, run_id)
"""
_NUMBERED = f"generate_series(0, %(each)s::integer - 1) as n, {_TENANTS}"
_PATH = f"run_id || '/' || n / {FILES_PER_DIRECTORY} || '/' || gen_random_uuid() || '.bin'"
_INSERT_JOBS = """
    insert into artifact_deletion_jobs (
        artifact_id, installation_id, repository_id, release_run_id, storage_driver, storage_path,
        deletion_reason, artifact_kind, artifact_role, artifact_sha256, artifact_bytes,
        available_at, created_at
    )
"""
_JOB_DETAILS = "'retention_expired', 'report', 'evidence', repeat('0', 64), 0"
_INSERT_ARTIFACTS = "insert into artifacts (run_id, storage_path, kind, name, sha256, bytes, role)"
_ARTIFACT_DETAILS = "'report', 'report.bin', repeat('0', 64), 0, 'evidence'"
