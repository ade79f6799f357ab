import pytest

from privopt.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(command):
        with pytest.raises(SystemExit) as stop:
            app.run(command.split())
        return stop.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run
