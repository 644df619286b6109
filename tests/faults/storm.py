"""Users submit and stop their jobs while the console's parts fail, one after another."""

import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx
import redis

from tests.faults.workload import SCALE, TRIALS, draw_orders
from tests.harness.waiting import eventually

PATIENCE = 150
ROUNDS = 2 + SCALE // 10
# The next fault waits while more jobs than this have yet to start, so a slow machine gets the same storm.
MAX_BACKLOG = 12
WAIT_BY_DESIGN = ("queues", "follows", "borrows", "lends", "withdrawn")
PROGRESS = "SELECT name, state, reason_code, enqueued_at, lease_until FROM jobs_job WHERE name = ANY(%s)"


class Storm:
    def __init__(self, random, console, pool, postgres, proxy, journal, survivors):
        """`survivors` are a second watcher and a second worker, by name. They are never killed."""
        self.random, self.console, self.pool, self.journal = random, console, pool, journal
        self.postgres, self.proxy = postgres, proxy
        self.orders = draw_orders(random)
        self.job_ids = {}  # By name, as the console answered.
        self.in_flight = defaultdict(list)  # By fault: the instances that ran each time it struck.
        self.survivors, self.memory = survivors, defaultdict(list)  # Each one's, after each fault.
        self.the_gpu = threading.Lock()
        self.faults = {
            "freeze a watcher": self._freeze_watcher,
            **{f"kill {part}": partial(self._kill, part) for part in ("web", "worker", "watcher", "redis")},
            "empty Redis": self._empty_redis,
            "restart PostgreSQL": partial(self._stop_postgres, "fast"),
            "crash PostgreSQL": partial(self._stop_postgres, "immediate"),
            "cut the API server off": partial(self._disturb, proxy.cut),
            "freeze the API server": partial(self._disturb, proxy.freeze),
        }

    def run(self):
        schedule = [
            name for _ in range(ROUNDS) for name in self.random.sample(list(self.faults), len(self.faults))
        ]
        with ThreadPoolExecutor(len(self.orders)) as threads:
            users = []
            for step, name in enumerate(schedule, 1):
                eventually(partial(self._keeps_up, self.orders[: len(users)]), PATIENCE)
                arriving = self.orders[len(users) : len(self.orders) * step // len(schedule)]
                users += [threads.submit(self._use, order, self.random.random()) for order in arriving]
                eventually(self.journal.running, PATIENCE)
                time.sleep(self.random.uniform(0, 2))
                self.in_flight[name].append(self.journal.running())
                print(f"{time.strftime('%X')} {name}, with {len(self.in_flight[name][-1])} instances running")
                self.faults[name](self.random.uniform(1, 5))
                for part, process in self.survivors.items():
                    self.memory[part].append(process.memory_info().rss >> 20)
            self.journal.announce_calm()
            for user in users:
                user.result()

    def request(self, method, path, **options):
        """As a careful client does: again and again, until the console answers."""

        def answer():
            with suppress(httpx.TransportError):
                response = self.console.api.request(method, path, **options)
                assert response.status_code < 500 and response.status_code != 429, response.text
                return response

        response = eventually(answer, PATIENCE, interval=0.5)
        assert response.is_success, response.text
        return response

    def _keeps_up(self, submitted):
        due = {order.name for order in submitted if order.sort not in WAIT_BY_DESIGN}
        waiting = due - self.journal.started()
        assert len(waiting) <= MAX_BACKLOG, self.postgres.rows(PROGRESS, list(waiting))
        return True

    def _use(self, order, luck):
        time.sleep(2 * luck)
        if order.sort == "borrows":
            self._borrow_and_lend(order, luck)
        elif order.sort == "trial":
            if order.name.endswith("-1"):
                self._sweep(order, luck)
        elif order.sort != "lends":
            self._submit(order, luck)

    def _post(self, path, name, body, luck):
        for _ in range(2 if luck < 0.3 else 1):  # As if the first answer were lost.
            made = self.request("POST", path, json=body, headers={"Idempotency-Key": name}).json()
        return made["id"]

    def _sweep(self, first, luck):
        name = first.name.removesuffix("-1")
        body = {"spec": first.spec(self.pool) | {"name": name}, "parameters": {"SEED": list(range(TRIALS))}}
        sweep_id = self._post("sweeps/", name, body, luck)
        for trial in self.request("GET", f"sweeps/{sweep_id}/trials/").json()["results"]:
            self.job_ids[f"{name}-{trial['number']}"] = trial["job"]

    def _borrow_and_lend(self, borrower, luck):
        """One pair at a time, so that each borrower is preempted exactly once."""
        lender = next(each for each in self.orders if each.name == borrower.name.replace("borrows", "lends"))
        with self.the_gpu:
            self._submit(borrower, luck)
            eventually(lambda: borrower.name in self.journal.started(), 4 * PATIENCE, interval=1)
            self._submit(lender, luck)
            path = f"jobs/{self.job_ids[borrower.name]}/"
            eventually(lambda: self.request("GET", path).json()["finished_at"], 4 * PATIENCE, interval=1)

    def _submit(self, order, luck):
        after = [eventually(lambda: self.job_ids.get(order.after), PATIENCE)] if order.after else []
        job_id = self._post("jobs/", order.name, order.spec(self.pool) | {"after": after}, luck)
        self.job_ids[order.name] = job_id
        if order.stop == "running":
            eventually(lambda: order.name in self.journal.started(), PATIENCE, interval=1)
            time.sleep(3 * luck)
        if order.stop:
            self.request("POST", f"jobs/{job_id}/stop/")

    def _kill(self, part, _seconds):
        """`trainshed up` starts it again."""
        eventually(partial(self.console.part, part), PATIENCE).kill()

    def _freeze_watcher(self, seconds):
        """For longer than its leases last."""
        self.survivors["watcher"].suspend()
        time.sleep(4 + seconds)
        self.survivors["watcher"].resume()

    def _empty_redis(self, seconds):
        """Over and over, because it holds a message only for a moment."""

        def emptied():
            with suppress(redis.ConnectionError), redis.Redis.from_url(self.console.redis_url) as client:
                return client.flushall()

        for _ in range(int(20 * seconds)):
            eventually(emptied, PATIENCE)
            time.sleep(0.02)

    def _stop_postgres(self, mode, seconds):
        self.postgres.stop(mode)
        time.sleep(seconds / 2)
        self.postgres.start()

    def _disturb(self, begin, seconds):
        begin()
        time.sleep(2 * seconds)
        self.proxy.restore()
