"""What a method may know of a problem's training images, besides their pixels."""

from dataclasses import asdict, dataclass, field, replace

from weakbench.base.archive import Archive
from weakbench.base.arrays import Array
from weakbench.data.datasets import Bag

LABELS = ("y", "categories", "bags", "ranks")


@dataclass(frozen=True)
class Given:
    """Classes are positions in `classes`. docs/hooks.md explains each array, which has a row for each image."""

    classes: list[str] = field(default_factory=list)
    y: Array | None = None
    categories: Array | None = None
    bags: Array | None = None
    ranks: Array | None = None
    learn_from: Array | None = None
    background: int | None = None
    bag_names: list[Bag] | None = None
    parents: dict[str, str] = field(default_factory=dict)
    """In sub-categorization, the category of each class."""
    phrases: list[list[str]] = field(default_factory=list)
    """For each class, its name in plain words, and then any other phrases for it."""

    @property
    def columns(self) -> dict[str, Array]:
        return {
            name: column for name in (*LABELS, "learn_from") if (column := getattr(self, name)) is not None
        }

    def take(self, rows: Array) -> Given:
        return replace(self, **{name: column[rows] for name, column in self.columns.items()})  # type: ignore[arg-type]

    def stored(self) -> Archive:
        """All but the phrases, which most methods never see."""
        bags = [asdict(bag) for bag in self.bag_names] if self.bag_names else None
        meta = {
            "classes": self.classes,
            "background": self.background,
            "bag_names": bags,
            "parents": self.parents,
        }
        return Archive(meta if self.classes else {}, self.columns)

    @staticmethod
    def restored(stored: Archive, phrases: list[list[str]]) -> Given:
        bags = stored.meta.get("bag_names")
        meta = stored.meta | {"bag_names": bags and [Bag(**bag) for bag in bags], "phrases": phrases}
        return Given(**meta, **stored.arrays)  # type: ignore[arg-type]
