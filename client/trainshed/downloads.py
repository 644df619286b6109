"""Fetches a file or a folder of a job's output."""

import tarfile
import tempfile
import time
from pathlib import Path, PurePosixPath
from typing import Any

from trainshed.api import RETRY_DELAYS, Api
from trainshed.errors import ConsoleUnreachable, NotFound, TrainshedError
from trainshed.progress import progress_bar
from trainshed.unpacking import ChunkReader, destination, unpack


def download(api: Api, job_id: str, query: dict[str, Any], target: Path, shows_progress: bool) -> Path:
    """`query` has the `path`, and perhaps a `pool` and a `node`. Returns what was written."""
    base, name = f"jobs/{job_id}/output/", PurePosixPath(query["path"]).name
    place = destination(target, name or job_id)
    try:
        api.call("GET", base, params=query | {"limit": 1})
    except NotFound:
        try:
            _file(api, f"{base}file/", query, place, shows_progress)
        except NotFound:
            raise NotFound(f"The output folder of job {job_id} has no {query['path'] or 'files'}.") from None
        return place
    with (
        api.stream("GET", f"{base}archive/", params=query | {"type": "tar"}) as response,
        progress_bar(place.name, None, shows_progress) as bar,
    ):
        try:
            unpack(ChunkReader(response.iter_bytes(), bar.update), place)
        except tarfile.TarError as error:
            raise TrainshedError(f"The download broke off, so {place} is incomplete: {error}") from error
    return place


def _file(api: Api, route: str, query: dict[str, Any], place: Path, shows_progress: bool) -> None:
    """Go on after a cut. The file takes its name only when it is whole."""
    with (
        tempfile.TemporaryDirectory(dir=place.parent, prefix=".trainshed-") as folder,
        Path(folder, "part").open("wb") as part,
        progress_bar(place.name, None, shows_progress) as bar,
    ):
        version, delays = "", list(RETRY_DELAYS)
        while True:
            resumed_at = part.tell()
            headers = {"Range": f"bytes={resumed_at}-", "If-Range": version} if resumed_at and version else {}
            try:
                with api.stream("GET", route, params=query, headers=headers) as response:
                    if response.status_code != 206:
                        part.truncate(part.seek(0))
                        version = response.headers.get("ETag", "")
                        bar.reset(int(response.headers.get("Content-Length", 0)) or None)
                    for chunk in response.iter_bytes():
                        bar.update(part.write(chunk))
                break
            except ConsoleUnreachable:
                delays = list(RETRY_DELAYS) if part.tell() > resumed_at else delays
                if not delays:
                    raise
                time.sleep(delays.pop(0))
        part.close()
        Path(folder, "part").replace(place)
