"""Takes every method through the stills, the cines and the findings."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from ...engines.pixels.arrays import Pixels
from .archive import EXCERPT_FRAMES, Place, read_excerpt
from .cases import Case
from .cines import CineTrial
from .clips import SCORED_FRAMES, Clip
from .contenders import INPUT, Contender, Filter
from .inputs import Inputs
from .lesions import count_lesions
from .patches import FEWEST_PATCHES
from .peers import Peer
from .pictures import patch_maps, sample_of
from .record import Outcome, Part, SuiteScores
from .results import ResultsFolder
from .scoring import Row, Score, summed_up
from .stills import Control, left_by, measure_case, measure_result, smoothing_figure
from .suites import Suite, tissue_finder
from .survey import Survey

Advance = Callable[[str], None]
MATCH_SLACK = 0.03  # of the speckle: a peer that misses its mark by more is named


@dataclass(frozen=True)
class Comparison:
    engines: Sequence[Filter]  # without a reference, the peers are set to smooth as much as the first
    peers: Sequence[Peer]
    folders: Sequence[ResultsFolder]

    def steps(self, inputs: Inputs) -> int:
        """How often `run` calls `advance`, at most."""
        methods = 1 + len(self.engines) + len(self.peers) + len(self.folders)
        labelled_frames = sum(len(each.frames) for each in inputs.labels.values())
        settings = len(self.peers) * len(inputs.suites)
        return settings + methods * (len(inputs.suites) + len(inputs.cines) + labelled_frames)

    def run(self, inputs: Inputs, advance: Advance) -> Outcome:
        """For cysts and findings, the peers keep the settings that they got on the first suite."""
        first, *others = inputs.suites
        contenders = self._contenders(first.cases, advance)
        stills = [_on_stills(first, contenders, advance)]
        stills += [_on_stills(suite, self._contenders(suite.cases, advance), advance) for suite in others]
        filters = [each for each in contenders if isinstance(each, Filter) and inputs.lesion_scenes]
        return Outcome(
            stills,
            lesions={each.name: count_lesions(each.method, inputs.lesion_scenes) for each in filters},
            cines=self._on_cines(inputs.cines, advance) if inputs.cines else None,
            findings=_on_findings(inputs, contenders, advance) if inputs.labels else None,
        )

    def _contenders(self, cases: Sequence[Case], advance: Advance) -> list[Contender]:
        has_reference = cases[0].reference is not None
        wanted = left_by(cases, self.engines[0].method) if self.peers and not has_reference else 1
        peers = []
        for peer in self.peers:
            name, method = peer.tuned(cases) if has_reference else peer.matched(partial(left_by, cases), wanted)
            peers.append(Filter(name, "peer", method))
            advance(f"setting {peer.name}")
        return [INPUT, *self.engines, *peers, *self.folders]

    def _on_cine(self, trial: CineTrial) -> Iterator[tuple[Contender, Row]]:
        yield INPUT, trial.measure(INPUT)
        rows = [trial.measure(engine) for engine in self.engines]
        yield from zip(self.engines, rows, strict=True)
        cases = [trial.clip.last]
        for peer in self.peers:
            _, method = peer.matched(partial(left_by, cases), rows[0].means[smoothing_figure(cases)])
            matched = Filter(peer.name, "peer", method)
            yield matched, trial.measure(matched)
        yield from ((folder, trial.measure(folder)) for folder in self.folders)

    def _on_cines(self, places: Sequence[Place], advance: Advance) -> Part:
        """One after the other, as a trial takes much memory."""
        rows: defaultdict[str, list[Row]] = defaultdict(list)
        contenders = {}
        patch_count = 0
        for trial in filter(None, map(_trial, places)):
            patch_count += len(trial.clip.last.patches)
            for contender, row in self._on_cine(trial):
                contenders[contender.name] = contender
                rows[contender.name].append(row)
                advance(f"{contender.name} on the cines")
        count = len(rows[INPUT.name])
        scores = [_score(contender, rows[name]) for name, contender in contenders.items()]
        cautions = []
        if count:
            cautions.append(_too_few_patches(patch_count, "the figures for speckle and the ranking"))
            cautions.append(_unmatched_peers(scores))
        if left_out := len(places) - count:
            cautions.append(f"{left_out} cine(s) are frozen or have too little tissue, and count as stills only.")
        return Part(SuiteScores("cines", count, scores, _joined(cautions)), rows)


def _on_stills(suite: Suite, contenders: Sequence[Contender], advance: Advance) -> Part:
    control = Control(suite.cases)
    pictured = _most_telling(suite.cases)
    rows = defaultdict(list)
    results = {}
    scores = []
    for contender in contenders:
        for case in suite.cases:
            row, result = _on_still(contender, case)
            rows[contender.name].append(row)
            if case is pictured and contender is not INPUT:
                results[contender.name] = result
        score = _score(contender, rows[contender.name])
        scores.append(score if contender is INPUT else control.beside(score))
        advance(f"{contender.name} on {suite.name}")
    patch_count = sum(len(case.patches) for case in suite.cases)
    cautions = [_too_few_patches(patch_count, "the figures for speckle, targets, spots and gaps")]
    maps = []
    if pictured.reference is None:
        cautions.append(_unmatched_peers(scores))
        maps = patch_maps(suite.cases)
    summary = SuiteScores(suite.name, len(suite.cases), scores, _joined(cautions))
    return Part(summary, rows, sample_of(pictured, results), maps)


def _trial(place: Place) -> CineTrial | None:
    excerpt = read_excerpt(place, fewest=EXCERPT_FRAMES)
    tissue = np.all([tissue_finder()(frame) for frame in excerpt.in_colour[-SCORED_FRAMES:]], 0)
    if (clip := Clip.of(excerpt, tissue)) is None:
        return None
    trial = CineTrial(clip)
    return None if trial.is_frozen else trial


def _on_findings(inputs: Inputs, contenders: Sequence[Contender], advance: Advance) -> Part:
    """A cine's frame is measured as it comes out of the cine."""
    survey = Survey([each.name for each in contenders if each.role == "engine"])
    for path, labels in inputs.labels.items():
        for place in (Place(path, frame) for frame in labels.frames):
            excerpt = read_excerpt(place)
            results = {}
            for contender in contenders:
                results[contender.name] = contender.last_results(excerpt, 1)[0]
                advance(f"{contender.name} on the findings")
            survey.add(place, tissue_finder()(excerpt.in_colour[-1]), labels.outlines(place.frame), results)
    cautions = [inputs.unmatched_labels]
    if survey.unmeasurable:
        cautions.append(f"{survey.unmeasurable} outline(s) lie mostly outside the B-mode tissue, and are left out.")
    scores = [_score(contender, survey.rows[contender.name]) for contender in contenders]
    summary = SuiteScores("findings", len(survey.rows[INPUT.name]), scores, _joined(cautions))
    return Part(summary, survey.rows, worst=survey.worst)


def _on_still(contender: Contender, case: Case) -> tuple[Row, Pixels]:
    if isinstance(contender, Filter):
        return measure_case(contender.method, case)
    assert case.place
    (result,) = contender.read(case.place.path, [case.place.frame], case.image.shape)
    return measure_result(case, result), result


def _score(contender: Contender, rows: Sequence[Row]) -> Score:
    return replace(summed_up(contender.name, rows), role=contender.role, strength=contender.strength)


def _most_telling(cases: Sequence[Case]) -> Case:
    """The case to picture: the one with the most contrast, if possible among those with even tissue."""
    return max(cases, key=lambda case: (bool(case.patches), case.gives_figures, case.image.std()))


def _joined(cautions: Sequence[str]) -> str:
    return " ".join(filter(None, cautions))


def _too_few_patches(count: int, figures: str) -> str:
    if count >= FEWEST_PATCHES:
        return ""
    outcome = f"rest on {count} patch(es), and are largely chance" if count else "are left out"
    return f"There is too little even tissue, so {figures} {outcome}."


def _unmatched_peers(scores: Sequence[Score]) -> str:
    """The input's score comes first, and then that of the engine that the peers were set by."""
    figure = "speckle_left" if "speckle_left" in scores[0].figures else "texture_left"
    wanted = scores[1].mean(figure)
    missed = [each for each in scores if each.role == "peer" and abs(each.mean(figure) - wanted) > MATCH_SLACK]
    if not missed:
        return ""
    nearest = ", ".join(f"{each.mean(figure):.0%} for {each.method}" for each in missed)
    return f"Not every peer can be set to leave {wanted:.0%}, as {scores[1].method} does. The nearest is {nearest}."
