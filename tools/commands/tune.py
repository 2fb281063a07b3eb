"""`unspeckle tune`."""

from pathlib import Path
from typing import Annotated

import cv2
import msgspec
import numpy as np
from typer import Argument, Option

from ...engines.catalogue import FILTER_SUFFIX
from ...engines.errors import UnspeckleError
from ...engines.storage.atomic import check_writable, write_atomically
from ..extras import require
from ..progress import progress_bar


def tune(
    output: Annotated[Path, Option("--output", "-o", dir_okay=False, help="The .json engine file to write.")],
    scans: Annotated[Path | None, Argument(help="Your scans: a file or a folder.", show_default="simulated")] = None,
    cases: Annotated[int, Option(min=4, max=10_000, help="The size of the library.")] = 160,
    evaluations: Annotated[int, Option(min=4, help="Runs of the filter for each case.")] = 240,
    seed: Annotated[int, Option(min=0)] = 1,
    compare: Annotated[bool, Option("--compare", help="Also try the other searches, on unseen cases.")] = False,
) -> None:
    if output.suffix != FILTER_SUFFIX or output.exists():
        raise UnspeckleError(f"cannot write {output}; choose a new name that ends in {FILTER_SUFFIX}")
    check_writable(output)
    if compare:
        require("evaluate", "scipy")
    from ...calibration.data.scans import load_scans
    from ...calibration.tuning.library import learn, make_cases
    from ...calibration.tuning.search import SEARCHES

    cv2.setNumThreads(1)  # its pool only slows small images
    unseen_count = max(2, cases // 8)
    made = make_cases(load_scans(scans) if scans else [], cases + unseen_count, seed)
    library, unseen = made[:cases], made[cases:]
    searches = list(SEARCHES) if compare else []
    with progress_bar(cases + len(unseen) * len(searches)) as advance:
        engine = learn(library, evaluations, seed, lambda: advance("building the library"))
        write_atomically(output, msgspec.json.format(msgspec.json.encode(engine), indent=0) + b"\n")
        results_db = {
            "unfiltered": [cv2.PSNR(case.noisy, case.clean, 255) for case in unseen],
            "predicted, blind": [case.psnr_db(engine.predict(case.noise)) for case in unseen],
        }
        for search in searches:
            tuned_db = []
            for index, case in enumerate(unseen):
                tuned_db.append(-case.tuned(search, evaluations, seed + index).cost)
                advance(search)
            results_db[f"tuned by {search}"] = tuned_db
    print(f"Mean PSNR on {len(unseen)} unseen cases:")
    for name, values_db in results_db.items():
        print(f"  {name:<34}{np.mean(values_db):.2f} dB")
    print(f"Wrote {output}. Use it with --engine {output}")
