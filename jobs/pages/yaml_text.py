"""Specs and manifests as YAML that people can read and kubectl takes."""

from typing import Any

import yaml


class ReadableDumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def represent_text(dumper: yaml.CSafeDumper, text: str) -> yaml.ScalarNode:
    # Kubernetes reads YAML 1.1's y, n and 1e3 as a boolean or a number, where PyYAML sees no need for quotes.
    doubtful = text.lower() in ("y", "n") or text.lstrip("+-.")[:1].isdigit()
    style = "|" if "\n" in text else "'" if doubtful else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


ReadableDumper.add_representer(str, represent_text)


def as_yaml(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=ReadableDumper, sort_keys=False, allow_unicode=True, width=1000)
