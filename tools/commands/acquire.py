"""`unspeckle acquire`."""

from ...stream.acquire import run_acquire
from ...stream.lifeline import stage_stop_event
from ...stream.links.keys import load_keys
from ...stream.sources import open_source
from ...stream.sources.contract import Playback
from .. import options


def acquire(
    source: options.Source = "phantom",
    listen: options.Listen = options.CAPTURE_ADDRESS,
    fps: options.Fps = None,
    loop: options.Loop = False,
    seconds: options.Seconds = None,
    record: options.Record = None,
    keys: options.KeysFile = None,
) -> None:
    stop = stage_stop_event()
    run_acquire(open_source(source, Playback(fps, loop, keys)), listen, seconds, stop, load_keys(keys), record)
