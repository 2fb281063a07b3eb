"""`--config` gives a command what its command line would."""

import sys
from pathlib import Path

import pytest
from running import refusal

from unspeckle import UnspeckleError
from unspeckle.tools import cli


@pytest.fixture
def given(tmp_path, monkeypatch):
    """What the command's function gets."""

    def given(command, content, *words):
        cli._load_command(command)
        module = sys.modules[f"unspeckle.tools.commands.{command}"]
        got = {}

        def spy(**values):
            got.update(values)

        spy.__wrapped__ = getattr(module, command)
        (tmp_path / "rig.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        with monkeypatch.context() as patch:
            patch.setattr(module, command, spy)
            cli._app(command)([command, "--config", str(tmp_path / "rig.toml"), *words], standalone_mode=False)
        return got

    return given


RIG = """
source = "clip.mp4"
to = ["browser", "out/clean.mkv", "tcp://127.0.0.1:5557", "gst:filesink location=a.mp4"]
engine = "mine.onnx"
mask = "/masks/a.png"
keys = "~/rig.keys"
region = "1,2,3,4"
budget-ms = 50
metrics_port = 9100
no-open = true
temporal = false
loop = true
"""


@pytest.mark.parametrize("content", [RIG, "\ufeff" + RIG.replace("\n", "\r\n")])
def test_values_arrive_and_paths_start_at_the_file(given, tmp_path, content):
    got = given("live", content)
    assert (got["source"], got["engine"]) == (str(tmp_path / "clip.mp4"), str(tmp_path / "mine.onnx"))
    assert got["showing"].to == [
        "browser",
        f"{tmp_path}/out/clean.mkv",
        "tcp://127.0.0.1:5557",
        "gst:filesink location=a.mp4",
    ]
    assert (got["filtering"].mask, got["keys"]) == ("/masks/a.png", Path.home() / "rig.keys")
    assert (got["filtering"].region, got["budget_ms"], got["showing"].metrics_port) == (["1,2,3,4"], 50, 9100)
    assert (got["showing"].open, got["filtering"].temporal, got["capturing"].loop) == (False, False, True)


def test_the_command_line_wins_even_with_a_default_value(given):
    got = given("live", RIG, "phantom", "--to", "a.mkv", "--budget-ms", "33", "--no-loop", "--open")
    assert (got["source"], got["showing"].to, got["budget_ms"]) == ("phantom", ["a.mkv"], 33)
    assert (got["capturing"].loop, got["showing"].open, got["showing"].metrics_port) == (False, True, 9100)


@pytest.mark.parametrize(
    "source", ["phantom", "phantom:320x240", "/dev/video0?framerate=30", "rtsp://a/b.sdp", "gst:a"]
)
def test_what_is_no_path_stays_as_it_is(given, source):
    got = given("live", f"source = '{source}'\nengine = 'prssd-fast'")
    assert (got["source"], got["engine"]) == (source, "prssd-fast")


def test_it_can_give_what_a_command_requires(given, tmp_path):
    got = given("replay", "source = 'in'\noutput = 'out/'")
    assert (got["source"], got["destination"]) == (tmp_path / "in", f"{tmp_path}/out/")
    node = given("node", "spool = 'spool'\nsend = 'PACS@127.0.0.1:104'\naccept-from = ['A', 'B']\ntls-cert = 'a.pem'")
    assert (node["spool"], node["tls_cert"], node["accept_from"]) == (
        tmp_path / "spool",
        tmp_path / "a.pem",
        ["A", "B"],
    )
    assert given("evaluate", "output = 'a'\npeer = ['nlm', 'theirs']")["peer"] == ["nlm", str(tmp_path / "theirs")]
    assert given("worker", "from = 'tcp://127.0.0.1:1'")["upstream"] == "tcp://127.0.0.1:1"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("strenght = 0.5", "'strenght', which is no option of live; did you mean strength"),
        ("config = 'other.toml'", "'config', which is no option"),
        ("[live]\nstrength = 0.5", r"a section \[live\]"),
        ("strength = 50", "wrong strength"),
        ("strength = true", "wrong strength"),
        ("strength = [0.5]", "not a list"),
        ("strength = 0,5", "line 1"),
        ("port = 8765.5", "wrong port"),
        ("budget-ms = 0", "wrong budget-ms"),
        ("forever = 'false'", "true or false"),
        ("open = true\nno-open = true", "open twice"),
        ("record = ''", "not empty"),
        (r'record = "C:\temp\new.mkv"', "single quotes"),
        (r'record = "C:\Users\a.mkv"', "single quotes"),
        ("strength = 0.5".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_mistake_is_named(given, content, cause):
    with pytest.raises(UnspeckleError, match=rf"rig\.toml .*{cause}"):
        given("live", content)


def test_a_missing_file_takes_one_line():
    assert "nonesuch.toml: No such file" in refusal("live", "--config", "nonesuch.toml")
