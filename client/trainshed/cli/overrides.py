"""`--set PATH=VALUE`: changes one value of a spec. The console checks the result."""

from typing import Any

from trainshed.cli.output import Failure, tell

VARIABLES = ("env", "secret_env", "parameters", "labels")
TEXTS = ("name", "description", "command")


def pair(text: str, option: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip()):
        raise Failure(f"{option} takes NAME=VALUE, and got no = after a name.")
    return name.strip(), value


def set_value(spec: dict[str, Any], assignment: str) -> None:
    path, text = pair(assignment, "--set")
    steps = path.replace("[", ".").replace("]", "").split(".")
    if steps[0] == "labels" and steps[1:]:  # A label's name may hold dots.
        steps = ["labels", ".".join(steps[1:]).lower()]
    holder: Any = spec
    for depth, step in enumerate(steps[:-1]):
        key = _key(holder, step, steps[: depth + 1])
        if isinstance(holder, dict) and holder.get(key) is None:
            holder[key] = [] if steps[depth + 1].isdecimal() else {}
        holder = holder[key]
    is_text = steps[-1] in TEXTS or (len(steps) > 1 and steps[-2] in VARIABLES)
    holder[_key(holder, steps[-1], steps)] = text if is_text else _value(text, path)
    if steps[0] == "env" and steps[1:]:
        _warn_if_overruled(spec, steps[1])


def _key(holder: object, step: str, path: list[str]) -> Any:
    """Return the key or index for a step. The index after a list's last adds an entry."""
    if isinstance(holder, dict) and step:
        return step
    if isinstance(holder, list) and step.isdecimal() and int(step) <= len(holder):
        holder += [{}] * (int(step) == len(holder))
        return int(step)
    hint = " A list's entries are numbered from 0, as in tasks.0.image." if isinstance(holder, list) else ""
    raise Failure(f"--set: the spec has no place {'.'.join(path)}.{hint}")


def _value(text: str, path: str) -> Any:
    """Read a list or a mapping. Anything else stays text, so that 1.10 and 007 keep their digits."""
    import yaml

    if not text.lstrip().startswith(("[", "{")):
        return None if text.strip() in ("", "null") else text
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise Failure(f"--set {path}: write a list as [a, b] and a mapping as {{a: 1, b: 2}}.") from None


def _warn_if_overruled(spec: dict[str, Any], name: str) -> None:
    places = {f"tasks.{index}.env": task.get("env") for index, task in enumerate(spec.get("tasks") or [])}
    for place, variables in (places | {"parameters": spec.get("parameters")}).items():
        if name in (variables or {}):
            tell(f"Warning: {place}.{name} wins over env.{name}. Set that one instead.")
