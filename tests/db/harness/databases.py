"""A server with the logins of a real deployment, and databases at each stage of a cutover."""

import atexit
import os
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.db.harness.site import Site
from tests.support import application, logins
from tests.support.postgres import Postgres
from tests.support.postgres_install import own_version

# A commit survives the server's processes without fsync, and only a power cut needs more.
QUICK = {"fsync": "off", "full_page_writes": "off", "shared_buffers": "32MB"}


class Databases:
    """Each stage is built once through the real commands, and copied for each test."""

    def __init__(self, server, *, is_built=False):
        self.server = server
        self._templates = set(_STEPS if is_built else ())
        if not is_built:
            logins.create(server)

    @contextmanager
    def site(self, stage, folder):
        """`stage` is empty, baseline, prepared, gated, or live: with the later migrations too."""
        database = self._copy(stage)
        try:
            with Site(self.server, database, folder) as site:
                if stage in ("gated", "live"):
                    # A copy counts as restored, and so starts paused. But it has lost nothing.
                    site.admin.execute("select deletion_cutover.resume(null, 'test-setup')")
                    site.admin.execute("delete from deletion_cutover.lost_times")
                    site.admin.execute(
                        "update deletion_cutover.witness "
                        "set needs_search = false, layout_changed_at = null"
                    )
                yield site
        finally:
            self.server.drop_database(database)

    def _copy(self, stage, name=None):
        # Its checkpoints cost little without fsync, and no page goes through the WAL.
        return self.server.create_database(
            name, template=self.template(stage), owner="owner", strategy="file_copy"
        )

    def template(self, stage):
        if stage == "empty":
            return "template1"
        if stage not in self._templates:
            before, step = _STEPS[stage]
            self.server.drop_database(stage)
            self._copy(before, stage)
            with TemporaryDirectory() as folder, Site(self.server, stage, Path(folder)) as site:
                step(site)
            self._templates.add(stage)
        return stage


def apply_roles(site, **options):
    logins.apply_roles(site.dba, site.fence_db("roles", **options).stdout)


def prepare(site, **options):
    # The first run makes what the roles are granted, and then stops for want of those grants.
    site.fence_db("prepare", exits=None, **options)
    apply_roles(site, **options)
    site.fence_db("prepare", **options)


def _create_schema(site):
    site.fence_db("create-schema", login="owner")
    logins.grant_to_application(site.owner)
    apply_roles(site)


def apply_later_migrations(site):
    application.apply_later(site.owner)
    logins.grant_to_application(site.owner)
    apply_roles(site)


_STEPS = {
    "baseline": ("empty", _create_schema),
    "prepared": ("baseline", prepare),
    "gated": ("prepared", Site.migrate),
    "live": ("gated", apply_later_migrations),
}


@cache
def _original(version, _release):
    """A stopped server that has every stage, as the product on that PYTHONPATH builds it."""
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    server = until_exit.enter_context(Postgres(version, settings=QUICK))
    Databases(server).template("live")
    server.stop()
    return server


@contextmanager
def serve(version, *, tls=False, **settings):
    """Servers of one version are copies of one original, so they share a system identifier."""
    original = _original(version or own_version(), os.environ.get("PYTHONPATH"))
    with original.clone(tls=tls, settings=QUICK | settings) as server:
        yield Databases(server, is_built=True)
