"""`unspeckle worker`."""

import cv2

from ...engines.catalogue import DEFAULT_ENGINE
from ...stream.links.keys import load_keys
from ...stream.stages.worker import run_worker
from ...stream.supervision.shutdown import start_stage
from .. import options


def worker(
    *,
    upstream: options.Upstream = options.CAPTURE_ADDRESS,
    listen: options.Listen = options.RESULT_ADDRESS,
    engine: options.Engine = DEFAULT_ENGINE,
    filtering: options.Filtering,
    budget_ms: options.BudgetMs = options.DEFAULT_BUDGET_MS,
    fallback: options.Fallback = True,
    forever: options.Forever = False,
    keys: options.KeysFile = None,
) -> None:
    cv2.setNumThreads(1)  # its threads would spin on the cores that the engine needs next
    settings = filtering.settings(engine)
    stop, heartbeat = start_stage()
    run_worker(settings, upstream, listen, budget_ms, stop, heartbeat, load_keys(keys), fallback, forever)
