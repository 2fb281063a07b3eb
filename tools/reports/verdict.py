"""An evaluation in a few sentences."""

from collections.abc import Iterator, Mapping, Sequence

from ...calibration.evaluation.lesions import Lesions
from ...calibration.evaluation.record import Outcome, Part, SuiteScores
from ...calibration.evaluation.scoring import Score
from ...engines.catalogue import DEFAULT_STRENGTH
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
    "foci_kept": "keeps {:.0%} of the brightest foci",
}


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
    return f"{score.method} ({_RANKINGS[figure][1].format(score.means[figure])} in {score.latency_ms:.1f} ms)"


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
        name = best.method if others else _with_merit(best, figure)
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


def _suite_paragraph(summary: SuiteScores) -> str:
    sentences = [f"On {summary.name},", *_ranking(summary)]
    for at, strength in enumerate(_strengths(summary)):
        for score in _described(summary, strength):
            sentences.append(_on_stills(score))
            if at == 0 and (clauses := _listed(_STILL_CLAUSES, score.means)):
                sentences.append(f"It {clauses}.")
    return " ".join([*sentences, summary.caution]).strip()


def _cines_paragraph(summary: SuiteScores) -> str:
    if not summary.cases:
        return summary.caution
    sentences = [f"In {counted(summary.cases, 'cine')},", *_ranking(summary)]
    for score in _described(summary, _strengths(summary)[0]):
        # A lag or a ghost a little below 0 is none.
        trails = {name: max(value, 0) for name, value in score.means.items()}
        sentences.append(f"{score.method} {_listed(_CINE_CLAUSES, trails)}.")
        sentences.append(f"It keeps {_listed(_CINE_TARGET_CLAUSES, score.means)}.")
    return " ".join([*sentences, summary.caution]).strip()


def _findings_paragraph(findings: Part) -> str:
    """On every engine, as harm to a finding matters whichever is the best."""
    summary = findings.summary
    if not summary.cases:
        return summary.caution
    sentences = [f"In {counted(summary.cases, 'outline')},"]
    for score in _engines(summary, _strengths(summary)[0]):
        worst = worst_values(findings.rows[score.method])
        sentences.append(f"{score.method} at worst {_listed(_WORST_CLAUSES, worst)}.")
    return " ".join([*sentences, summary.caution]).strip()


def _lesions_paragraph(summary: SuiteScores, lesions: Mapping[str, Lesions]) -> str:
    names = [score.method for score in summary.scores if score.role == "engine"]
    counts = "; ".join(f"{name} erased {lesions[name].erased} and invented {lesions[name].invented}" for name in names)
    return f"Of {lesions[names[0]].cysts} small cysts, {counts}."


def _strengths_sentence(strengths: Sequence[float]) -> str:
    named = " and at ".join(f"{each:g}{' (the default)' if each == DEFAULT_STRENGTH else ''}" for each in strengths)
    return f"Engines ran at strength {named}."


def verdict(outcome: Outcome) -> list[str]:
    first = outcome.stills[0].summary
    lines = [_strengths_sentence(_strengths(first)), *(_suite_paragraph(part.summary) for part in outcome.stills)]
    if outcome.findings:
        lines.append(_findings_paragraph(outcome.findings))
    if outcome.cines:
        lines.append(_cines_paragraph(outcome.cines.summary))
    if outcome.lesions:
        lines.append(_lesions_paragraph(first, outcome.lesions))
    return lines
