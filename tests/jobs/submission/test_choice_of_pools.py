"""Pre-flight of a job that names several pools, or only a federation."""

import pytest
import yaml

from jobs.planning.spec import parse
from jobs.submission import preflight
from jobs.submission.importers import import_text
from jobs.sweeps import actions as sweeps
from pools.bootstrap import ensure_local_pool
from pools.models import Federation, Grant, Pool, Profile
from tests.factories import make_workspace
from tests.harness.simulation import NFS, OUTPUT, add_storage, either, task

pytestmark = pytest.mark.usefixtures("two_pools")
SPLIT = {"split": True, "federation": "both"}


def spec(*tasks, **fields):
    return {"name": "job", "kind": "pytorch", "tasks": list(tasks)} | fields


def errors(sim, *tasks, **fields):
    return [(each.field, each.message) for each in preflight.check(sim.user, spec(*tasks, **fields)).errors]


def warnings(sim, *tasks, **fields):
    report = preflight.check(sim.user, spec(*tasks, **fields))
    assert report.errors == []
    return [each.message for each in report.warnings if "outlive" not in each.message]


def west(**changes):
    Pool.objects.filter(name="west").update(**changes)


@pytest.mark.parametrize(
    "named",
    [{"pool": [" East", "WEST", "east"]}, {"pool": "east", "other_pools": ["", "west", "EAST", "west "]}],
)
def test_pools_as_people_write_them(named):
    assert parse(spec(task() | named)) == parse(spec(either()))


def test_like_pools_raise_no_doubt(sim):
    add_storage(sim, **NFS)
    assert warnings(sim, either(2, 8, output=OUTPUT), **SPLIT) == []


def test_a_fault_names_its_pool_unless_all_have_it(sim):
    add_storage(sim, ["east"], **NFS)
    assert errors(sim, either(output=OUTPUT)) == [
        ("tasks.0.output.storage", "This workspace has no storage “disk” in pool west.")
    ]
    assert errors(sim, either(2, image=""), **SPLIT) == [("tasks.0.image", "This field is required.")]
    add_storage(sim, ["west"], read_only=True, **NFS)
    assert errors(sim, either(output=OUTPUT)) == [
        ("tasks.0.output.storage", "In west: The storage “disk” is read-only.")
    ]


def test_each_cluster_is_asked(sim):
    west(pull_secrets=["registry"])
    [(field, message)] = errors(sim, either(2), **SPLIT)
    assert field == "tasks.0.image" and message.startswith("In west: The pull secret “registry” is not in")


@pytest.mark.parametrize(
    ("tasks", "fields", "field", "words"),
    [
        ([task("east", other_pools=["nowhere"])], {}, "tasks.0.other_pools", "no pool “nowhere”"),
        ([either(), task("west")], {"federation": "both"}, "tasks.0.other_pools", "one task in each pool"),
        ([task(None)], {}, "tasks.0.pool", "required"),
        ([task(None), task("west")], {"federation": "both"}, "tasks.0.pool", "required"),
        ([task(None)], {"federation": "none"}, "federation", "no federation “none”"),
        ([task(f"{n}", other_pools=list("abcd")) for n in (1, 2)], {}, "tasks.0.other_pools", "more than 16"),
        ([either(2)], {"split": True}, "federation", "needs a federation"),
        ([either(2)], SPLIT | {"kind": "slurm"}, "split", "runs in one pool"),
        ([either(2)], SPLIT | {"min_instances": 1}, "split", "elastic"),
        ([either(2, roles={"worker": {"instances": 3}})], SPLIT, "split", "own counts"),
        ([task("east"), task("west")], SPLIT, "split", "one task"),
        ([either(5, 8)], SPLIT, "tasks.0.instances", "only 4 instances"),
        ([either(3, 8)], {}, "tasks.0.instances", "would not fit"),
    ],
)
def test_what_cannot_work_is_refused(sim, tasks, fields, field, words):
    found = errors(sim, *tasks, **fields)
    assert found[0][0] == field and words in found[0][1], found


def test_the_local_pool_is_no_choice(sim):
    ensure_local_pool()
    [(field, message)] = errors(sim, task("east", other_pools=["local"]))
    assert field == "tasks.0.other_pools" and "The local pool" in message


def test_one_pool_that_is_too_small_is_only_a_warning(sim):
    Grant.objects.filter(pool__name="east").update(card_quota=8)
    [message] = warnings(sim, either(2, 8))
    assert "quota in pool east is 8" in message
    assert warnings(sim, either(3, 8), **SPLIT) == [
        "No single pool can take this job, so it will always be split."
    ]


def test_one_image_cannot_serve_two_vendors(sim):
    sim.servers["b"].add_node("b3", **{"alibabacloud.com/ppu": "8"})
    settings = {"vendor": "ppu", "accelerator": "alibabacloud.com/ppu"}
    west(profile=Profile.objects.create(name="other", data=settings))
    sim.run()
    assert "different vendors" in errors(sim, either(1, 1))[0][1]
    assert warnings(sim, either()) == []


def test_what_trainshed_cannot_know_is_said(sim):
    add_storage(sim, type="host", path="/data")
    sim.servers["b"].add_node("b3", arch="arm64")
    sim.run()
    assert warnings(sim, either(output=OUTPUT)) == [
        "The job may run on amd64, arm64, so its image must be built for each.",
        "The storage “disk” may hold other files in pool west than in east. "
        "Once the job has run, its retries stay where its files are.",
    ]
    earlier = sim.submit(either(output=OUTPUT))
    [message] = warnings(sim, task("east"), after=[earlier.pk])
    assert "may run in a pool whose output folder pool east cannot mount" in message


def test_flavors_of_one_name_and_two_sizes_cannot_share_a_job(sim):
    for name, cards in (("east", 4), ("west", 8)):
        Pool.objects.get(name=name).flavors.create(name="big", accelerators=cards)
    assert "has 4 accelerators in pool east, but 8 in west" in warnings(sim, either(2, flavor="big"))[0]
    assert errors(sim, either(2, flavor="big"), **SPLIT)[0][0] == "tasks.0.other_pools"


def test_a_federation_gives_the_job_those_of_its_pools_that_suit_it(sim):
    Federation.objects.get().pools.add(sim.add_pool("hidden", "b", [make_workspace("other")]))
    assert sim.submit(task(None), federation="both").named_pools == ["east", "west"]
    add_storage(sim, ["west"], **NFS)
    assert warnings(sim, task(None, output=OUTPUT), federation="both") == [
        "Pool east is left out. This workspace has no storage “disk” in pool east."
    ]
    assert sim.submit(task(None, output=OUTPUT), federation="both").named_pools == ["west"]
    assert len(errors(sim, task(None, 3, 8), federation="both")) == 2
    assert sim.submit(task(None, 3, 8), **SPLIT).named_pools == ["east", "west"]


def test_an_import_keeps_the_choice_unless_it_is_given_a_pool(sim):
    anywhere = {name: value for name, value in task().items() if name != "pool"}
    imported = import_text(yaml.safe_dump(spec(anywhere, **SPLIT)), sim.user)
    assert (imported.notes, "pool" in imported.spec["tasks"][0]) == ([], False)
    pinned = import_text(yaml.safe_dump(spec(either(), **SPLIT)), sim.user, "west")
    assert parse(pinned.spec) == parse(spec(task("west"), federation="both"))


def test_a_sweeps_trials_spread_over_the_federation(sim):
    sweep = {"parameters": {"LR": [1, 2, 3, 4]}, "spec": spec(task(None, 1, 8), federation="both")}
    trials = sweeps.submit(sim.user, sweep).trials
    sim.run()
    assert sorted(each.job.pool_names for each in trials.all()) == [["east"]] * 2 + [["west"]] * 2
