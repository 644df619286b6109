import pytest

from jobs.logs.plain import as_shown

FRAMES = [
    "Epoch 0/4  ━━━╸━━━ 9/20 0:00:00 • -:--:-- 28.82it/s v_num: 0.000 train_loss: 9.000",
    "Working... ━━━╸━━━  44% 0:00:02",
]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("error", ["[rank1]: Traceback (most recent call last):", "terminate called after"])
def test_an_error_behind_a_frame_of_richs_reads_as_a_line_of_its_own(frame, error):
    assert as_shown(f"\r\x1b[2K{frame}{error}\n".encode()) == error
    assert as_shown(f"\r\x1b[2K{frame}  {error}\n".encode()) == error
    assert as_shown(f"\r\x1b[2K{frame}  \n".encode()) == frame
