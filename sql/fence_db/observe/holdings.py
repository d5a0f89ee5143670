"""What belongs to one tenant: routines/owners.sql, asked the other way round."""

from typing import NamedTuple

from fence_db.connection import Database
from fence_db.observe.reading import READING

_HOLDINGS = f"""
    {READING}
    with subject as (
        select id from (select id from installations union select subject_id from former_names) one
        where %(tenant)s in (select * from names_of(id, null))
    )
    select array(
        select %(tenant)s::text
        union select logins_of(installation) from accounts_meant_by(%(tenant)s)
    ) as names, array(select id from subject) as installations, array(
        select id from repositories where installation_id in (select id from subject)
        union select repository_id from former_homes
        where installation_id in (select id from subject)
        -- See names_of.
        union select id from subject
    ) as repositories
"""


class Holdings(NamedTuple):
    """The fields are the parameters of the conditions below."""

    # Every login that its account has had, since a hold under any of them reaches its files.
    names: list[str]
    installations: list[str]
    repositories: list[str]


def of(db: Database, tenant: str) -> Holdings:
    return Holdings(*db.one(_HOLDINGS, {"tenant": tenant}, timeout=600))


_HOME = "(installation_id = any(%(installations)s) or repository_id = any(%(repositories)s))"
_RUN = "exists (select from repositories_of({}) its (id) where id = any(%(repositories)s) offset 0)"
# Another tenant's row can name a file that this one has a claim on too.
_SHARED = f"exists (select from {{}} where path_key = file_key(storage_path) and {_HOME} offset 0)"

OWNS_ARTIFACT = f"({_RUN.format('run_id')} or {_SHARED.format('former_claims')})"
OWNS_JOB = f"""(
    {_HOME} or {_RUN.format("release_run_id")} or {_SHARED.format("former_claims")}
    or deletion_outcome is not null and {_SHARED.format("ended_claims")}
)"""


_UNNAMED = f"""
    {READING}
    select count(distinct path_key) from former_claims where {_HOME}
        and not exists (select from artifacts where file_key(storage_path) = path_key offset 0)
        and not exists (
            select from artifact_deletion_jobs
            where file_key(storage_path) = path_key and deletion_outcome is null offset 0
        )
"""


def count_unnamed(db: Database, holdings: Holdings) -> int:
    """Files whose rows have gone with no job in their place. Only their paths' hashes are left."""
    return int(db.one(_UNNAMED, holdings._asdict(), timeout=3600).count)
