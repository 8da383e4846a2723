"""What is wrong with a crawl, by a noise filter's verdict, each picture's quality and a search for copies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, isnan
from typing import Any, NamedTuple

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.errors import Skip
from weakbench.components.description import notes_of
from weakbench.data.datasets import Split
from weakbench.data.duplicates import picture_numbers
from weakbench.data.images import Images
from weakbench.data.quality import area_shown, flaws
from weakbench.data.scanning import natural_key
from weakbench.learning.filtering import Selection, fit_on, per_image
from weakbench.learning.training_side import Training

MIN_SUBCATEGORY = 5
NAMED_IN_A_NOTE = 10


@dataclass(frozen=True)
class Verdict:
    row: int
    """The image's position in `Review.images`."""
    path: str
    category: str
    subcategory: str
    score: float
    """The filter's; NaN if it didn't judge the image."""
    wrong: bool
    """Whether the filter doubts its label. A junk or poor image is never wrong as well."""
    suggestion: str
    copy_of: str
    """The path of the copy to keep, if that is another."""
    junk: bool = False
    """Whether it belongs to none of the categories."""
    poor: str = ""
    """What is wrong with the picture itself: blank, blurred, dark or tiny."""


@dataclass(frozen=True)
class Review:
    images: Images
    verdicts: list[Verdict]
    """One for each readable image, the most doubtful first."""
    unreadable: Mapping[str, str]
    notes: Sequence[str] = ()
    """What could not be judged, and why."""

    def off_topic(self) -> dict[tuple[str, str], list[Verdict]]:
        """The subcategories in which most images are wrong or junk, with all their images."""
        members = defaultdict(list)
        for verdict in self.verdicts:
            members[verdict.category, verdict.subcategory].append(verdict)
        return {
            key: group
            for key, group in members.items()
            if key[1]
            and len(group) >= MIN_SUBCATEGORY
            and 2 * sum(v.wrong or v.junk for v in group) > len(group)
        }


class Judgement(NamedTuple):
    """For each image."""

    scores: Array
    wrong: Array
    junk: Array
    suggested: Array
    """A class, or -1."""


def review(
    split: Split,
    training: Training | None,
    noise_filter: Any,
    unreadable: Mapping[str, str],
    vectors: Array | None = None,
) -> Review:
    """`split`, `training` and `vectors` have the same rows.

    Without `training` no label is judged, and without `vectors` only plain copies are found.
    """
    assert split.ids is not None
    paths, labels = split.ids.tolist(), split.labels.tolist()
    order = np.array(sorted(range(len(split)), key=lambda row: natural_key(paths[row])))
    places, images = np.argsort(order), split.images.take(order)
    pictures = picture_numbers(images, vectors, order)[places]
    poor, areas = flaws(split.images, split.labels), _areas(split.images, pictures)
    wrong, junk = np.zeros((2, len(split)), bool)
    judged = Judgement(np.full(len(split), np.nan), wrong, junk, np.full(len(split), -1))
    names, notes = {}, []
    if training is not None and (poor == "").any():
        best_first = np.lexsort((places, -areas))
        try:
            _judge(judged, noise_filter, training, pictures, best_first[poor[best_first] == ""])
            names, notes = dict(zip(training.y.tolist(), labels, strict=True)), notes_of(noise_filter)
        except Skip as reason:
            notes = [f"Wrong images were not looked for. {reason}"]
    subcategories = [""] * len(split) if split.subcategories is None else split.subcategories.tolist()
    verdicts = [
        Verdict(
            place,
            paths[row],
            labels[row],
            subcategories[row],
            float(judged.scores[row]),
            bool(judged.wrong[row]),
            names.get(judged.suggested[row], ""),
            copy_of="",
            junk=bool(judged.junk[row]),
            poor=str(poor[row]),
        )
        for place, row in enumerate(order)
    ]
    found = Review(images, verdicts, unreadable)
    verdicts, undecided = _with_copies(found, pictures[order], areas[order], judged=bool(names))
    verdicts.sort(key=lambda v: (not (v.wrong or v.junk or v.poor), _ranked(v.score)))
    return replace(found, verdicts=verdicts, notes=[*notes, *undecided])


def _ranked(score: float) -> float:
    return inf if isnan(score) else score


def _areas(images: Images, pictures: Array) -> Array:
    """Of the images whose copies differ from them; 0 for the others."""
    _, firsts, files = np.unique(images.digests, return_index=True, return_inverse=True)
    versions = np.bincount(pictures[firsts])[pictures[firsts]]
    pairs = zip(firsts, versions, strict=True)
    return np.array([area_shown(images.read(row)) if count > 1 else 0 for row, count in pairs])[files]


def _judge(judged: Judgement, noise_filter: Any, training: Training, pictures: Array, rows: Array) -> None:
    """Fill in `judged` for `rows`.

    Copies in one category would vouch for each other, so the filter sees the first of them in `rows`, and the
    rest share its verdict.
    """
    _, firsts, groups = np.unique(
        np.column_stack([pictures, training.y])[rows], axis=0, return_index=True, return_inverse=True
    )
    shown = np.isin(np.arange(len(pictures)), rows[firsts])
    seen = training.take(shown)
    fit_on(noise_filter, seen)
    selection, count = Selection.everything(seen.y).narrowed_by(noise_filter), len(seen.y)
    junk = (
        per_image(noise_filter, "junk_", count) != 0
        if hasattr(noise_filter, "junk_")
        else np.zeros(count, bool)
    )
    wrong = (~selection.keep | (selection.labels != seen.y)) & ~junk
    suggested = np.asarray(getattr(noise_filter, "suggestions_", selection.labels))
    scores = per_image(noise_filter, "scores_", count)
    own = Judgement(scores, wrong, junk, np.where(wrong & (suggested != seen.y), suggested, -1))
    for column, values in zip(judged, own, strict=True):
        column[rows] = values[(shown.cumsum() - 1)[rows[firsts][groups.ravel()]]]


def _with_copies(
    found: Review, pictures: Array, areas: Array, judged: bool
) -> tuple[list[Verdict], list[str]]:
    """The verdicts, in which every copy names the best one, and a note on what is left open.

    Unless the labels were `judged`, any category may be the right one, so each keeps a copy.
    """
    off_topic, verdicts, kept = found.off_topic(), list(found.verdicts), defaultdict[int, list[Verdict]](list)

    def merit(v: Verdict) -> tuple[bool, bool, bool, float, float]:
        return (
            bool(v.poor),
            v.wrong or v.junk,
            (v.category, v.subcategory) in off_topic,
            -_ranked(v.score),
            -areas[v.row],
        )

    for verdict in sorted(found.verdicts, key=merit):
        others = kept[pictures[verdict.row]]
        if best := next((other for other in others if judged or other.category == verdict.category), None):
            verdicts[verdict.row] = replace(verdict, copy_of=best.path)
        else:
            others.append(verdict)
    shared = [" = ".join(verdict.path for verdict in group) for group in kept.values() if len(group) > 1]
    more = f"; and {len(shared) - NAMED_IN_A_NOTE:,} more" * (len(shared) > NAMED_IN_A_NOTE)
    note = "These pictures stay in several categories, since nothing tells which is right"
    return verdicts, [f"{note}: {'; '.join(shared[:NAMED_IN_A_NOTE])}{more}."] * bool(shared)
