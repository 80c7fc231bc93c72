"""The command, short of serving."""

import pytest

from xai_widgets.cli import main
from xai_widgets.server import NotebookServer


def test_lessons_are_copied_and_never_overwritten(tmp_path, capsys):
    folder = tmp_path / "new" / "course"
    main(["lessons", str(folder)])
    first, second, *_ = lessons = sorted(folder.iterdir())
    assert sorted(int(lesson.name.split("-")[0]) for lesson in lessons) == list(range(1, 13))
    original = second.read_bytes()
    first.write_text("my work")
    second.unlink()
    capsys.readouterr()
    main(["lessons", str(folder)])
    assert (first.read_text(), second.read_bytes()) == ("my work", original)
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[:3]] == [
        "kept",
        "copied",
        "kept",
    ]


@pytest.mark.parametrize(("command", "message"), [("lessons", "is a file"), ("serve", "is not a notebook")])
def test_a_wrong_path_is_named(tmp_path, command, message):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(SystemExit, match=f"notes.txt {message}"):
        main([command, str(tmp_path / "notes.txt")])


@pytest.mark.parametrize(
    ("options", "ip", "has_token"),
    [([], "127.0.0.1", False), (["--token"], "127.0.0.1", True), (["--ip", "0.0.0.0"], "0.0.0.0", True)],
)
def test_other_machines_are_let_in_only_behind_a_token(monkeypatch, options, ip, has_token):
    started = []
    monkeypatch.setattr(NotebookServer, "launch_instance", lambda _, config: started.append(config.Voila))
    main(["demo", *options])
    assert (started[0].ip, started[0].auto_token) == (ip, has_token)
