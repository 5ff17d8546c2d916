import sys
from typing import NamedTuple

import pytest

from gfxgate import cli


class Finished(NamedTuple):
    code: int
    text: str


@pytest.fixture
def gfxgate(tmp_path, monkeypatch, capsys):
    """Runs the command line in an empty project."""
    (tmp_path / "pyproject.toml").write_text("[tool.gfxgate]\nbuiltin = false\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["gfxgate", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        output = capsys.readouterr()
        return Finished(stop.value.code, output.out + output.err)

    return call
