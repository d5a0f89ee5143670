"""Histories of one account: each known login reaches each installation. G1."""

import random
from dataclasses import dataclass, replace

import pytest

from tests.support.application import statements

pytestmark = pytest.mark.any_version

LONGEST = 5
NAMES = "select array(select names_of(id, null)) from unnest(%s::text[]) id"


@dataclass(frozen=True)
class Account:
    login: str = "acme"
    installations: tuple[str, ...] = ("0",)
    is_installed: bool = True
    newest_repository: str = "second"
    unreported: tuple[str, ...] = ()
    heard: frozenset[str] = frozenset({"acme"})


def rename(db, account):
    account = replace(account, login=f"{account.login}-x")
    if not account.is_installed:
        return account
    statements.upsert_installation(db, account.installations[-1], account.login, "Organization")
    return replace(account, heard=account.heard | {account.login})


def name_no_account(db, account):
    statements.upsert_installation(db, account.installations[-1], "", "Organization")
    return account


def uninstall(db, account):
    statements.uninstall(db, account.installations[-1])
    return replace(account, is_installed=False)


def uninstall_unreported(db, account):
    unreported = (*account.unreported, account.installations[-1])
    return replace(account, is_installed=False, unreported=unreported)


def report_uninstall(db, account):
    statements.uninstall(db, account.unreported[0])
    return replace(account, unreported=account.unreported[1:])


def reinstall(db, account, repository="first"):
    new = str(len(account.installations))
    statements.upsert_installation(db, new, account.login, "Organization")
    statements.upsert_repository(db, repository, new, "any")
    return replace(
        account,
        installations=(*account.installations, new),
        is_installed=True,
        heard=account.heard | {account.login},
    )


def reinstall_with_a_new_repository(db, account):
    name = f"new-{len(account.installations)}"
    return reinstall(db, replace(account, newest_repository=name), name)


def reinstall_with_the_last_new_repository(db, account):
    return reinstall(db, account, account.newest_repository)


def next_events(account):
    yield from (rename, name_no_account)
    if account.is_installed:
        yield from (uninstall, uninstall_unreported)
    else:
        yield from (reinstall, reinstall_with_the_last_new_repository)
        # Otherwise nothing in the database would show the rename.
        if account.login in account.heard:
            yield reinstall_with_a_new_repository
    if account.unreported:
        yield report_uninstall


def is_reached(db, account):
    names = db.execute(NAMES, [list(account.installations)]).fetchall()
    return all(account.heard <= set(each) for (each,) in names)


def verdicts(db, account, history=()):
    yield history, is_reached(db, account)
    for event in next_events(account) if len(history) < LONGEST else ():
        with db.transaction(force_rollback=True):
            yield from verdicts(db, event(db, account), (*history, event.__name__))


@pytest.fixture
def db(site):
    # As within the routines that call names_of.
    site.web.execute("set search_path = public, deletion_cutover; set jit = off")
    statements.upsert_installation(site.web, "0", "acme", "Organization")
    for repository in "first", "second":
        statements.upsert_repository(site.web, repository, "0", "any")
    site.admin.execute("update installations set created_at = now() - interval '1 year'")
    return site.web


def test_d47_no_history_of_one_account_hides_an_installation_from_a_hold(db):
    found = dict(verdicts(db, Account()))
    assert len(found) > 4**LONGEST
    assert [history for history, verdict in found.items() if not verdict] == []


def test_d47_nor_does_a_sample_of_long_histories(db):
    chance = random.Random(1)
    for _ in range(100):
        account, history = Account(), []
        with db.transaction(force_rollback=True):
            while len(history) < 12:
                event = chance.choice(list(next_events(account)))
                account, history = event(db, account), [*history, event.__name__]
                assert is_reached(db, account), history
