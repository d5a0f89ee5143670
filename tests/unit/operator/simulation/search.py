"""Every order of a crash, a stale read and one interference, begun at every step of a cutover."""

from itertools import count, permutations

from cutover_operator.resources.status import Phase
from tests.unit.operator.simulation.history import History, operator
from tests.unit.operator.simulation.model import Model


class Schedule(History):
    """Nothing is left to chance but which pod an interference meets."""

    def __init__(self):
        super().__init__(seed=0)
        self.model = Model(replicas=1)
        self.operators = [self._new_operator()]
        self._stalled = []

    def step(self):
        if next(self.operators[0]):
            self.model.run_controllers()
            self.model.run_kubelets()
            self.do_as_blockers_say()

    def stall(self):
        """What it has read goes stale while another operator works. Later it acts on that."""
        self._stalled.append(self.operators[0])
        self.crash()

    def play(self, first_step, events, gap):
        for _ in range(first_step):
            self.step()
        for event in events:
            event(self)
            for _ in range(gap):
                self.step()
        self.operators += self._stalled
        self.operators.reverse()
        self.finish()

    def _new_operator(self):
        return operator(self.model, chance=lambda: 1)


def steps_of_a_cutover():
    schedule = Schedule()
    for step in count():
        if schedule.model.cutover.status.phase == Phase.ACTIVE:
            return step
        schedule.step()
    return None


def search(interference, gaps):
    """Says how many schedules it played. One that breaks a guarantee raises."""
    orders = list(permutations([Schedule.crash, Schedule.stall, interference]))
    plays = [
        (s, order, gap) for s in range(steps_of_a_cutover()) for order in orders for gap in gaps
    ]
    for first_step, events, gap in plays:
        try:
            Schedule().play(first_step, events, gap)
        except AssertionError as violation:
            violation.add_note(f"step {first_step}, gap {gap}: {[e.__name__ for e in events]}")
            raise
    return len(plays)
