"""What the clients did and were told. The oracle learns who owns a file from this alone.

A name is a login in lower case. Whatever a write brings about counts from its acknowledgement, and
whatever it ends counts until it was sent.
"""

import math
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


def new_id():
    return str(uuid.uuid4())


def every(spans_by_name):
    return [span for spans in spans_by_name.values() for span in spans]


@dataclass
class Span:
    start: float = field(default_factory=time.time)
    end: float = math.inf

    def close(self):
        self.end = min(self.end, time.time())


@dataclass(eq=False)
class Account:
    """An installation. A tenant that installs the app again has several."""

    tenant: int
    type: str
    login: str = ""
    suspended: bool = False
    # Each name that it has or had, and since when.
    names: dict[str, float] = field(default_factory=dict)
    id: str = field(default_factory=new_id)


class Home(NamedTuple):
    account: Account
    since: float


@dataclass(eq=False)
class Repository:
    homes: list[Home]
    id: str = field(default_factory=new_id)
    run_id: str = field(default_factory=new_id)

    @property
    def account(self):
        return self.homes[-1].account


class Claim(NamedTuple):
    """An artifact's row. `first_home` is where its repository was when the row came."""

    repository: Repository
    first_home: int
    life: Span


@dataclass(eq=False)
class File:
    path: str
    content: bytes
    claims: list[Claim] = field(default_factory=list)
    jobs: list[str] = field(default_factory=list)
    # Jobs for the content that was on this path before an upload replaced it.
    outdated_jobs: list[str] = field(default_factory=list)

    def names_at(self, moment):
        """Each name under which a hold must keep this file."""
        return {
            name
            for repository, first_home, life in self.claims
            for account, moved_in in repository.homes[first_home:]
            for name, named in account.names.items()
            if max(life.start, moved_in, named) < moment
        }

    def related_names(self):
        """Names under which a hold may keep it: those who gave its repository away earlier too."""
        homes = (home for claim in self.claims for home in claim.repository.homes)
        return {name for home in homes for name in home.account.names}


class Change(NamedTuple):
    """What a write would do to files. It gives `names` to those of `repositories`."""

    names: frozenset[str] = frozenset()
    repositories: frozenset[Repository] = frozenset()
    # These would get a live artifact.
    paths: frozenset[str] = frozenset()
    # Both sides of a rename, which 0104's own guard refuses while either has a fence.
    logins: frozenset[str] = frozenset()


class FailedWrite(NamedTuple):
    span: Span
    change: Change
    error: str


class History:
    def __init__(self):
        self.files = []
        self.names_by_tenant = defaultdict(list)
        self.failed_writes = []
        # By name, in order. From the acknowledgement until the release was sent.
        self.holds = defaultdict(list)
        # From the sending of a hold until its refusal.
        self.refusals = defaultdict(list)
        # From a refusal until the next hold or a resume was sent.
        self.pauses = defaultdict(list)
        # When each worker's process was known to be gone.
        self.deaths = {}
