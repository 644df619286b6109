"""Which instances must run the same git commit."""

from jobs.spec import JobSpec


def pools_sharing(spec: JobSpec, pool: str) -> list[str]:
    """The pools whose tasks name the same repository and ref as this one's, in the tasks' order."""
    refs = {
        task.pool: (task.code.address.rstrip("/").removesuffix(".git"), task.code.ref)
        for task in spec.tasks
        if task.code and task.code.source == "git"
    }
    return [name for name, ref in refs.items() if ref == refs.get(pool)]
