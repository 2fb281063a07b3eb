"""`unspeckle acquire`."""

from ...stream.links.keys import load_keys
from ...stream.sources import open_source
from ...stream.sources.contract import Playback
from ...stream.stages.acquire import run_acquire
from ...stream.supervision.shutdown import start_stage
from .. import options


def acquire(
    *,
    source: options.Source = "phantom",
    listen: options.Listen = options.CAPTURE_ADDRESS,
    capturing: options.Capturing,
    forever: options.Forever = False,
    keys: options.KeysFile = None,
) -> None:
    stop, heartbeat = start_stage()
    opened = open_source(source, Playback(capturing.fps, capturing.loop, keys, capturing.echoes))
    run_acquire(
        opened,
        listen,
        capturing.seconds,
        stop,
        heartbeat,
        load_keys(keys),
        capturing.record,
        capturing.deinterlace,
        forever,
    )
