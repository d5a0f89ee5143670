"""A server with the logins of a real deployment, and databases at each stage of a cutover."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.db.harness.site import Site
from tests.support.postgres import Postgres

# None is a superuser. `owner` owns the tables, and `web` is the application with its old worker.
GROUPS = {"migrator": "migrator", "worker": "worker", "web": "app", "observer": "observer"}

WEB_GRANTS = """
    grant select, insert, update, delete, truncate on all tables in schema public to web
"""

# A commit survives the server's processes without fsync, and only a power cut needs more.
QUICK = {"fsync": "off", "full_page_writes": "off", "shared_buffers": "32MB"}


class Databases:
    """Each stage is built once through the real commands, and copied for each test."""

    def __init__(self, server):
        self.server = server
        self._templates = set()
        for login in ("owner", *GROUPS):
            server.create_login(login)

    @contextmanager
    def site(self, stage, folder):
        """`stage` is empty, baseline, prepared or gated."""
        database = self.server.create_database(template=self._template(stage), owner="owner")
        try:
            with Site(self.server, database, folder) as site:
                if stage == "gated":
                    # A copy counts as restored, and so starts paused.
                    site.admin.execute("select deletion_cutover.resume(null, 'test-setup')")
                yield site
        finally:
            self.server.drop_database(database)

    def _template(self, stage):
        if stage == "empty":
            return "template1"
        if stage not in self._templates:
            before, step = _STEPS[stage]
            self.server.drop_database(stage)
            self.server.create_database(stage, template=self._template(before), owner="owner")
            with TemporaryDirectory() as folder, Site(self.server, stage, Path(folder)) as site:
                step(site)
            self._templates.add(stage)
        return stage


def apply_roles(site):
    """The DBA's part."""
    site.admin.execute(site.fence_db("roles").stdout)
    for login, group in GROUPS.items():
        site.admin.execute(f"grant deletion_cutover_{group} to {login}")


def prepare(site):
    # The first run makes what the roles are granted, and then stops for want of those grants.
    site.fence_db("prepare", exits=None)
    apply_roles(site)
    site.fence_db("prepare")


def _create_schema(site):
    site.fence_db("create-schema", login="owner")
    site.owner.execute(WEB_GRANTS)
    apply_roles(site)


_STEPS = {
    "baseline": ("empty", _create_schema),
    "prepared": ("baseline", prepare),
    "gated": ("prepared", Site.migrate),
}


@contextmanager
def serve(version, *, tls=False, **settings):
    with Postgres(version, tls=tls, settings=QUICK | settings) as server:
        yield Databases(server)
