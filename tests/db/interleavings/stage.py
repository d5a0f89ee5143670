"""One database and its clients, on which a scenario is played in every order."""

from tests.db.interleavings import timeless
from tests.db.interleavings.play import Play
from tests.db.interleavings.stepper import Client, Stepper, every_order

_PID = "select pg_backend_pid() as pid"


class Stage:
    def __init__(self, site):
        timeless.stop_clocks(site)
        # So that only the product can make a fence durable.
        site.admin.execute(f"alter database {site.database} set synchronous_commit = off")
        self.site = site
        self._waits = timeless.Waits(site)
        self._clients = {}

    def client(self, name, login):
        if name not in self._clients or not self._clients[name].is_connected:
            if login == "web":
                connection = self.site.connect(login)
                pid = connection.info.backend_pid
            else:
                db = timeless.PatientDatabase(self.site.url(login), application_name=name)
                connection, pid = self.site.enter_context(db), db.one(_PID).pid
            self._waits.watch(pid)
            self._clients[name] = Client(name, connection, pid)
            self.site.callback(self._clients[name].thread.shutdown)
        return self._clients[name]

    def play_every_order(self, scenario):
        """Returns their number, or raises with the steps of the first that goes wrong."""
        return len([self._play(scenario, choose) for choose in every_order()])

    def _play(self, scenario, choose):
        play = Play(self)
        stepper = Stepper(self._waits, scenario(play))
        try:
            stepper.run(choose, play.guarantees.check_fences)
            play.finish()
        except Exception as error:
            error.add_note("\n".join(["In this order:", *stepper.trace]))
            raise
        finally:
            play.clear_away()
