"""What the folders above a picture say: its split, its category and its subcategory."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from weakbench import InputError, folded
from weakbench_datasets.own.names import (
    COLLECTION,
    OVERLAYS,
    TRAIN,
    is_generic,
    is_unlabelled,
    side_and_topic,
)
from weakbench_datasets.own.tree import Tree

type Folders = tuple[str, ...]


class Place(NamedTuple):
    side: str
    """"" where there are no splits, and for a folder beside them."""
    folders: Folders
    """From the category down."""


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def places_in(tree: Tree) -> dict[str, Place]:
    """The meaning of each folder that holds pictures."""
    paths = {folder: tuple(filter(None, folder.split("/"))) for folder in map(folder_of, tree.pictures)}
    paths = _unwrapped(paths, tree.root.name, is_archive=not tree.root.is_dir())
    tops, seconds = _level(paths.values(), 0), _level(paths.values(), 1)
    if sides := _sides_of(tops):
        # Flat folders called train and test are categories, if others lie beside them.
        if any(len(path) > 1 for path in paths.values() if path and path[0] in sides) or all(
            top in sides or is_generic(top) or is_unlabelled(top) for top in tops
        ):
            return _below_splits(paths, sides)
    elif (sides := _sides_of(seconds)).keys() == seconds and all(len(path) != 1 for path in paths.values()):
        return {
            folder: Place(sides[path[1]], path[:1] + path[2:]) if path else Place("", ())
            for folder, path in paths.items()
        }
    if len(tops) > 1 and seconds and all(side_and_topic(top)[0] and is_generic(top) for top in tops):
        raise InputError(f"{tree.root} has the splits {' and '.join(sorted(tops))}, but none to train on.")
    return {folder: Place("", path) for folder, path in paths.items()}


def _level(paths: Iterable[Folders], depth: int) -> set[str]:
    return {path[depth] for path in paths if len(path) > depth}


def _unwrapped(paths: dict[str, Folders], outer: str, is_archive: bool = False) -> dict[str, Folders]:
    """Without the folders that only hold everything else. A lone category with subcategories is none."""
    tops = {top for top in _level(paths.values(), 0) if not is_unlabelled(top)}
    if {top.casefold() for top in tops} - OVERLAYS == {"images"}:
        overlays = {(top,) for top in tops if top.casefold() in OVERLAYS}
        paths = {folder: () if path[:1] in overlays else path for folder, path in paths.items()}
        tops -= {top for [top] in overlays}
    if len(tops) != 1:
        return paths
    [top] = tops
    inner = {folder: path[1:] if path[:1] == (top,) else path for folder, path in paths.items()}
    below = _level((path for path in paths.values() if path[:1] == (top,)), 1)
    is_wrapper = is_generic(top) or COLLECTION.search(top) or folded(top) == folded(outer) or top in below
    if is_archive or (below and (is_wrapper or _sides_of(below) or all(map(is_generic, below)))):
        return _unwrapped(inner, top)
    return paths


def _sides_of(folders: Collection[str]) -> dict[str, str]:
    """The folders that are splits. "seg_train" and "seg_test" are; "train station" and "test tube" aren't."""
    by_topic: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for folder in sorted(folders):
        side, topic = side_and_topic(folder)
        if side:
            by_topic[topic][folder] = side
    found = (by_topic[topic] for topic in sorted(by_topic))
    return next((sides for sides in found if {TRAIN} < set(sides.values())), {})


def _below_splits(paths: dict[str, Folders], sides: dict[str, str]) -> dict[str, Place]:
    places = dict.fromkeys(paths, Place("", ()))
    for split, side in sides.items():
        inner = {folder: path[1:] for folder, path in paths.items() if path[:1] == (split,)}
        places |= {folder: Place(side, path) for folder, path in _unwrapped(inner, split).items()}
    return places
