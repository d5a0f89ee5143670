"""The legal team, which places and releases holds under any name and spelling, all the time."""

import random
import threading
import time

import psycopg

from tests.db.soak.history import Span
from tests.support import seed

_LAWYERS = 3


class Counsel:
    def __init__(self, site, history, seed_value):
        self._site, self._history = site, history
        self._chance = random.Random(seed_value)
        self._stopping, self._lawyers = threading.Event(), []
        site.callback(self._stopping.set)

    def start(self):
        """A tenant has one lawyer, who therefore knows whether it is held or paused."""
        self._stopping.clear()
        tenants = list(self._history.names_by_tenant.values())
        self._lawyers = [
            self._site.background.submit(self._work, self._connect(), tenants[n::_LAWYERS])
            for n in range(_LAWYERS)
        ]

    def stop(self):
        """The holds and pauses of that moment are left standing."""
        self._stopping.set()
        while self._lawyers:
            self._lawyers.pop().result()

    def place(self, connection, spelling):
        """The hold's id, or None if it was refused."""
        name, sent = spelling.strip().lower(), time.time()
        for pause in self._history.pauses[name][-1:]:
            pause.close()
        try:
            hold = seed.add_hold(connection, spelling)
        except psycopg.Error:
            if connection.broken:
                raise
            self._history.refusals[name].append(Span(sent, time.time()))
            self._history.pauses[name].append(Span())
            return None
        self._history.holds[name].append(Span())
        return hold

    def _connect(self):
        return psycopg.connect(self._site.url("web"), autocommit=True)

    def _work(self, connection, tenants):
        with connection:
            try:
                while not self._stopping.is_set():
                    self._hold(connection, self._chance.choice(self._chance.choice(tenants)))
            except psycopg.Error:
                if not connection.broken:
                    raise

    def _hold(self, connection, name):
        spelling = self._chance.choice([name, name.title(), name.upper(), f" {name} "])
        while not (hold := self.place(connection, spelling)):
            if self._stopping.wait(self._chance.uniform(1.5, 2.5)):
                return
        if not self._stopping.wait(self._chance.uniform(0.05, 0.6)):
            self._history.holds[name][-1].close()
            seed.release_hold(connection, hold)
