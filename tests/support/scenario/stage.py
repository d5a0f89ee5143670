"""What the scenarios of one process share: the cluster, the images and a PostgreSQL server."""

import fcntl
import secrets
from contextlib import ExitStack, contextmanager
from functools import cached_property

import yaml

from fence_db.connection import Database
from fence_db.install.application import create_schema
from hack.cluster import images
from hack.cluster.api import condition
from hack.cluster.shell import locked
from tests.support import logins, published
from tests.support.postgres import Postgres
from tests.support.scenario import release
from tests.support.scenario.scenario import Scenario


@contextmanager
def open_stage(cluster):
    settings = {"max_connections": "400"}
    with Postgres(listen=cluster.host_address, tls=True, settings=settings) as postgres:
        logins.create(postgres)
        yield Stage(cluster, postgres)


class Stage:
    def __init__(self, cluster, postgres):
        self.cluster, self.postgres = cluster, postgres
        self.old_image = images.old_worker(cluster)
        self.release = published.release_for(cluster)
        self.image = self.release.image
        self.scenarios = []
        self._exclusive = False
        self._define_kinds()
        cluster.api.apply(release.NAMESPACE_MANIFEST)

    @contextmanager
    def scenario(self, name, *, exclusive=False, restricted=True, operator=True, values=None):
        """`exclusive` waits until no other scenario runs, and mends the nodes afterwards."""
        scenario = Scenario(self, f"{name}-{secrets.token_hex(3)}", values or {})
        with ExitStack() as cleanup:
            cleanup.enter_context(self._turn(exclusive))
            cleanup.callback(scenario.remove)
            if exclusive:
                cleanup.callback(self._restore_nodes)
            self.scenarios.append(scenario)
            cleanup.callback(self.scenarios.remove, scenario)
            try:
                scenario.create(restricted, operator)
                yield scenario
            except BaseException as error:
                if not isinstance(error, GeneratorExit | KeyboardInterrupt):
                    error.add_note(scenario.diagnostics())
                raise

    @cached_property
    def template_database(self):
        name = self.postgres.create_database(owner="owner")
        with Database(self.postgres.url(name, "owner"), application_name="tests") as database:
            create_schema(database)
        return name

    def new_database(self, name=None):
        """From before 0104."""
        return self.postgres.create_database(name, template=self.template_database, owner="owner")

    def pod_url(self, database, login="owner"):
        return self.postgres.url(database, login, self.cluster.host_address)

    @contextmanager
    def _turn(self, exclusive):
        if self.scenarios:
            if exclusive and not self._exclusive:
                raise RuntimeError("an exclusive scenario would wait for this process's own")
            # Queueing again, behind someone who waits for the lock we hold, would never end.
            with locked("scenarios", fcntl.LOCK_UN if self._exclusive else fcntl.LOCK_SH):
                yield
            return
        with ExitStack() as held:
            # Everyone passes the turnstile, so a stream of sharers cannot starve the exclusive.
            with locked("turnstile"):
                held.enter_context(
                    locked("scenarios", fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
                )
            self._exclusive = exclusive
            yield

    def _restore_nodes(self):
        for node in self.cluster.nodes:
            self.cluster.restore_node(node)

    def _define_kinds(self):
        api = self.cluster.api
        for definition in yaml.safe_load_all((self.release.folder / "crds.yaml").read_text()):
            name = api.apply(definition)["metadata"]["name"]
            api.wait("CustomResourceDefinition", lambda crd: condition(crd, "Established"), name)
