"""The logins of a real deployment, and the DBA who grants to them. None is a superuser."""

from fence_db.install.privileges import roles_file

# `owner` owns the tables, and `web` is the application with its old worker.
GROUPS = {"web": "app"} | {name: name for name in ("migrator", "worker", "observer", "auditor")}


def create(server):
    for login in ("dba", "owner", *GROUPS):
        server.create_login(login)
    with server.connect() as connection:
        connection.execute("alter role dba createrole; grant owner to dba with admin option")


def grant_to_application(connection):
    """What the application has of its own accord. The fence table is none of it."""
    tables = connection.execute("""
        select string_agg(tablename, ', ') from pg_tables
        where schemaname = 'public' and tablename <> 'artifact_unlink_fences'
    """).fetchone()[0]
    connection.execute(f"grant select, insert, update, delete, truncate on {tables} to web")


def apply_roles(dba, file=None):
    dba.execute(file or roles_file())
    for login, group in GROUPS.items():
        dba.execute(f"grant deletion_cutover_{group} to {login}")
