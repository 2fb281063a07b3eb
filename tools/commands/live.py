"""`unspeckle live`: the three stages, as children of one command."""

import os

import typer

from ...engines.catalogue import DEFAULT_ENGINE, find_engine, with_steps
from ...engines.errors import UnspeckleError
from ...engines.storage.atomic import check_writable
from ...stream.supervision.shutdown import stop_on_signals
from ...stream.supervision.supervisor import Supervisor
from .. import options
from ..conclusion import conclude_for_display
from ..option_groups import flags


def live(
    *,
    source: options.Source = "phantom",
    showing: options.Showing,
    engine: options.Engine = DEFAULT_ENGINE,
    filtering: options.Filtering,
    budget_ms: options.BudgetMs = options.DEFAULT_BUDGET_MS,
    fallback: options.Fallback = True,
    capturing: options.Capturing,
    forever: options.Forever = False,
    keys: options.KeysFile = None,
) -> None:
    stop = stop_on_signals()
    find_engine(with_steps(engine, filtering.steps))
    named = (source, showing.stats, capturing.record, filtering.scanner, filtering.mask, *(showing.to or ()))
    places = [os.path.realpath(place) for place in named if place]
    if len(set(places)) < len(places):
        raise UnspeckleError(
            "the source, --stats, --record, --scanner, --mask and each --to must all differ; choose other names"
        )
    if showing.stats:
        check_writable(showing.stats)
    with Supervisor() as supervisor:
        captured, despeckled = supervisor.link("captured"), supervisor.link("despeckled")
        shared = flags(budget_ms=budget_ms, keys=keys)  # on Windows these links are TCP, so the keys cover them too
        stages = {
            "worker": [
                f"--from={captured}",
                *shared,
                *flags(filtering, engine=engine, listen=despeckled, fallback=fallback),
            ],
            "acquire": [*flags(capturing, listen=captured, keys=keys, forever=forever), "--", source],
            "display": [
                f"--from={despeckled}",
                *shared,
                *flags(showing, filtering, engine=engine, raw=captured, forever=forever),
            ],
        }
        try:
            raise typer.Exit(supervisor.run(stages, stop))
        finally:
            conclude_for_display(showing.stats, supervisor.state, budget_ms)
