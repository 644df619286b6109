import re
from pathlib import Path

import pytest

import jobs

PACKAGE = Path(jobs.__file__).parent
TRAPPING = [path for path in sorted(PACKAGE.rglob("*.sh")) if re.search(r"\btrap\b", path.read_text())]


@pytest.mark.parametrize("script", TRAPPING, ids=lambda path: path.name)
def test_a_script_with_a_trap_substitutes_commands_with_backquotes(script):
    """bash 5.2, which is sh in many images, drops a trap that falls due while it parses `$(...)`."""
    code = [line for line in script.read_text().splitlines() if not line.lstrip().startswith("#")]
    assert [line for line in code if re.search(r"\$\((?!\()", line)] == []
