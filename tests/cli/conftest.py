import json
from pathlib import Path

import pytest

from eigenlens.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a folder that holds table.csv. Returns its output, JSON or error."""
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_text("name,a,b\nw,4,2\nx,-4,0\ny,2,0\nz,-2,-2\n")

    def command(words, *more, status=0):
        arguments = [*words.split(), *map(str, more)]
        assert main(arguments) == status
        out, error = capsys.readouterr()
        if status:
            assert (out, error.count("\n")) == ("", 1)
            return error
        assert not error or "-" in arguments
        return json.loads(out) if "--json" in arguments else out

    return command
