"""What a metric sees: a cell's stored predictions beside the truth."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from weakbench.base.archive import Archive
from weakbench.base.arrays import Array


@dataclass(frozen=True)
class Outcome:
    """Classes are positions in `classes`. A field that doesn't apply to the cell is None."""

    task: str
    classes: list[str]

    labels: Array | None = None
    """The true class of each test image."""
    label_matrix: Array | None = None
    """Test images x classes, for multi-label sets: 1 present, -1 absent, 0 counts neither way."""
    parents: Array | None = None
    """In sub-categorization, the category of each class."""
    predicted: Array | None = None
    scores: Array | None = None
    """Test images x classes; higher is likelier."""

    noisy_labels: Array | None = None
    """The label that each training image came with."""
    true_labels: Array | None = None
    """Its true class, where that is known; -1 for none of them."""
    verified: Array | None = None
    """Where only some training labels were checked: True for those. The others' `true_labels` mean nothing."""
    background: int | None = None
    keep: Array | None = None
    """The training images that the method selected."""
    selection_scores: Array | None = None
    corrected_labels: Array | None = None

    hits: Array | None = None
    """For retrieval, a row (query, first rank, size, relevant) for each run of tied results that holds a
    relevant image, in order. Ranks start at 0, and the query itself has been removed."""
    top: Array | None = None
    """Each query's first results, as database positions."""

    arrays: Mapping[str, Array] = field(default_factory=dict)
    """All arrays of the truth and of the prediction by name, a plugin's task's own among them."""

    @staticmethod
    def of(truth: Archive, prediction: Archive) -> Outcome:
        for array in (*truth.arrays.values(), *prediction.arrays.values()):
            # Metrics share them, and cells share the truth.
            array.flags.writeable = False
        arrays = {**prediction.arrays, **truth.arrays}
        known = {**truth.meta, **arrays, "arrays": arrays}
        return Outcome(**{item.name: known[item.name] for item in fields(Outcome) if item.name in known})
