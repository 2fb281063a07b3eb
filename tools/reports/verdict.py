"""An evaluation in a few sentences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...calibration.evaluation.lesions import Lesions
from ...calibration.evaluation.record import Outcome, Part, SuiteScores
from ...calibration.evaluation.scoring import Score
from ...engines.catalogue import DEFAULT_STRENGTH
from .pages import WARNING
from .tables import worst_values

# What methods are ranked by, and how a value of it is written.
_RANKINGS = {
    "psnr_db": ("PSNR", "{:.1f} dB"),
    "detail_over_blur": ("detail kept over a blur that leaves as much speckle", "{:+z.2f}"),
}
# A figure has its clause only where it was measured.
_STILL_CLAUSES = {
    "layers_kept": "keeps {:.0%} of the contrast of layers",
    "gaps_kept": "keeps {:z.0%} of the gaps between close reflectors",
    "false_spots": "makes {:.1f} false spots in 100,000 pixels",
}
_CINE_CLAUSES = {
    "boiling_left": "leaves {:.0%} of the boiling",
    "lag_frames": "lags by {:z.1f} frames",
    "ghost": "leaves {:z.0%} of a fast line behind as a ghost",
}
_CINE_TARGET_CLAUSES = {
    "riding_kept": "{:.0%} of a cyst that rides along",
    "fast_kept": "{:.0%} of a fast line",
    "sudden_kept": "{:.0%} of a new cyst in its first frame",
}
_WORST_CLAUSES = {
    "grey_change": "changes a mean grey by {:+z.1f} levels",
    "contrast_kept": "keeps {:.0%} of a contrast",
    "border_moved_px": "moves a stretch of border by {:.1f} px",
    "sharpness_kept": "keeps {:.0%} of a border's slope",
    "foci_kept": "keeps {:.0%} of the brightest foci, which may be only speckle",
}
NOTABLE_GAIN = 1.1  # of a finding's contrast


def counted(count: int, unit: str) -> str:
    return f"{count} {unit}" if count == 1 else f"{count} {unit}s"


def ranking_figure(summary: SuiteScores) -> str:
    return "psnr_db" if "psnr_db" in summary.scores[0].figures else "detail_over_blur"


def _listed(clauses: Mapping[str, str], values: Mapping[str, float]) -> str:
    parts = [clause.format(values[name]) for name, clause in clauses.items() if name in values]
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def _strengths(summary: SuiteScores) -> list[float]:
    return list(dict.fromkeys(score.strength for score in summary.scores if score.strength is not None))


def _engines(summary: SuiteScores, strength: float) -> list[Score]:
    """The best first, where they can be ranked. A teacher has no strength, and runs at its full one."""
    is_highest = strength == max(_strengths(summary))
    engines = [each for each in summary.scores if each.role == "engine"]
    at_strength = [each for each in engines if each.strength == strength or (each.strength is None and is_highest)]
    return sorted(at_strength, key=lambda score: -score.means.get(ranking_figure(summary), 0))


def _described(summary: SuiteScores, strength: float) -> list[Score]:
    """The best engine, or each one if they cannot be ranked."""
    engines = _engines(summary, strength)
    return engines[:1] if ranking_figure(summary) in engines[0].means else engines


def _with_merit(score: Score, figure: str) -> str:
    return f"{score.method}, with {_RANKINGS[figure][1].format(score.means[figure])} in {score.latency_ms:.1f} ms"


def _ranking(summary: SuiteScores) -> Iterator[str]:
    """At the first strength, which is the one that users get unless they ask for another."""
    figure = ranking_figure(summary)
    best, *others = _engines(summary, _strengths(summary)[0])
    peers = [score for score in summary.scores if score.role == "peer"]
    if figure not in best.means or not (others or peers):
        return
    peers.sort(key=lambda score: -score.means[figure])
    start = f"ranked by {_RANKINGS[figure][0]},"
    if others:
        first, second = _with_merit(best, figure), _with_merit(others[0], figure)
        yield f"{start} the best engine is {first}, and the next is {second}."
        start = "By that measure"
    if peers:
        side = "ahead of" if best.means[figure] >= peers[0].means[figure] else "behind"
        name = best.method if others else f"{_with_merit(best, figure)},"
        yield f"{start} {name} is {side} the best peer, {_with_merit(peers[0], figure)}."


def _on_stills(score: Score) -> str:
    means = score.means
    if "detail_over_blur" in means:
        return (
            f"{score.method} leaves {means['speckle_left']:.0%} of the speckle and keeps {means['detail_kept']:.0%} of "
            f"the contrast of small targets, where its matched blur keeps {score.matched_blur['detail_kept'].mean:.0%}."
        )
    if "texture_left" in means:
        return f"{score.method} leaves {means['texture_left']:.0%} of the fine texture."
    return f"{score.method} could not be measured for the speckle that it leaves."


def _section(opening: str, paragraphs: Iterable[str], summary: SuiteScores) -> Iterator[str]:
    """A caution gets a paragraph of its own, as it would be overlooked at the end of a long one."""
    if summary.cases:
        first, *others = filter(None, paragraphs)
        yield f"{opening}, {first}"
        yield from others
    if summary.caution:
        yield f"{WARNING}{summary.caution}"


def _on_suite(summary: SuiteScores) -> Iterator[str]:
    yield " ".join(_ranking(summary))
    for at, strength in enumerate(_strengths(summary)):
        for score in _described(summary, strength):
            clauses = _listed(_STILL_CLAUSES, score.means) if at == 0 else ""
            yield f"{_on_stills(score)} It {clauses}." if clauses else _on_stills(score)


def _on_cines(summary: SuiteScores) -> Iterator[str]:
    yield " ".join(_ranking(summary))
    for score in _described(summary, _strengths(summary)[0]):
        # A lag or a ghost a little below 0 is none.
        trails = {name: max(value, 0) for name, value in score.means.items()}
        yield f"{score.method} {_listed(_CINE_CLAUSES, trails)}. It keeps {_listed(_CINE_TARGET_CLAUSES, score.means)}."


def _on_findings(findings: Part) -> Iterator[str]:
    """On every engine, as harm to a finding matters whichever is the best."""
    summary = findings.summary
    for score in _engines(summary, _strengths(summary)[0]):
        rows = findings.rows[score.method]
        losses = f"{score.method} at worst {_listed(_WORST_CLAUSES, worst_values(rows))}."
        gain = max(row.means.get("contrast_kept", 1) for row in rows)
        yield f"{losses} It raises a contrast to {gain:.0%}." if gain >= NOTABLE_GAIN else losses


def _lesions_paragraph(summary: SuiteScores, lesions: Mapping[str, Lesions]) -> str:
    names = [score.method for score in summary.scores if score.role == "engine"]
    counts = "; ".join(f"{name} erased {lesions[name].erased} and invented {lesions[name].invented}" for name in names)
    return f"Of {lesions[names[0]].cysts} small cysts, {counts}."


def _strengths_sentence(strengths: Sequence[float]) -> str:
    named = " and at ".join(f"{each:g}{' (the default)' if each == DEFAULT_STRENGTH else ''}" for each in strengths)
    ranked = f", and are compared at {strengths[0]:g}" if len(strengths) > 1 else ""
    return f"Engines ran at strength {named}{ranked}."


def verdict(outcome: Outcome) -> list[str]:
    first = outcome.stills[0].summary
    lines = [_strengths_sentence(_strengths(first))]
    for summary in (stills.summary for stills in outcome.stills):
        lines += _section(f"On {summary.name}", _on_suite(summary), summary)
    if part := outcome.findings:
        lines += _section(f"In {counted(part.summary.cases, 'outline')}", _on_findings(part), part.summary)
    if part := outcome.cines:
        lines += _section(f"In {counted(part.summary.cases, 'cine')}", _on_cines(part.summary), part.summary)
    if outcome.lesions:
        lines.append(_lesions_paragraph(first, outcome.lesions))
    return lines
