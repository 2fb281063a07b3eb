from contextlib import closing

import zmq
from running import eventually, need_program, read_stats, refusal, succeed
from samples import speckled

from unspeckle import Publisher
from unspeckle.stream.links import wire
from unspeckle.stream.links.client import FrameClient
from unspeckle.stream.links.keys import load_keys, make_keys


def test_a_remote_worker_with_another_clock(start, hosts, tmp_path):
    cart, remote = hosts
    keys, stats = tmp_path / "rig.keys", tmp_path / "stats.json"
    succeed("keys", keys)
    assert keys.stat().st_mode & 0o777 == 0o600
    a_day_ahead = [need_program("unshare"), "--time", "--monotonic", "86400", "--fork"]
    start("acquire", "--listen", "tcp://10.77.0.1:5555", "--keys", keys, "--fps", 10, "--seconds", 2, prefix=cart)
    start(
        "worker",
        "--no-fallback",
        "--from",
        "tcp://10.77.0.1:5555",
        "--listen",
        "tcp://*:5556",
        "--keys",
        keys,
        prefix=remote + a_day_ahead,
    )
    display = start(
        "display", "--from", "tcp://10.77.0.2:5556", "--keys", keys, "--to", "null", "--stats", stats, prefix=cart
    )
    assert display.wait(60) == 0
    result = read_stats(stats)
    assert result["captured"] == 20
    assert 0 < result["stages_ms"]["inference"]["p50"] < result["latency_ms"]["p50"] < 5000
    assert 0 < result["clock_error_ms"] < 5000


def test_only_the_right_key_gets_frames(tmp_path):
    for name in ("ours", "theirs"):
        make_keys(tmp_path / name)
    ours, theirs = load_keys(tmp_path / "ours"), load_keys(tmp_path / "theirs")
    with Publisher("tcp://127.0.0.1:*", keys=tmp_path / "ours") as scanner:
        scanner.send(speckled())
        for keys in (None, theirs):
            with closing(FrameClient(scanner.address, keys)) as subscriber:
                assert not any(subscriber.receive() for _ in range(10))
        with zmq.Context.instance().socket(zmq.DEALER) as peer:  # which knows our public key, and no more
            peer.linger, peer.curve_serverkey = 0, ours.public.encode()
            peer.curve_publickey, peer.curve_secretkey = theirs.public.encode(), theirs.secret.encode()
            peer.connect(scanner.address)
            peer.send_multipart(wire.encode(wire.Request()))
            assert not peer.poll(500)
        with closing(FrameClient(scanner.address, ours)) as subscriber:
            assert eventually(subscriber.receive).frame.pixels.shape == (96, 128)


def test_key_files_are_never_replaced_or_misread(tmp_path):
    (tmp_path / "rig.keys").write_text('{"format_version": 1, "public": "a", "secret": "b"}')
    assert "exists already" in refusal("keys", tmp_path / "rig.keys")
    assert "not a key file" in refusal("acquire", "--keys", tmp_path / "rig.keys")
