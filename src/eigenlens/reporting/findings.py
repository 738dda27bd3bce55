"""What the report opens with, in plain words."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eigenlens.analysis.monitoring import Check
from eigenlens.arrays import Array
from eigenlens.charts.colours import Colouring
from eigenlens.charts.components import short
from eigenlens.charts.report_data import ReportData
from eigenlens.charts.row_labels import ShownRows
from eigenlens.charts.summaries import share_of
from eigenlens.data.inputs.names import counted, joined_words, printable
from eigenlens.methods.registry import METHODS
from eigenlens.model import leading

_MOST_DESCRIBED, _MOST_LISTED = 6, 8
# A label is mentioned if it accounts for this share of a component's variance.
_SEPARATES = 0.3
_FAR, _MOST_EXTREMES, _EVENT_ROWS = 2, 5, 20


@dataclass(frozen=True)
class Section:
    heading: str
    sentences: list[str]
    points: tuple[tuple[str, str], ...] = ()
    """Each with a name of its own."""
    table: tuple[tuple[str, ...], ...] = ()
    """With its headings first."""
    closing: str = ""


def _how_many(report_data: ReportData) -> Section:
    parts, advice, asked = (
        report_data.own,
        report_data.advice,
        report_data.own.model.options.n_components,
    )
    hold = "holds" if parts.kept == 1 else "hold"
    where = " in the kernel's feature space" if parts.curved else ""
    where += " of the rows that were fitted" if not report_data.trained_on else ""
    lines = [
        f"{counted(parts.kept, parts.noun)} {hold} {parts.shares.sum():.1%} of the variance{where}."
    ]
    if share := share_of(asked):
        lines.append(f"That is the fewest that pass the {100 * share:g}% that was asked for.")
    elif (
        advice and advice.count < parts.kept and (report_data.linear and report_data.linear.advice)
    ):
        lines.append("More than the recommended number were kept, to draw a picture.")
    elif advice is None:
        lines.append("No rule recommends a number for this method or these rows.")
    if advice is not None:
        lines.insert(1, f"The recommended number is {advice.count:,}, since {advice.reason}.")
    if null := parts.model.shape[0] - parts.kept:
        lines.append(f"Not shown: {counted(null, 'further component')} with no variance.")
    return Section(f"How many {parts.noun}s", lines)


def _drivers(report_data: ReportData, at: int) -> str:
    parts = report_data.own
    if parts.kind in ("pictures", "kernel"):
        return ""
    pattern = parts.patterns[at]
    if (axis := parts.axis) is not None:
        curve, peak = pattern[axis.columns], np.abs(pattern[axis.columns]).max()
        top, bottom = (
            short(parts.variables[axis.columns[i]]) for i in (curve.argmax(), curve.argmin())
        )
        ends = [f"rises most with {top}"] if curve.max() > peak / 2 else []
        ends += [f"falls most with {bottom}"] if curve.min() < -peak / 2 else []
        alike = len(ends) == 1 and max(np.mean(curve > 0), np.mean(curve < 0)) > 0.9
        return f"It {joined_words(ends)}." + (
            " Nearly the whole curve moves one way." if alike else ""
        )
    numbers = report_data.correlations[at] if report_data.trained_on else pattern
    ends, heavy = [], np.abs(pattern) >= np.abs(pattern).max() / 2
    for verb, sign in (("rises", 1), ("falls", -1)):
        if (weights := (sign * pattern * heavy).clip(0)).any():
            order, others = leading(weights)
            named = [f"{short(parts.variables[i])} ({numbers[i]:+z.2f})" for i in order]
            if others:
                named.append(f"{others:,} more")
            ends.append(f"{verb} with {joined_words(named)}")
    return f"It {', and '.join(ends)}." if ends else ""


def _separations(report_data: ReportData, colourings: list[Colouring], count: int) -> list[str]:
    """For each component, the label that it best separates."""
    sample, lines, best = report_data.sample, [""] * count, np.full(count, _SEPARATES)
    for colouring in (each for each in colourings if each.is_label):
        if not colouring.groups:
            links = colouring.correlations(sample.scores[:, :count], sample.typical)
            for at in np.flatnonzero(links**2 > best):
                best[at] = links[at] ** 2
                lines[at] = f"It correlates with {short(colouring.name)} ({links[at]:+.2f})."
            continue
        shares, means = colouring.separation(sample.scores[:, :count], sample.typical)
        for at in np.flatnonzero(shares > best):
            low, high = (
                short(colouring.groups[int(pick(means[:, at]))].name)
                for pick in (np.nanargmin, np.nanargmax)
            )
            best[at] = shares[at]
            lines[at] = (
                f"Grouping by {short(colouring.name)} accounts for {shares[at]:.0%} of it, "
                f"from {low} (lowest) to {high} (highest)."
            )
    return lines


def _meaning(report_data: ReportData, colourings: list[Colouring]) -> Section:
    parts, count = report_data.own, min(report_data.own.kept, _MOST_DESCRIBED)
    separations = _separations(report_data, colourings, count)
    points = [
        (parts.titles[at], f"{_drivers(report_data, at)} {separations[at]}".strip())
        for at in range(count)
    ]
    lines = {
        "pictures": [f"Each {parts.noun} is a pattern of light and dark, which the gallery shows."],
        "kernel": ["The kernel was precomputed, so there are no variables to name."],
    }.get(parts.kind, [])
    meant = "correlations with the scores" if report_data.trained_on or parts.curved else "weights"
    closing = [f"Numbers in brackets are {meant}."] if parts.kind == "table" else []
    closing += (
        [f"These are the first {count}."] if count < parts.kept and parts.kind != "pictures" else []
    )
    described = tuple(point for point in points if point[1])
    return Section("What drives each", lines, described, closing=" ".join(closing))


def _steadiness(report_data: ReportData) -> Section:
    if lines := report_data.own.model.reliability_notes():
        return Section("How far to trust them", lines)
    if isinstance(found := report_data.resampled, str):
        return Section("Which are stable", [found])
    stability, draws = found
    count = len(stability.eigenvalues)
    first = f" Only the first {count} were tested." if count < report_data.own.kept else ""
    closing = f"Angles hold in 95% of {draws} resamplings of the rows, taken as independent.{first}"
    return Section("Which are stable", stability.summary.splitlines(), closing=closing)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:z.4g}"


def _flagged(report_data: ReportData, tags: ShownRows, check: Check) -> Section:
    count, alpha = int(check.flagged.sum()), check.alpha
    chance = len(check.t2) * (1 - (1 - alpha) ** (2 if check.spe_limit else 1))
    worst = check.worst()[:_MOST_LISTED]
    usual = f"about {chance:,.0f}" if chance >= 1 else "fewer than one"
    beyond = f"{count:,} of {counted(len(check.t2), 'row')}" if count else "No row"
    lie = "lie" if count > 1 else "lies"
    lines = [f"{beyond} {lie} beyond a limit, where {usual} would if all were ordinary."]
    if not count:
        return Section("Which rows are odd", lines)
    far = int(np.sum(report_data.oddness > _FAR))
    lines.append(
        f"{far:,} {'is' if far == 1 else 'are'} at more than twice the limit."
        if far
        else "None is at twice the limit."
    )
    blamed = not report_data.own.picture
    table = [
        ("Row", *(("Because of", "Value", "Expected") if blamed else ()), "Times the limit", "How")
    ]
    for at, (t2, _, column, _, value, expected) in zip(worst, check.causes_of(worst), strict=True):
        excess = report_data.oddness[at]
        how = "far out" if t2 / check.t2_limit >= excess else "off pattern"
        cause = (short(column), _number(value), _number(expected)) if blamed else ()
        table.append((short(tags.name(at)), *cause, f"{excess:,.1f}", how))
    closing = "Far out is along the components (T²), and off pattern is away from them (SPE)."
    closing += " Expected is what the rest of the row suggests." if blamed else ""
    closing += f" These are the worst {len(worst)}." if count > len(worst) else ""
    return Section("Which rows are odd", lines, table=tuple(table), closing=closing)


def _extremes(report_data: ReportData) -> Array:
    """The oddest few rows; of a recording, only one from each event."""
    apart, chosen = _EVENT_ROWS if report_data.own.model.scores_run_in_time else 0, list[int]()
    for at in report_data.worst(_MOST_EXTREMES * 40).tolist():
        if all(abs(at - earlier) > apart for earlier in chosen):
            chosen.append(at)
    return np.sort(chosen[:_MOST_EXTREMES])


def _odd_rows(report_data: ReportData, tags: ShownRows) -> Section:
    if isinstance(check := report_data.checked, Check):
        return _flagged(report_data, tags, check)
    worst, parts = _extremes(report_data), report_data.own
    scores: Array = (report_data.scores_at(worst) / report_data.components.score_spreads)[
        :, : parts.kept
    ]
    table = [("Row", f"Farthest {parts.noun}", "Standard deviations")]
    for at in np.argsort(-report_data.oddness[worst], kind="stable"):
        place = int(np.abs(scores[at]).argmax())
        table.append((short(tags.name(worst[at])), parts.names[place], f"{scores[at, place]:+.1f}"))
    lines = [check, "These rows have the most extreme scores."]
    return Section("Which rows are odd", lines, table=tuple(table))


def _treatment(report_data: ReportData, notes: tuple[str, ...]) -> Section:
    parts, profile = report_data.own, report_data.rows.profile
    centred = parts.preprocessing.centres or parts.curved
    scaling = {
        (True, True): "Columns were standardised, so each counts alike.",
        (
            True,
            False,
        ): "Columns keep their units after centring, so those that vary most count most.",
        (False, True): "Columns were scaled, but not centred.",
        (False, False): "Columns were neither centred nor scaled.",
    }[centred, parts.preprocessing.scales]
    lines = [f"{note.rstrip('.')}." for note in (*getattr(report_data.data, "notes", ()), *notes)]
    lines += [
        *([scaling] if parts.has_variables else []),
        *parts.model.notes(),
        *(["Rows are weighted."] if profile.weighted else []),
    ]
    if not report_data.trained_on:
        lines.append(
            f"The model was fitted on {counted(parts.model.n_samples, 'row')}: not on these, or "
            "with other weights."
        )
    return Section("What was done to the data", list(map(printable, lines)))


def _certificate(report_data: ReportData) -> Section:
    certificate = report_data.own.model.certificate
    if certificate.converged:
        verdict = f"The fit converged: it meets its tolerance of {certificate.tolerance:g}."
    elif certificate.approximate:
        verdict = "The fit is an approximation, as was asked for."
    else:
        verdict = "The fit did NOT converge, so treat all of this with care."
    warned = [printable(str(warning)) for warning in report_data.own.model.warnings]
    points = (
        ("Solver", f"{certificate.measurements}."),
        ("Why", f"{'; '.join(certificate.reasons)}."),
    )
    return Section("Certificate", [verdict, *warned], points)


@dataclass(frozen=True)
class Findings:
    method: str
    size: str
    sections: list[Section]

    @classmethod
    def of(
        cls,
        report_data: ReportData,
        tags: ShownRows,
        colourings: list[Colouring],
        notes: tuple[str, ...],
    ) -> Findings:
        profile = report_data.rows.profile
        sections = [
            _how_many(report_data),
            _meaning(report_data, colourings),
            _steadiness(report_data),
            _odd_rows(report_data, tags),
            _treatment(report_data, notes),
            _certificate(report_data),
        ]
        size = f"{counted(profile.n_rows, 'row')} of {counted(profile.n_columns, 'variable')}"
        return cls(METHODS[report_data.own.model.method].title, size, sections)

    def __str__(self) -> str:
        paragraphs = []
        for section in self.sections:
            widths = [max(map(len, column)) for column in zip(*section.table, strict=True)]
            table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in section.table]
            points = map(": ".join, section.points)
            lines = section.heading, *section.sentences, *points, *table, section.closing
            paragraphs.append("\n".join(filter(None, lines)))
        return "\n\n".join(paragraphs)
