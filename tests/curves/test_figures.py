import pytest

from jobs.curves.figures import Finder
from jobs.curves.series import MAX_POINTS, Series


@pytest.mark.parametrize(
    ("line", "figures", "axis", "position"),
    [
        ("loss=0.3", {"loss": 0.3}, "", 0),
        ("Step 20/1000, Loss: .3, Acc: 91.5%\r\n", {"loss": 0.3, "acc": 91.5}, "step", 20),
        ('{"step": 5, "train/loss": 3e-1, "lr": 1E-4}', {"train/loss": 0.3, "lr": 1e-4}, "step", 5),
        (
            "{'loss': 1.5, 'grad_norm': 2.0, 'learning_rate': 5e-05, 'epoch': 0.25}",
            {"loss": 1.5, "learning_rate": 5e-5},
            "epoch",
            0.25,
        ),
        ("{'eval_loss': '0.7', 'epoch': '1'}", {"eval_loss": 0.7}, "epoch", 1),
        ("step 0: train loss 4.2, val loss 4.3", {"train_loss": 4.2, "val_loss": 4.3}, "step", 0),
        (
            " iteration   10/   1000 | learning rate: 6.0E-05 | lm loss: 7.9E+00 | loss scale: 65536.0 |",
            {"learning_rate": 6e-5, "loss": 7.9},
            "step",
            10,
        ),
        ("Test set: Average loss: 0.04, Accuracy: 9800/10000", {"loss": 0.04, "accuracy": 0.98}, "", 0),
        ("\x1b[32mloss: \x1b[0m 2.5  tps: 12,345", {"loss": 2.5, "tps": 12345}, "", 0),
        ("1234.5 samples/s 3 tokens/sec=900", {"samples/s": 1234.5, "tokens/sec": 900}, "", 0),
        ("loss=tensor(0.25, grad_fn=<Mean>)", {"loss": 0.25}, "", 0),
        ("12/60 - 1s - loss: 0.5 - accuracy: 0.8", {"loss": 0.5, "accuracy": 0.8}, "", 0),
        ("epoch 3 损失：0.5", {"损失": 0.5}, "epoch", 3),
    ],
)
def test_figures_are_found_as_programs_print_them(line, figures, axis, position):
    assert list(Finder().reports(line.encode())) == [(figures, axis, position)]


@pytest.mark.parametrize(
    "line",
    [
        'File "loss.py", line 10',
        "loss_scale=65536 lr_warmup_steps=100 gradient_accumulation_steps=4",
        "glossary=3 accelerate 1.2.3 access: 403",
        "the loss information",
        "loss 12:30:01",
        "loss=" * 20_000,
    ],
    ids=lambda line: line[:20],
)
def test_other_lines_give_none(line):
    assert list(Finder().reports(line.encode())) == []


def test_the_users_own_keys_are_found_whatever_their_case():
    finder = Finder([" Grad Norm", "reward"])

    assert [report.figures for report in finder.reports(b"grad norm: 2\nREWARD=-1.5\nother=3\n")] == [
        {"grad_norm": 2},
        {"reward": -1.5},
    ]


def test_every_frame_of_a_progress_bar_reports():
    assert len(list(Finder().reports(b"\r1/2 [loss=0.9]\r2/2 [loss=0.8]\n"))) == 2


def series_of(*reports):
    series = Series(reports[0][1])
    for report in reports:
        series.add(*report)
    return series


def test_a_long_series_keeps_its_shape_in_bounded_space():
    series = series_of(*((step * 2.0, "step", step) for step in range(50_000)))

    assert MAX_POINTS / 2 <= len(series.values) <= MAX_POINTS
    assert (series.usable_axis, series.positions[-1], series.last) == ("step", 49_999, 99_998)
    assert all(0 <= 2 * x - y <= series.span for x, y in zip(series.positions, series.values, strict=True))


def test_processes_that_report_the_same_step_make_one_point():
    series = series_of((1, "step", 1), (3, "step", 1), (5, "step", 2))

    assert (series.positions, series.values) == ([1, 2], [2, 5])


def test_steps_that_start_again_fall_back_to_counting():
    assert series_of((1, "step", 1), (2, "step", 2), (3, "step", 1)).usable_axis == ""
    assert series_of((1, "epoch", 1), (2, "epoch", 1)).usable_axis == ""


def test_a_listing_of_settings_does_not_cost_the_curve_its_axis():
    series = series_of((0.1, "", 0), (0.01, "step", 1), (0.02, "step", 2))

    assert (series.usable_axis, series.values) == ("step", [0.01, 0.02])


def test_nan_is_reported_but_not_plotted():
    series = series_of((1, "", 0), (float("nan"), "", 0))

    assert (series.last, series.values) == ("nan", [1])
