"""Sweeps through the real admitter and reconciler, with trials that print what the test says."""

import pytest

from jobs.models import Channel, EventType, Job, Notice, Sweep
from jobs.planning import Invalid
from jobs.submission import actions as job_actions
from jobs.sweeps import actions, scoring
from tests.harness.simulation import task
from tests.jobs.logs.helpers import put, writer_of

GIT = {"source": "git", "address": "https://git.example/a.git", "ref": "main"}


def start(sim, parameters, *tasks, spec=None, **settings):
    spec = {"name": "lr", "kind": "pytorch", "tasks": list(tasks) or [task()]} | (spec or {})
    sweep = actions.submit(sim.user, {"spec": spec, "parameters": parameters, **settings})
    sim.run()
    return sweep


def jobs_of(sweep, **filters):
    return list(Job.objects.filter(trial__sweep=sweep, **filters).order_by("trial__number"))


def states(sweep):
    return [job.state for job in jobs_of(sweep)]


def prints(job, losses, first=1):
    put(writer_of(job), "".join(f"step={step} loss={loss}\n" for step, loss in enumerate(losses, first)))


def end(sim, job, *losses, code=0):
    if losses:
        prints(job, losses)
    for pod in sim.pods(job):
        sim.server.exit(pod, code)
    sim.run(20)


def variables(pod):
    return {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}


def test_a_grid_of_distributed_trials_runs_two_at_a_time_and_names_the_best(sim, gpu):
    sweep = start(sim, {"LR": [0.1, 0.01], "AMP": [True, False]}, task(instances=2, cards=1), max_running=2)
    first, second, third, fourth = jobs_of(sweep)
    assert states(sweep) == ["running", "running", "queued", "queued"]
    assert (third.name, third.reason, sim.leftovers(third)) == (
        "lr-3",
        "Waiting for its turn in the sweep.",
        [],
    )
    assert [(variables(pod)["LR"], variables(pod)["AMP"]) for pod in sim.pods(second)] == [
        ("0.1", "false")
    ] * 2

    end(sim, first, 0.9, 0.5)
    assert states(sweep) == ["succeeded", "running", "running", "queued"]
    end(sim, second, 0.01, code=1)
    end(sim, third, 0.8, 0.3)
    end(sim, fourth, 0.1, "nan")
    sweep.refresh_from_db()
    assert (sweep.state, sweep.count_trials()) == ("succeeded", {"succeeded": 3, "failed": 1})
    assert (scoring.best_trial(sweep).job, scoring.best_trial(sweep).score) == (third, 0.3)


def test_a_parameter_wins_over_a_variable_of_its_name(sim, gpu):
    sweep = start(sim, {"LR": [1]}, task(env={"LR": "2"}), spec={"env": {"LR": "3"}, "parameters": {"LR": 4}})
    assert variables(sim.pods(jobs_of(sweep)[0])[0])["LR"] == "1"


def test_stopping_a_sweep_stops_every_trial_and_starts_no_other(sim, gpu):
    sweep = start(sim, {"LR": "1..5"}, max_running=2, spec={"secret_env": {"TOKEN": "swordfish"}})
    actions.stop(sim.user, sweep)
    sim.run(60)
    sweep.refresh_from_db()
    assert (sweep.state, states(sweep), sweep.secrets) == ("stopped", ["stopped"] * 5, {})
    assert [bool(job.started_at) for job in jobs_of(sweep)] == [True, True, False, False, False]
    assert {job.reason for job in jobs_of(sweep)} == {"owner stopped the sweep."}
    assert [key for job in jobs_of(sweep) for key in sim.leftovers(job)] == []


def test_deleting_a_sweep_takes_its_trials_along(sim, gpu):
    sweep = start(sim, {"LR": "1..3"}, max_running=1)
    jobs = jobs_of(sweep)
    actions.delete(sim.user, sweep)
    sim.run(120)
    assert (Sweep.objects.count(), Job.objects.count(), sim.leftovers(jobs[0])) == (0, 0, [])


def test_a_sweep_goes_on_when_its_trials_are_stopped_or_deleted_one_by_one(sim, gpu):
    sweep = start(sim, {"LR": "1..4"}, max_running=1)
    first, second, third, fourth = jobs_of(sweep)
    job_actions.stop(sim.user, second)
    job_actions.delete(sim.user, third)
    job_actions.delete(sim.user, first)
    sim.run(120)
    assert sim.state(fourth) == "running"
    end(sim, fourth, 0.5)
    sweep.refresh_from_db()
    assert (sweep.state, sweep.count_trials()) == ("succeeded", {"succeeded": 1, "stopped": 3})


def test_trials_that_fall_behind_or_diverge_stop_early(sim, gpu):
    sweep = start(sim, {"LR": "1..5"}, early_stopping={"after": 10})
    *rivals, diverging = jobs_of(sweep)
    prints(diverging, [1, "nan"])
    for job, loss in zip(rivals, (0.4, 0.1, 0.3, 0.2), strict=True):
        prints(job, [loss] * 9)
    sim.run(60)
    assert states(sweep) == ["running"] * 4 + ["stopped"]
    assert sim.reason(diverging) == "Stopped early: its loss is no longer a finite number."

    for job, loss in zip(rivals, (0.4, 0.1, 0.3, 0.2), strict=True):
        prints(job, [loss], first=10)
    sim.run(60)
    assert states(sweep)[:4] == ["stopped", "running", "stopped", "running"]
    assert sim.reason(rivals[0]) == "Stopped early: at step 10 its loss was 0.4, in place 4 of 4."


def test_a_late_trial_is_compared_with_the_others_at_its_own_step(sim, gpu):
    sweep = start(sim, {"LR": "1..5"}, max_running=3, early_stopping=True)
    for job in jobs_of(sweep)[:3]:
        end(sim, job, *(1 / step for step in range(1, 101)))
    ahead, behind = jobs_of(sweep)[3:]
    prints(ahead, [0.9 / step for step in range(1, 13)])
    prints(behind, [2 / step for step in range(1, 13)])
    sim.run(60)
    assert states(sweep)[3:] == ["running", "stopped"]


def test_without_early_stopping_no_trial_is_judged(sim, gpu):
    sweep = start(sim, {"LR": "1..3"})
    for job, loss in zip(jobs_of(sweep), (1, 2, "nan"), strict=True):
        prints(job, [loss] * 50)
    sim.run(60)
    assert states(sweep) == ["running"] * 3


def test_a_metric_of_the_users_own_is_read_and_may_be_better_when_higher(sim, gpu):
    sweep = start(sim, {"LR": "1..2"}, metric="Reward", goal="maximize")
    for job, reward in zip(jobs_of(sweep), (3, 7), strict=True):
        put(writer_of(job), f"step=1 reward={reward}\n")
        end(sim, job)
    assert scoring.best_trial(sweep).parameters == {"LR": 2}


def test_optunas_trials_are_made_as_the_earlier_ones_end(sim, gpu):
    domains = {"X": "0.001..10.0 log", "LAYERS": "2..8 step 2", "OPTIMIZER": ["sgd", "adam"]}
    sweep, made = start(sim, domains, search="optuna", max_trials=7, max_running=2), []
    while running := jobs_of(sweep, state="running"):
        made.append(sweep.trials.count())
        for job in running:
            prints(job, [job.spec["parameters"]["X"]])
            sim.server.exit(sim.pods(job)[0], 0)
        sim.run()
    sweep.refresh_from_db()
    assert (sweep.state, made) == ("succeeded", [2, 4, 6, 7])
    assert {trial.parameters["LAYERS"] for trial in sweep.trials.all()} <= {2, 4, 6, 8}


def test_a_search_that_can_make_no_more_trials_ends_and_says_why(sim, gpu):
    sweep = start(sim, {"X": "0.0..1.0"}, search="optuna", max_trials=5, max_running=1)
    gpu.closed = True
    gpu.save()
    end(sim, jobs_of(sweep)[0], 0.5)
    sweep.refresh_from_db()
    assert sweep.state == "stopped"
    assert sweep.why_stopped.sentence.startswith("The sweep could make no more trials: ")


def test_the_first_trial_to_fetch_a_branch_fixes_the_commit_for_all(sim, gpu):
    gpu.tools_image = "tools:1"
    gpu.save()
    sweep = start(sim, {"LR": "1..3"}, task(code=GIT))
    first, *others = jobs_of(sweep)
    assert states(sweep)[1:] == ["queued", "queued"]
    Job.objects.filter(pk=first.pk).update(commits={"gpu": "c" * 40})
    sim.run()
    assert ["c" * 40 in str(sim.pods(job)) for job in others] == [True, True]


def test_a_sweep_after_a_job_that_fails_ends_without_running(sim, gpu):
    earlier = sim.submit()
    sweep = start(sim, {"X": "0.0..1.0"}, search="optuna", max_trials=9, spec={"after": [earlier.pk]})
    end(sim, earlier, code=1)
    sweep.refresh_from_db()
    assert (sweep.state, jobs_of(sweep, started_at__isnull=False)) == ("stopped", [])
    assert sweep.why_stopped.sentence == f"It did not run, because {earlier} failed."


def test_the_owner_hears_of_the_first_failure_and_of_the_end_only(sim, gpu):
    channel = Channel.objects.create(name="room", url="json://localhost/")
    for event in (EventType.FINISHED, EventType.FAILED):
        sim.user.subscriptions.create(channel=channel, occasion=event)
    sweep = start(sim, {"LR": "1..4"})
    for job, code in zip(jobs_of(sweep), (1, 0, 1, 0), strict=True):
        end(sim, job, 1 / job.spec["parameters"]["LR"], code=code)
    failure, ending = Notice.objects.order_by("pk")
    assert "lr-1" in failure.title
    assert ending.body.splitlines()[:2] == ["2 of 4 trials succeeded.", "loss 0.25: LR=4"]


@pytest.mark.parametrize(
    ("settings", "field", "words"),
    [
        ({"parameters": {"A": "0.0..1.0"}}, "parameters.A", "cannot cover"),
        ({"parameters": {"A": "1..1000000000", "B": "1..2"}}, "parameters", "more than 1000 trials"),
        ({"search": "Random"}, "max_trials", "how many"),
        ({"metric": "reward"}, "goal", "lower or a higher reward"),
        ({"parameters": {"TRAINSHED_RANK": [1]}}, "parameters.TRAINSHED_RANK", "reserved"),
        ({"spec": {"name": "a", "kind": "single", "tasks": [task(pool="no")]}}, "spec.tasks.0.pool", "“no”"),
        ({"spec": None}, "spec", "mapping"),
    ],
)
def test_a_refusal_names_its_field_and_makes_nothing(sim, gpu, settings, field, words):
    request = {"spec": {"name": "a", "kind": "single", "tasks": [task()]}, "parameters": {"A": [1]}}
    with pytest.raises(Invalid) as refusal:
        actions.submit(sim.user, request | settings)
    [finding] = refusal.value.findings
    assert (finding.field, words in finding.message) == (field, True), finding
    assert (Sweep.objects.count(), Job.objects.count()) == (0, 0)


def test_more_trials_take_no_more_than_a_few_more_queries(sim, gpu, django_assert_max_num_queries):
    spec = {"name": "a", "kind": "single", "tasks": [task()]}
    with django_assert_max_num_queries(120):
        sweep = actions.submit(sim.user, {"spec": spec, "parameters": {"A": "1..300"}})
    assert sweep.trials.count() == 300
