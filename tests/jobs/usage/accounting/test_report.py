"""The report's figures, from allocations that the test makes up."""

import csv
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from jobs.models import IdleTime
from jobs.usage.accounting.levels import Levels
from jobs.usage.accounting.periods import Period
from jobs.usage.accounting.spans import read_spans
from pools.models import Allocation
from tests.factories import api_client, make_admin, make_user, make_workspace
from tests.pools.factories import make_pool

BOTH_MONTHS = {"since": "2030-01", "until": "2030-02"}


def at(hour):
    """Hours from the start of February."""
    return None if hour is None else datetime(2030, 2, 1, tzinfo=UTC) + timedelta(hours=hour)


class Site:
    def __init__(self):
        self.vision, self.speech = make_workspace("vision"), make_workspace("speech")
        self.east, self.west = make_pool("east", [self.vision, self.speech]), make_pool("west", [self.speech])
        self.ann, self.bob = make_user("Ann", self.vision), make_user("bob", self.speech)
        self.admin = make_admin()

    def hold(self, job, start, end, queued=None, admitted=None, **fields):
        usual = {"pool": self.east, "workspace": self.vision, "owner": self.ann, "cards": 8}
        times = {"queued_at": at(queued), "used_since": at(start), "released_at": at(end)}
        created_at = at(start if admitted is None else admitted)
        return Allocation.objects.create(job_key=job, created_at=created_at, **times, **usual | fields)

    def get(self, user=None, **query):
        return api_client(user or self.admin).get("/api/v1/usage/", query)

    def rows(self, *columns, **query):
        return [tuple(row[name] for name in columns) for row in self.get(**query).json()["rows"]]


@pytest.fixture
def site(db, time_machine):
    time_machine.move_to(at(100), tick=False)
    return Site()


def test_use_is_split_at_the_edge_of_a_month_and_runs_until_now(site):
    site.hold("across", -2, 3, queued=-3)
    site.hold("running", 90, None, cards=1)
    site.hold("until-then", -1, 0, cards=2)
    site.hold("from-then", 0, 1, cards=4)
    columns = ("month", "card_hours", "jobs", "waits")
    assert site.rows(*columns, **BOTH_MONTHS) == [("2030-01", 18, 2, 1), ("2030-02", 38, 3, 0)]
    assert site.rows(*columns) == [("2030-02", 38, 3, 0)]
    assert site.rows(*columns, month="2030-01") == [("2030-01", 18, 2, 1)]
    report = site.get(**BOTH_MONTHS).json()
    assert (report["total"]["jobs"], report["total"]["card_hours"], report["time_zone"]) == (4, 56, "UTC")


def test_time_in_the_clusters_queue_is_waiting_and_not_use(site):
    site.hold("let-in", 5, 6, queued=1, admitted=2, hourly_price=10)
    site.hold("queued", None, None, queued=1, admitted=2, hourly_price=10)
    site.hold("gave-up", None, 9, queued=1, admitted=2, hourly_price=10)
    assert site.rows("card_hours", "jobs", "waits", "mean_wait_seconds", "cost") == [
        (8, 1, 1, 4 * 3600, "10.0000")
    ]


def test_a_job_counts_once_and_each_of_its_attempts_waits_once(site):
    site.hold("job", 1, 4, queued=0)
    site.hold("job", 2, 4, queued=0, pool=site.west)
    site.hold("job", 10, 11, queued=5, attempt_number=2)
    site.hold("job", 10, 11, queued=5, attempt_number=2, pool=site.west)
    columns = ("jobs", "job_hours", "card_hours", "waits", "median_wait_seconds", "longest_wait_seconds")
    assert site.rows(*columns) == [(1, 4, 56, 2, 3.5 * 3600, 5 * 3600)]
    assert site.rows(*columns, group_by="pool") == [
        (1, 4, 32, 2, 3 * 3600, 5 * 3600),
        (1, 3, 24, 2, 3.5 * 3600, 5 * 3600),
    ]


def test_a_wait_across_pools_belongs_to_the_month_in_which_the_last_let_it_in(site):
    site.hold("job", -1, 5, queued=-2)
    site.hold("job", 1, 5, queued=-2, admitted=-1, pool=site.west)
    site.hold("half-in", 1, None, queued=0)
    site.hold("half-in", None, None, queued=0, admitted=1, pool=site.west)
    expected = [(0, None), (1, 3 * 3600)]
    assert site.rows("waits", "mean_wait_seconds", **BOTH_MONTHS) == expected
    assert [
        site.rows("waits", "mean_wait_seconds", month=each)[0] for each in BOTH_MONTHS.values()
    ] == expected


def test_allocations_without_a_job_key_are_not_taken_for_one_job(site):
    site.hold("", 1, 2)
    site.hold("", 1, 2)
    assert site.rows("jobs", "job_hours", "waits") == [(2, 2, 0)]


def test_an_unknown_cost_is_apart_and_a_price_of_nothing_is_known(site):
    site.hold("partly", -1, 2, hourly_price=Decimal("2.0001"), unpriced_instances=1)
    site.hold("unpriced", 0, 2, unpriced_instances=3, owner=site.bob, cards=2)
    site.hold("free", 0, 2, hourly_price=0, owner=site.admin, cards=1)
    assert site.rows("member", "cost", "unpriced_instance_hours", group_by="member") == [
        ("Ann", "4.0002", 2),
        ("bob", None, 6),
        ("admin", "0.0000", 0),
    ]


def test_the_idle_share_is_of_the_measured_time_in_each_month(site):
    held = site.hold("across", -1, 4, cards=2)
    IdleTime.objects.create(allocation=held, month=at(0), measured_seconds=4 * 3600, idle_seconds=3600)
    site.hold("cpu", 0, 1, cards=0, workspace=site.speech)
    assert site.rows("idle_share", "measured_share", **BOTH_MONTHS) == [(None, 0), (0.25, 0.5), (None, None)]
    assert site.rows("idle_share", month="2030-01", group_by="pool") == [(None,)]
    assert site.get(user=site.bob).json()["total"]["idle_share"] is None


def test_a_member_gets_only_their_workspaces_and_an_admin_also_deleted_ones(site):
    site.hold("ours", 0, 1)
    site.hold("theirs", 0, 2, workspace=site.speech, owner=site.bob)
    site.hold("orphan", 0, 3, workspace=None, owner=None, pool=None)
    columns, query = ("workspace", "member", "pool"), {"group_by": "workspace,member,pool"}
    assert site.rows(*columns, user=site.ann, **query) == [("vision", "Ann", "east")]
    assert site.rows(*columns, **query) == [(None,) * 3, ("speech", "bob", "east"), ("vision", "Ann", "east")]
    for name, hidden in (("workspace", "speech"), ("member", "bob"), ("pool", "west")):
        refusals = [site.get(site.ann, **{name: each}) for each in (hidden, "none-such")]
        assert (refusals[0].status_code, refusals[0].json()) == (400, refusals[1].json())


def test_a_former_member_and_a_pool_taken_away_can_still_be_chosen(site):
    site.hold("job", 0, 1, owner=site.bob, pool=site.west)
    assert site.rows("jobs", user=site.ann, member="bob", pool="west") == [(1,)]


def test_parameters_are_read_as_people_type_them(site):
    site.hold("ours", 0, 1)
    site.hold("theirs", 0, 2, workspace=site.speech, owner=site.bob)
    clean = site.get(month="2030-02", workspace="vision", member="Ann", pool="east", group_by="member,pool")
    typed = {"workspace": " Vision", "member": "aNN ", "pool": "EAST", "group_by": [" Pool, member", "pool"]}
    assert site.get(month=" 2030/2 ", since="", format=" JSON", **typed).json() == clean.json()
    assert clean.json()["total"]["card_hours"] == 8


@pytest.mark.parametrize(
    ("query", "field", "words"),
    [
        ({"month": "2030-13"}, "month", "such as 2030-01"),
        ({"since": "2030-01-15"}, "since", "such as 2030-01"),
        ({"month": "2030-03"}, "month", "has not begun"),
        ({"month": "2030-01", "until": "2030-02"}, "month", "not both"),
        ({"since": "2030-02", "until": "2030-01"}, "until", "before the first"),
        ({"since": "2028-02"}, "since", "at most 24 months"),
        ({"group_by": "team", "format": "csv"}, "group_by", "month, workspace, member, pool"),
        ({"format": "xlsx"}, "format", "json, csv"),
        ({"owner": "bob"}, "owner", "no such field"),
    ],
)
def test_a_bad_parameter_is_named(site, query, field, words):
    reply = site.get(**query)
    [error] = reply.json()["errors"]
    assert (reply.status_code, error["field"]) == (400, field)
    assert words in error["message"]


def test_the_csv_file_keeps_names_as_text_and_unknown_figures_empty(site):
    for hours, name in enumerate(
        ["@SUM", "-2+3", "+cmd", '=A1&",x"', "\N{FULLWIDTH EQUALS SIGN}1", "张三"], 1
    ):
        site.hold(f"job{hours}", 0, hours, owner=make_user(name), pool=None)
    reply = site.get(format="CSV", group_by="member,pool")
    assert reply.headers["Content-Disposition"] == 'attachment; filename="usage-2030-02.csv"'
    assert reply.content.startswith(b"\xef\xbb\xbfmember,pool,jobs,")
    rows = list(csv.DictReader(reply.content.decode("utf-8-sig").splitlines()))
    assert [row["member"][0] for row in rows] == ["张", *"'" * 5]
    assert rows[2]["member"] == '\'=A1&",x"'
    assert [rows[0][name] for name in ("pool", "card_hours", "idle_share", "cost")] == [
        "(deleted)",
        "48.0",
        "",
        "",
    ]


def test_levels_are_averaged_over_each_step_and_cut_at_the_ends_of_the_period(site):
    site.hold("early", -5, 1.5)
    site.hold("short", 2.25, 2.75, cards=2)
    site.hold("late", 49.5, None, cards=4)
    site.hold("over", -9, -1, cards=64)
    site.hold("cpu", 1, 3, cards=0, pool=site.west)
    levels = Levels(Period(at(0), at(50.5)))
    read_spans(Allocation.objects.all(), levels.period, levels)
    assert {pool: each.averages() for pool, each in levels.cards.items()} == {
        "east": [8, 4, 1, *[0] * 46, 2, 4]
    }
    assert levels.cards["east"].mean() == pytest.approx(17 / 50.5)
    assert levels.jobs["west"].averages()[:4] == [0, 1, 1, 0]


def test_the_page_draws_the_capacity_of_that_time_and_says_what_it_does_not_know(site, client):
    site.hold("ours", 0, 10, unpriced_instances=1, owner=make_user("<i>x</i>"))
    site.hold("taken-away", 0, 10, pool=site.west)
    for hour, cards in ((-500, 4), (-9, 16), (20, None), (40, 32), (60, 8)):
        for pool in (site.east, site.west):
            pool.capacity_changes.create(at=at(hour), cards=cards, shared=hour == 40)
    client.force_login(site.ann)
    page = client.get("/usage/?group_by=member")
    east, west = page.context["charts"]
    assert east.capacity.path == "M0.000 -50.0H20.000M40.000 -100.0H60.000L60.000 -25.0H100.000"
    assert west.capacity is None
    for words in ("between 8 and 32", "no line, it is unknown", "Another pool shares", "period is unknown"):
        assert words in page.text
    for words in ("Not measured", "10.00 instance-hours have no price", "&lt;i&gt;x"):
        assert words in page.text
    assert "<i>x" not in page.text
    link = client.get(f"/api/v1/usage/?{page.context['csv_query']}")
    assert link.content.decode("utf-8-sig").startswith("member,jobs")


def test_the_page_keeps_its_form_beside_an_error(site, client):
    client.force_login(site.ann)
    page = client.get("/usage/?since=2030-02&until=2030-01")
    assert page.status_code == 400
    assert "The last month is before the first." in page.text
    assert 'name="since" value="2030-02"' in page.text
