"""`unspeckle display`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated

from typer import Option

from ...engines.catalogue import DEFAULT_ENGINE
from ...engines.settings import Settings
from ...engines.storage.atomic import check_writable
from ...stream.frame import Frame
from ...stream.links.keys import load_keys
from ...stream.sinks.contract import ClipReview, SinkOptions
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
    engine: Annotated[
        str, Option(help="The worker's, like the options that follow: for a frozen feed.")
    ] = DEFAULT_ENGINE,
    filtering: options.Filtering,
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
        review=partial(_review, filtering.settings(engine)),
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


def _review(settings: Settings, clips: Mapping[int, Sequence[Frame]]) -> ClipReview:
    from ..review.frozen import FrozenReview  # only now, as other sinks need no web server

    return FrozenReview(settings, clips)
