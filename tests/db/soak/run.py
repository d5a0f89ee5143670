"""One soak. The seed fixes which faults come in which order; their timing is the machine's."""

import random
from collections import Counter
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from tests.db.harness.databases import serve
from tests.db.harness.processes import PATIENCE
from tests.db.harness.releases import cut_over_with, first_release
from tests.db.soak import oracle
from tests.db.soak.faults import Faults
from tests.db.soak.history import every
from tests.db.soak.world import World

# How many of each in a deck, which is shuffled and dealt until enough faults have happened.
DECK = {
    "cut": 109, "cut_begin": 16, "lose_begin": 2, "end_sessions": 10, "expire_leases": 14,
    "kill": 10, "kill_before_unlink": 2, "kill_anywhere": 5, "freeze": 3,
    "slow_batch": 12, "stall": 2, "refuse_hold": 1, "upload_over_job": 1,
    "crash_server": 2, "crash_after_refusal": 1, "restore_backup": 1,
    "read_only_volume": 2, "absent_subtree": 5, "absent_volume": 1, "stale_volume": 1,
}  # fmt: skip


class Report(NamedTuple):
    figures: dict[str, int]
    # The evidence, by kind.
    violations: dict[str, list]


# Its accounts are old and its files are new. Outside a trial, each file would wait for 15 min.
_STAY_A_TRIAL = """
    create or replace function deletion_cutover.is_trial() returns boolean
        language sql stable as $$ select true $$;
    select deletion_cutover.record_catalog()
"""


def deal(count, seed, deck=DECK):
    chance, cards, plan = random.Random(seed), list(Counter(deck).elements()), []
    while len(plan) < count:
        plan += chance.sample(cards, len(cards))
    return plan[:count]


@contextmanager
def open_site(version, folder, *, on_first_release=False, **settings):
    """On a server of its own, since it will crash and be restored."""
    stage = "baseline" if on_first_release else "live"
    with serve(version, **settings) as databases, databases.site(stage, folder) as site:
        if on_first_release:
            site.env = partial(site.env, PYTHONPATH=first_release())
            cut_over_with({}, site)
        else:
            site.owner.execute(_STAY_A_TRIAL)
        yield site


def soak(
    site,
    plan,
    *,
    seed=1,
    files=0,
    volume_ms=0,
    calm=False,
    patience=PATIENCE,
    progress=lambda done: None,
):
    """`patience` is for how many seconds the queue may stand still at the end."""
    site.admin.execute(oracle.INSTALL)
    world = World(site, seed, calm=calm, volume_ms=volume_ms)
    faults = Faults(world, random.Random(seed))
    world.start()
    for done, fault in enumerate(plan, 1):
        world.files_due = files * done // len(plan)
        getattr(faults, fault)()
        world.fleet.require_running()
        progress(done)
    world.work()
    world.drain(patience)

    history = world.history
    figures = {
        "files": len(history.files),
        "holds acknowledged": len(every(history.holds)),
        "holds refused": len(every(history.refusals)),
        "writes refused": len(history.failed_writes),
        "names": len(set().union(*history.names_by_tenant.values())),
        "repositories moved": sum(len(each.homes) - 1 for each in world.accounts.repositories),
        "files uploaded over a job's": sum(bool(file.outdated_jobs) for file in history.files),
        "fences settled by a person": len(site.audit("artifact.unlink_fence.reconciled")),
    }
    return Report(figures, oracle.judge(site, history, world.volume.witness.testify()))
