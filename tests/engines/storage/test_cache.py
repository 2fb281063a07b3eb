import pwd

import pytest

from unspeckle.engines.storage.cache import CacheEntry, warn_of_no_cache

ENTRY = CacheEntry(("a key",), ".bin")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSPECKLE_CACHE", str(tmp_path / "cache"))
    warn_of_no_cache.cache_clear()
    return tmp_path / "cache"


def test_an_entry_is_replaced_and_damage_is_noticed(folder):
    ENTRY.write(b"first")
    path = ENTRY.write(b"second")
    assert (ENTRY.read(), list(folder.iterdir())) == (b"second", [path])
    path.write_bytes(b"secand")
    assert ENTRY.read() is None
    assert ENTRY.as_file(b"second").read_bytes() == b"second"


def test_a_folder_that_cannot_be_written_to_is_named_once_and_done_without(folder, caplog):
    folder.touch()  # a file in the folder's place stops root too, which permissions would not
    assert ENTRY.write(b"content") is None
    assert ENTRY.read() is None
    assert ENTRY.as_file(b"content").read_bytes() == b"content"
    (warning,) = caplog.messages
    assert "UNSPECKLE_CACHE" in warning


def test_an_entry_that_cannot_be_read_or_replaced_is_done_without(folder):
    path = ENTRY.write(b"content")
    path.unlink()
    path.mkdir()
    assert ENTRY.read() is None
    assert ENTRY.as_file(b"content").read_bytes() == b"content"
    ENTRY.write(b"newer")
    assert ENTRY.read() == b"newer"


def test_a_user_without_a_home_leaves_nothing_in_the_working_folder(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "UNSPECKLE_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)  # as for a container's --user
    monkeypatch.chdir(tmp_path)
    assert ENTRY.as_file(b"content").read_bytes() == ENTRY.read() == b"content"
    assert not list(tmp_path.iterdir())
