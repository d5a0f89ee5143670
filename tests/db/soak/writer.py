"""How the application's writes are sent.

They come from one thread, so they cannot deadlock with each other, and the order in which owners
changed is known. The workers and the holds run beside them.
"""

import time
from contextlib import contextmanager

import psycopg

from tests.db.soak.history import Change, FailedWrite, Span

_NOTHING = Change()


class Writer:
    def __init__(self, site, history, chance):
        self._site, self._history, self._chance = site, history, chance
        self.follow_ups = []

    @property
    def connection(self):
        return self._site.web

    def connect(self):
        """For a transaction that stays open."""
        connection = psycopg.connect(self._site.url("web"))
        self._site.callback(connection.close)
        return connection

    @contextmanager
    def attempt(self, change=_NOTHING, connection=None):
        """A failure ends the block, and is left for the oracle to judge. A crash is no failure."""
        connection, sent = connection or self.connection, time.time()
        try:
            yield connection
        except psycopg.Error as error:
            if not connection.broken:
                failure = FailedWrite(Span(sent, time.time()), change, str(error))
                self._history.failed_writes.append(failure)

    def later(self, write):
        self.follow_ups.append(write)

    def follow_up(self, share=1.0):
        waiting, self.follow_ups = self.follow_ups, []
        for write in waiting:
            if self._chance.random() < share:
                write()
            else:
                self.later(write)
