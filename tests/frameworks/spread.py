"""Jobs of three instances: all in cluster a, or the last one in cluster b."""

from tests.jobs.lifecycle.runs import Run


class Spread:
    def __init__(self, console, clusters, federation=""):
        self.console, self.clusters, self.federation = console, clusters, federation

    def run(self, kind, task, **fields):
        counts = (2, 1) if self.federation else (3,)
        places = zip(self.clusters, counts, strict=True)
        tasks = [task | {"pool": cluster.namespace, "instances": count} for cluster, count in places]
        return Run(self.console, *tasks, kind=kind, federation=self.federation, **fields)

    def assert_nothing_left(self, run):
        run.released()
        assert [name for cluster in self.clusters for name in cluster.leftovers(run.id)] == []
