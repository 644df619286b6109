"""Which of the shards, that the watchers share among them, a job is in."""

from zlib import crc32

SHARDS = tuple(f"shard {number}" for number in range(64))


def shard_of(job_id: str) -> str:
    return SHARDS[crc32(job_id.encode()) % len(SHARDS)]
