"""What data sets, noise models and sources hand to the harness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.errors import InputError
from weakbench.base.keys import key_of
from weakbench.data.images import ArrayImages, Images


@dataclass(frozen=True)
class Split:
    """Images and what is known of each. Every array has one row per image; lists are accepted.

    `images` may be any sequence of uint8 grey or RGB arrays, or of ready-made feature vectors.
    """

    images: Images
    labels: Array
    """Category names. "" marks an image without exactly one category, which is never trained on."""
    ids: Array | None = None
    """Unique names for reports, such as paths relative to the data set. Methods never see them."""
    subcategories: Array | None = None
    """Names, which need be unique within a category only. "" marks an image that has none."""
    ranks: Array | None = None
    """Place among the results of the image's search, from 0."""
    groups: Array | None = None
    """For retrieval: images of one group are relevant to each other. "" marks a distractor."""
    queries: Array | None = None
    """For retrieval: True for the queries. By default, the first image of each group."""
    label_matrix: Array | None = None
    """For multi-label sets, a column per `Dataset.classes`: 1 present, -1 absent, 0 counts neither way."""
    human_labels: Mapping[str, Array] = field(default_factory=dict)
    """Noisy label sets by name, the default first. They name the classes of the task that was loaded."""
    verified_labels: Array | None = None
    """The true category where somebody checked it, else "". Selection metrics use it; methods never see it."""

    def __post_init__(self) -> None:
        if not isinstance(self.images, Images):
            object.__setattr__(self, "images", ArrayImages(self.images))
        for name, column in self._columns().items():
            is_text = name in ("labels", "ids", "subcategories", "groups", "verified_labels")
            object.__setattr__(self, name, np.asarray(column, dtype=str if is_text else None))
            if len(column) != len(self):
                raise InputError(f"There are {len(self)} images but {len(column)} {name}.")

    def __len__(self) -> int:
        return len(self.images)

    def _columns(self) -> dict[str, Any]:
        names = (item.name for item in fields(self) if item.name not in ("images", "human_labels"))
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def take(self, rows: Array) -> Split:
        """The images at integer positions `rows`, with all that is known of them."""
        return replace(
            self,
            images=self.images.take(rows),
            human_labels={name: np.asarray(labels)[rows] for name, labels in self.human_labels.items()},
            **{name: column[rows] for name, column in self._columns().items()},
        )

    def followed_by(self, other: Split) -> Split:
        """Both splits' images, with the labels, ids, subcategories and ranks that this one has."""
        ours, theirs = self._columns(), other._columns()
        columns = {
            name: np.concatenate([ours[name], theirs.get(name, np.zeros(len(other), ours[name].dtype))])
            for name in ours.keys() & {"labels", "ids", "subcategories", "ranks", "verified_labels"}
        }
        return Split(Images.join(self.images, other.images), **columns)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Dataset:
    """A loaded data set. For retrieval, `train` is the whole collection and its queries are marked."""

    train: Split
    test: Split | None = None
    """None without an official split: the harness then draws one for each seed."""
    classes: Sequence[str] = ()
    """The columns of `label_matrix`. Otherwise the classes are read from the labels."""
    sources: Sequence[Path] | None = None
    """Every file or folder that was read or looked for. While they are unchanged, a cached run doesn't load
    the data set again. With None it always does."""
    deviation: str = ""
    """How this copy differs from the official one, as in "811 of 1,491 images". It joins the column's name."""
    notes: Sequence[str] = ()
    """Other facts that every table must state."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Unreadable images: id -> reason."""
    published: bool = True
    """A published protocol's duplicates are reported. Otherwise they leave the training side."""
    labels_are_true: bool = False
    """True if the training labels are known to be right. Only then is a method's selection scored by them."""
    train_per_class: int | None = None
    """The protocol's training size, where there is no official split."""
    queries_in_database: bool = True
    """For retrieval: whether a query is also a database image for the other queries."""
    metric: str | None = None
    """The protocol's headline metric, where it is neither `accuracy` nor `map`."""
    validation: Split | None = None
    """Images to tune on, in place of a share of the training images. They are never trained or tested on."""
    readable_names: Mapping[str, str] = field(default_factory=dict)
    """Words for the labels that aren't any, such as "n02084071" -> "dog", for methods that use class names."""

    @property
    def splits(self) -> dict[str, Split]:
        named = {"training": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in named.items() if split is not None}

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the images and all that is known of them, wherever they are kept."""
        splits = self.splits.values()
        columns = [{k: v for k, v in split._columns().items() if k != "ids"} for split in splits]
        return key_of([split.images.digests for split in splits], columns, list(self.classes))


@dataclass(frozen=True)
class NoisyLabels:
    """A noisy training set drawn from a pool. Arrays have one row per drawn image.

    The pool's own subcategories and ranks would reveal the clean label, so the harness drops them.
    """

    rows: Array
    """Positions in the pool. Those of `spare` images follow, from `len(pool)`."""
    labels: Array
    """The noisy class names."""
    note: str
    """What every table says of this noise, as in "simulated symmetric noise, 30%"."""
    bags: Array | None = None
    """The name of the search that returned each image, within its noisy class."""
    ranks: Array | None = None


@dataclass(frozen=True)
class Bag:
    """A named subcategory, with corpus counts where they are known."""

    name: str
    """The phrase, which is also the search query: "brown horse"."""
    part_of_speech: str | None = None
    """NOUN, VERB, ADJECTIVE or ADVERB; None if untagged."""
    count: int | None = None
    """Occurrences of the modifier with the noun."""
    modifier_count: int | None = None
    noun_count: int | None = None
    corpus_size: int | None = None

    @property
    def ngd(self) -> float | None:
        """Normalized Google Distance of the modifier from the noun, or None without counts."""
        if not (self.count and self.modifier_count and self.noun_count and self.corpus_size):
            return None
        rarer, commoner = np.log(sorted((float(self.modifier_count), float(self.noun_count))))
        spread = np.log(float(self.corpus_size)) - rarer
        return max(0.0, float((commoner - np.log(float(self.count))) / spread)) if spread > 0 else None


@dataclass(frozen=True)
class Hit:
    """One search result: an image file's bytes, and whom to credit."""

    content: bytes
    origin: str = ""
    """The page or the name that it came from."""
    author: str = ""
    licence: str = ""
    licence_url: str = ""
