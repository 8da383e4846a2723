"""Classes that are WordNet synsets: naming them, and grouping them under parents."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from weakbench import InputError, Split, unknown_name
from weakbench_datasets.files import images_below, read_split

# "web-mil", names or wnids, or a table of category = name or wnid.
type Parents = Annotated[str | Sequence[str] | Mapping[str, str], Field(min_length=1)]
# wnid -> (category, subcategory)
type Classes = dict[str, tuple[str, str]]

WNID = re.compile(r"n\d{8}")
WEB_MIL = "web-mil"
WEB_MIL_PARENTS = {
    "airplane": "n02691156",
    "bird": "n01503061",
    "cat": "n02121620",
    "dog": "n02084071",
    "horse": "n02374451",
}


@dataclass(frozen=True)
class WordNet:
    words: Mapping[str, str]
    """wnid -> its synonyms, separated by commas."""
    links: Sequence[Sequence[str]]
    """(parent, child) pairs."""

    def flat_classes(self, wnids: Sequence[str]) -> Classes:
        return {wnid: (name, "") for wnid, name in self._names(wnids).items()}

    def two_tier_classes(self, wnids: Sequence[str], parents: Parents) -> Classes:
        """The leaves among `wnids` that lie under one of `parents`."""
        lineages = self._lineages(wnids)
        inner = {above for wnid, lineage in lineages.items() for above in lineage - {wnid}}
        categories: dict[str, str] = {}
        for category, parent in self._resolve(parents, inner | set(wnids)).items():
            for wnid in wnids:
                is_leaf_below = parent in lineages[wnid] and wnid not in inner
                if is_leaf_below and categories.setdefault(wnid, category) != category:
                    raise InputError(f"The parents {categories[wnid]!r} and {category!r} overlap. Drop one.")
        names = self._names(list(categories))
        return {wnid: (category, names[wnid]) for wnid, category in sorted(categories.items())}

    def _synonyms(self, wnid: str) -> list[str]:
        return self.words.get(wnid, wnid).split(", ")

    def _names(self, wnids: Sequence[str]) -> dict[str, str]:
        """First synonyms, with the wnid where two synsets share one."""
        names = {wnid: self._synonyms(wnid)[0] for wnid in wnids}
        uses = Counter(names.values())
        return {wnid: name if uses[name] == 1 else f"{name} ({wnid})" for wnid, name in names.items()}

    def _lineages(self, wnids: Iterable[str]) -> dict[str, set[str]]:
        """Each synset with all its ancestors."""
        above = defaultdict(set)
        for parent, child in self.links:
            above[child].add(parent)
        lineages: dict[str, set[str]] = {}
        for wnid in wnids:
            lineages[wnid], newest = set(), {wnid}
            while newest:
                lineages[wnid] |= newest
                newest = {parent for child in newest for parent in above[child]} - lineages[wnid]
        return lineages

    def _resolve(self, parents: Parents, candidates: set[str]) -> dict[str, str]:
        """category -> wnid"""
        if not isinstance(parents, list | tuple | Mapping) or not parents:
            raise InputError(f'`parents` is "{WEB_MIL}", or a list of names or wnids; got {parents!r}.')
        if isinstance(parents, Mapping):
            return {category: self._find(str(parent), candidates) for category, parent in parents.items()}
        found = {str(parent): self._find(str(parent), candidates) for parent in parents}
        names = self._names(list(found.values()))
        return {names[wnid] if parent == wnid else parent: wnid for parent, wnid in found.items()}

    def _find(self, parent: str, candidates: set[str]) -> str:
        if parent in candidates:
            return parent
        if WNID.fullmatch(parent):
            raise InputError(f"No class of this data set lies under {parent} ({self._synonyms(parent)[0]}).")
        synonyms = {wnid: [word.lower() for word in self._synonyms(wnid)] for wnid in sorted(candidates)}
        matches = [wnid for wnid, words in synonyms.items() if words[0] == parent.lower()]
        matches = matches or [wnid for wnid, words in synonyms.items() if parent.lower() in words]
        if not matches:
            raise unknown_name("parent", parent, {words[0] for words in synonyms.values()})
        if len(matches) > 1:
            senses = "; ".join(f"{wnid} ({self.words[wnid]})" for wnid in matches)
            raise InputError(f"The parent {parent!r} is ambiguous. Give a wnid: {senses}.")
        return matches[0]


def read_words(path: Path) -> dict[str, str]:
    return dict(line.split("\t", 1) for line in path.read_text("utf-8").splitlines() if line.strip())


def read_links(path: Path) -> list[tuple[str, str]]:
    wnids = path.read_text("utf-8").split()
    return list(zip(wnids[::2], wnids[1::2], strict=True))


def read_synset_images(
    root: Path, wnid_of: Mapping[str, str], classes: Classes
) -> tuple[Split, dict[str, str]]:
    """Those images that belong to `classes`. `wnid_of` is keyed by their paths relative to `root`."""
    ids = [name for name, wnid in wnid_of.items() if wnid in classes]
    subcategories = [classes[wnid_of[name]][1] for name in ids]
    return read_split(
        [f"{root}/{name}" for name in ids],
        ids,
        labels=[classes[wnid_of[name]][0] for name in ids],
        subcategories=subcategories if any(subcategories) else None,
    )


def synset_folders(root: Path, side: str, wnids: Iterable[str]) -> dict[str, str]:
    """path relative to `root` -> wnid, for the images in and below `root`/`side`/wnid."""
    present = [wnid for wnid in wnids if (root / side / wnid).is_dir()]
    return {f"{side}/{wnid}/{name}": wnid for wnid in present for name in images_below(root / side / wnid)[1]}
