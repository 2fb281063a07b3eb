"""`unspeckle display`."""

from functools import partial
from typing import Annotated

from typer import Option

from ...engines.storage.atomic import check_writable
from ...stream.links.keys import load_keys
from ...stream.sinks.contract import SinkOptions
from ...stream.stages.display import DisplayPlan, run_display
from ...stream.supervision.run_state import RunState, follows_own_stage, was_restarted
from ...stream.supervision.shutdown import start_stage
from .. import options
from ..conclusion import conclude


def display(
    *,
    upstream: options.Upstream = options.RESULT_ADDRESS,
    raw: Annotated[str | None, Option(help="The address of `acquire`, to show while the worker is away.")] = None,
    showing: options.Showing,
    budget_ms: options.BudgetMs = options.DEFAULT_BUDGET_MS,
    forever: options.Forever = False,
    keys: options.KeysFile = None,
) -> None:
    stop, heartbeat = start_stage()
    if showing.stats:
        check_writable(showing.stats)
    loaded_keys = load_keys(keys)
    sinks = SinkOptions(
        showing.host,
        showing.port,
        showing.open,
        showing.allow_unencrypted,
        showing.banners,
        keys=loaded_keys,
        numbers_recordings=forever or was_restarted(),
    )
    outlives_the_end = forever and not follows_own_stage()  # under `live`, only --seconds ends the link
    plan = DisplayPlan(
        showing.to or ["browser"],
        upstream,
        raw,
        budget_ms,
        sinks,
        loaded_keys,
        showing.metrics_port,
        showing.trace,
        outlives_the_end,
    )
    run_display(plan, stop, heartbeat, partial(conclude, showing.stats, RunState.of_this_run()))
