"""Measures outline after outline, and keeps pictures of only the worst."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ...engines.pixels.arrays import Pixels
from .archive import Place
from .blanking import anatomy, showable
from .contenders import INPUT
from .findings import UNCHANGED, Finding, harm
from .pictures import close_up
from .record import WorstCase
from .scoring import Row


class Survey:
    def __init__(self, engines: Sequence[str]) -> None:
        """The worst cases are those of the `engines`."""
        self.rows: defaultdict[str, list[Row]] = defaultdict(list)  # by method
        self.unmeasurable = 0
        self._engines = engines
        self._worst: dict[str, WorstCase] = {}  # by figure

    @property
    def worst(self) -> list[WorstCase]:
        return [self._worst[figure] for figure in UNCHANGED if figure in self._worst]

    def add(self, place: Place, tissue: Pixels, outlines: Sequence[Pixels], results: Mapping[str, Pixels]) -> None:
        """One frame, with each method's result for it. The input is one of them."""
        image = results[INPUT.name]
        usable = anatomy(image, tissue)
        all_outlines = np.any(outlines, 0)
        for number, outline in enumerate(outlines, 1):
            finding = Finding(image, outline, usable, all_outlines)
            if not finding.is_measurable:
                self.unmeasurable += 1
                continue
            here = place._replace(outline=number)
            for name, result in results.items():
                self.rows[name].append(Row(here, list(finding.figures(result))))
            if records := self._new_records():
                pictured = {name: result for name, result in results.items() if name != INPUT.name}
                sample = close_up(image, showable(image, tissue), outline, pictured)
                for figure, (value, engine) in records.items():
                    self._worst[figure] = WorstCase(here, figure, engine, value, sample)

    def _new_records(self) -> dict[str, tuple[float, str]]:
        """The figures in which the latest outline is the worst so far, each with its value and engine."""
        most_harm = {figure: harm(figure, case.value) for figure, case in self._worst.items()}
        records = {}
        for engine in self._engines:
            for figure, value in self.rows[engine][-1].means.items():
                if figure in UNCHANGED and harm(figure, value) > most_harm.get(figure, -math.inf):
                    most_harm[figure] = harm(figure, value)
                    records[figure] = (value, engine)
        return records
