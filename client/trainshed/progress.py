from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm


def progress_bar(label: str, total: int | None, wanted: bool) -> "tqdm":
    """Return a bar that counts bytes. It shows only on a terminal, and after half a second."""
    from tqdm import tqdm

    return tqdm(
        desc=label, total=total, unit="B", unit_scale=True, delay=0.5, disable=None if wanted else True
    )
