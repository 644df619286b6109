from tests.frameworks.training import FITTED, MARKS, spec, trained
from tests.jobs.planning.kinds.runs import example

pytestmark = MARKS


def test_the_example_trains(console, pool_a, image):
    log = trained(console, example("tensorflow-mirrored", pool_a, image=image("tensorflow")))
    assert log.count("all-reduce of 1..2 gives 3\n") == log.count(FITTED) == 2, log


def test_keras_fits_one_model_on_two_workers(console, pool_a, image):
    log = trained(console, spec("tensorflow", pool_a, image("tensorflow"), "with_keras", "python3 train.py"))
    assert log.count(f"2 processes: {FITTED}") == 2, log


def test_a_chief_trains_through_two_workers_and_a_parameter_server(console, pool_a, image):
    roles = {"instances": 3, "roles": {"ps": {"instances": 1}}}
    job = spec("tensorflow", pool_a, image("tensorflow"), "with_parameter_server", "python3 train.py", roles)
    assert f"on /job:ps/replica:0/task:0/device:CPU:0: {FITTED}" in trained(console, job)
