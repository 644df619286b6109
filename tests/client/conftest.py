import pytest
from click.testing import CliRunner

from portal.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `trainshed` with no login."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("TRAINSHED_URL", raising=False)
    monkeypatch.delenv("TRAINSHED_TOKEN", raising=False)
    monkeypatch.setattr("trainshed.api.RETRY_DELAYS", (0, 0))

    def run(*arguments, input=None, exits=0):
        result = CliRunner().invoke(
            main, arguments, input=input, catch_exceptions=False, prog_name="trainshed"
        )
        assert result.exit_code == exits, result.output
        return result

    return run


@pytest.fixture
def trainshed(cli, console, monkeypatch):
    """Runs `trainshed` as the console's admin."""
    monkeypatch.setenv("TRAINSHED_URL", console.url)
    monkeypatch.setenv("TRAINSHED_TOKEN", console.token)
    return cli
