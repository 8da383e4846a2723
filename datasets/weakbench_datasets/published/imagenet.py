"""ImageNet as a folder per wnid (Deng et al., CVPR 2009), with the ground truth of ILSVRC2010 or 2012."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from weakbench import Dataset, InputError
from weakbench_datasets.files import images_below
from weakbench_datasets.published.base import PublishedSet, joined, shortfall
from weakbench_datasets.published.synsets import (
    WEB_MIL,
    WEB_MIL_PARENTS,
    WNID,
    Parents,
    WordNet,
    read_links,
    read_synset_images,
    read_words,
    synset_folders,
)

DEVKITS = {2010: "devkit-1.0", 2012: "ILSVRC2012_devkit_t12"}


class ImageNet(PublishedSet):
    """ILSVRC2010, ILSVRC2012, or any ImageNet synsets, tested on their validation images."""

    name = "imagenet"
    layouts = ("train",)
    steps = (
        "Register at image-net.org and accept its terms, then fetch the training images, the validation "
        "images and the development kit of ILSVRC2010 or ILSVRC2012. Unpack each class's archive into "
        "{folder}/train/WNID/, the validation images into {folder}/val/, and the kit into {folder}."
    )

    def __init__(self, parents: Parents | None = None, folder: str = "imagenet") -> None:
        self.parents = parents
        self.folder = self.name = folder

    def read(self, folder: Path, task: str) -> Dataset:
        parents = WEB_MIL if self.parents is None and task == "subcategorization" else self.parents
        wnids = sorted(path.name for path in (folder / "train").iterdir() if WNID.fullmatch(path.name))
        kit = _read_devkit(folder)
        words, hierarchy = folder / "words.txt", folder / "wordnet.is_a.txt"
        wordnet = WordNet(
            {**(kit.wordnet.words if kit else {}), **(read_words(words) if words.exists() else {})},
            read_links(hierarchy) if hierarchy.exists() else kit.wordnet.links if kit else [],
        )
        if parents is None:
            classes = wordnet.flat_classes(wnids)
        elif wordnet.links:
            classes = wordnet.two_tier_classes(wnids, WEB_MIL_PARENTS if parents == WEB_MIL else parents)
        else:
            raise InputError(f"Parents need {hierarchy}, or an ILSVRC development kit in {folder}.")
        train, skipped = read_synset_images(folder, synset_folders(folder, "train", classes), classes)
        validation = synset_folders(folder, "val", classes) or _flat_validation(folder, kit)
        test, test_skipped = read_synset_images(folder, validation, classes)
        deviation = f"{len(wnids):,} synsets without an ILSVRC kit"
        if kit:
            deviation = joined(
                shortfall(len(wnids), 1000, "classes"),
                shortfall(len(train), sum(kit.sizes.get(wnid, 0) for wnid in classes), "training images"),
                shortfall(len(test), 50 * len(classes), "test images"),
            )
        kits = [folder / name / "data" for name in DEVKITS.values()]
        return Dataset(
            train,
            test if len(test) else None,
            sources=[folder / "train", folder / "val", words, hierarchy, *kits],
            deviation=deviation,
            notes=[f"ILSVRC{kit.year}, tested on its validation images."] if kit and len(test) else [],
            skipped=skipped | test_skipped,
            metric="top5_error" if kit and parents is None else None,
        )


@dataclass(frozen=True)
class _Devkit:
    year: int
    wordnet: WordNet
    sizes: dict[str, int]
    truth: list[str]
    """The wnid of each validation image, in the order of their numbers."""


def _read_devkit(folder: Path) -> _Devkit | None:
    years = [year for year, name in DEVKITS.items() if (folder / name).exists()]
    if not years:
        return None
    if len(years) > 1:
        raise InputError(f"{folder} holds the kits of two years. Give each its own folder and set `folder`.")
    from scipy.io import loadmat

    year, data = years[0], folder / DEVKITS[years[0]] / "data"
    synsets = loadmat(data / "meta.mat", simplify_cells=True, spmatrix=False)["synsets"]
    # The kit's numbers follow neither the wnids' order nor the other year's.
    wnid_of = {int(synset[f"ILSVRC{year}_ID"]): synset["WNID"] for synset in synsets}
    links = [
        (synset["WNID"], wnid_of[int(child)]) for synset in synsets for child in np.ravel(synset["children"])
    ]
    numbers = (data / f"ILSVRC{year}_validation_ground_truth.txt").read_text("utf-8").split()
    return _Devkit(
        year,
        WordNet({synset["WNID"]: synset["words"] for synset in synsets}, links),
        {synset["WNID"]: int(synset["num_train_images"]) for synset in synsets},
        [wnid_of[int(number)] for number in numbers],
    )


def _flat_validation(folder: Path, kit: _Devkit | None) -> dict[str, str]:
    """Images are matched by the number in their names, so a missing one shifts no label."""
    if not kit or not (folder / "val").exists():
        return {}
    wnid_of = {f"ILSVRC{kit.year}_val_{number:08}": wnid for number, wnid in enumerate(kit.truth, 1)}
    paths, names = images_below(folder / "val")
    for path in paths:
        if path.stem not in wnid_of:
            raise InputError(
                f"{path} is not a validation image of ILSVRC{kit.year}, whose kit is in {folder}."
            )
    return {f"val/{name}": wnid_of[path.stem] for path, name in zip(paths, names, strict=True)}
