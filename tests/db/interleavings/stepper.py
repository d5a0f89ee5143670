"""Steps sessions through every order, as PostgreSQL's isolation tester does."""

import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass

from tests.db.harness.processes import PATIENCE

# What a session may wait for. Anything else is a stall: G15 for a writer, D46 for a worker.
NOTHING = ()
A_COMMIT = ("a lock",)
A_FENCE = ("a lock", "a fence")


class Violation(AssertionError):
    """Its text begins with the broken guarantee, or with `stall` or `deadlock`."""


class Client:
    """A connection, and the one thread that uses it while it is stepped."""

    def __init__(self, name, connection, pid):
        self.name, self.connection, self.pid = name, connection, pid
        self.thread = ThreadPoolExecutor(1)
        self.is_connected = True


class Session:
    """`steps` is a generator that yields the name of each step, and then takes it."""

    def __init__(self, client, steps, may_wait_for):
        self.client, self.steps, self.may_wait_for = client, steps, may_wait_for
        self.next_step = next(steps, None)
        self.running = self.waits_for = None

    def skip_to(self, step):
        """Takes the steps before `step` at once, while no other session runs. None takes all."""
        while self.next_step != step:
            self.next_step = next(self.steps, None)
        return self

    def start_step(self):
        self.running = self.client.thread.submit(next, self.steps, None)

    def end_step(self):
        ended, self.running, self.waits_for = self.running, None, None
        self.next_step = ended.result()


@dataclass
class _Fork:
    choices: list
    taken: int = 0


def every_order():
    """Yields a chooser for each order. It replays the last one, up to its last untried choice."""
    path = []

    def choose(sessions):
        choices = [(session.client.name, session.next_step) for session in sessions]
        if (fork := next(replay, None)) is None:
            path.append(fork := _Fork(choices))
        assert choices == fork.choices, "the same steps led elsewhere, so orders could be missed"
        return sessions[fork.taken]

    while True:
        replay = iter(path.copy())
        yield choose
        while path and path[-1].taken == len(path[-1].choices) - 1:
            path.pop()
        if not path:
            return
        path[-1].taken += 1


class Stepper:
    """Takes one order. A step starts only when every other has ended, or waits."""

    def __init__(self, waits, sessions):
        self._waits, self._sessions = waits, sessions
        self.trace = []

    def run(self, choose, check):
        try:
            while ready := [s for s in self._sessions if s.next_step and not s.running]:
                self._step(choose(ready))
                check()
            if self._running():
                raise Violation("deadlock: every session that is left waits")
        finally:
            self._abandon()

    def _step(self, session):
        self.trace.append(f"{session.client.name}: {session.next_step}")
        polling = [other for other in self._sessions if other.waits_for == "a fence"]
        session.start_step()
        self._come_to_rest()
        for other in polling:
            self._waits.poll_once(other.client.pid)
            self._come_to_rest()
        for waiter in self._running():
            waiting = f"{waiter.client.name} waits for {waiter.waits_for}"
            self.trace.append(f"    ({waiting})")
            if waiter.waits_for not in waiter.may_wait_for:
                raise Violation(f"stall: {waiting}")

    def _come_to_rest(self):
        deadline = time.monotonic() + PATIENCE
        while running := self._running():
            assert time.monotonic() < deadline, "a step neither ends nor waits"
            # Only to spare the server needless looks. No outcome depends on it.
            pause = 0.0005 if all(session.waits_for for session in running) else 0.01
            wait([session.running for session in running], pause, FIRST_COMPLETED)
            if ended := [session for session in running if session.running.done()]:
                for session in ended:
                    session.end_step()
            elif causes := self._waits.of([session.client.pid for session in running]):
                for session in running:
                    session.waits_for = causes[session.client.pid]
                return

    def _running(self):
        return [session for session in self._sessions if session.running]

    def _abandon(self):
        """Rolls back whatever a violation has left open."""
        for session in self._running():
            self._waits.disconnect(session.client.pid)
            session.client.is_connected = False
        for session in self._sessions:
            session.client.thread.submit(session.steps.close).result()
