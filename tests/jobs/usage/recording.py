"""The watcher's part in a simulation: it records samples that the test makes up."""

import time

from jobs.usage.samples import Accelerator, Sample
from jobs.watcher.sampler import queries

GIB = 1024**3
IDLE, SPINNING, WORKING = (
    Accelerator(use, GIB, 80 * GIB, watts, 700) for use, watts in ((0, 70), (100, 120), (97, 600))
)


class Recording:
    def __init__(self, sim, job):
        self.sim, self.job = sim, job
        sim.run()
        self.restart()

    def restart(self):
        self.job.refresh_from_db()
        [self.recorder] = [each.recorder for each in queries.load([self.job.latest_attempt.pk]).values()]

    def record(self, values):
        """`values` gives a rank's, or None if it has no sample."""
        for rank in self.recorder.tracks:
            if (given := values(rank)) is not None:
                self.recorder.add(rank, Sample(time.time(), 10, **given))
        self.recorder.summarize(set(self.recorder.tracks), False, time.time())
        queries.save([self.recorder])

    def run(self, seconds, values):
        """`values` takes the rank and the seconds gone by."""
        for passed in range(0, seconds, 10):
            self.sim.wait(10)
            self.record(lambda rank, passed=passed: values(rank, passed))
