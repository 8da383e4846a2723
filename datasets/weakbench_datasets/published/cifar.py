"""CIFAR-10 and CIFAR-100 (Krizhevsky, 2009), with the human labels of CIFAR-N (Wei et al., ICLR 2022)."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from weakbench import Array, ArrayImages, Dataset, Split
from weakbench_datasets.downloads import Download
from weakbench_datasets.published.base import PublishedSet, altered, joined, shortfall
from weakbench_datasets.published.pickles import read_pickled_table

type Table = Mapping[str, Array]

HOME = "https://www.cs.toronto.edu/~kriz/"
CIFAR_N = "https://raw.githubusercontent.com/UCSC-REAL/cifar-10-100n/49df7d8/data/"


class Cifar10(PublishedSet):
    """CIFAR-10: 60,000 images of 32 x 32 pixels, with the search query that found each."""

    name = "cifar10"
    layouts = ("cifar-10-batches-py",)
    checksum = "0d09a5eff2641a1a3cdf6ac7e1d0886c"
    downloads = (
        Download(HOME + "cifar-10-python.tar.gz", "md5:c58f30108f718f92721af3b95e74349a", layouts[0]),
        Download(
            CIFAR_N + "CIFAR-10_human.pt",
            "sha256:873e69c39cb9b5e97fb6bae2d60bb59b38a5cbc31d2b868f7903dcb2b9dd2310",
            makes="CIFAR-10_human.pt",
            optional=True,
        ),
    )
    label_sets = {
        "worst": "worse_label",
        "aggregate": "aggre_label",
        "random1": "random_label1",
        "random2": "random_label2",
        "random3": "random_label3",
    }

    def read(self, folder: Path, task: str) -> Dataset:
        root = folder / self.layouts[0]
        names = read_pickled_table(root / "batches.meta")["label_names"]
        train = _read_batches(sorted(root.glob("data_batch_[1-5]")) or [root / "data_batch_1"])
        test = _read_batches([root / "test_batch"])
        human, human_deviation = _read_human(folder, self.downloads[1], train["labels"])
        label_sets = {name: names[human[key]] for name, key in self.label_sets.items() if key in human}
        return Dataset(
            replace(
                _split("train", train, names[train["labels"]], _queries(train)),
                # Nobody labelled the queries.
                human_labels={} if task == "subcategorization" else label_sets,
            ),
            _split("test", test, names[test["labels"]], _queries(test)),
            sources=[root, folder / self.downloads[1].name],
            deviation=joined(_deviation(train, test, ["labels"], self.checksum), human_deviation),
        )


class Cifar100(PublishedSet):
    """CIFAR-100: 60,000 images of 32 x 32 pixels, in 20 categories of 5 classes."""

    name = "cifar100"
    layouts = ("cifar-100-python",)
    checksum = "b84606eecb7ea5c0f130f1570856d2e9"
    words = {"vehicles_1": "everyday vehicles", "vehicles_2": "special-purpose vehicles"}
    downloads = (
        Download(HOME + "cifar-100-python.tar.gz", "md5:eb9058c3a382ffc7106e4002c42a8d85", layouts[0]),
        Download(
            CIFAR_N + "CIFAR-100_human.pt",
            "sha256:bd2d80409754d420292d622e15e25248ba21e37d27429efac49c8da723f44394",
            makes="CIFAR-100_human.pt",
            optional=True,
        ),
    )

    def __init__(self, labels: Literal["fine", "coarse"] = "fine") -> None:
        self.labels = labels

    def read(self, folder: Path, task: str) -> Dataset:
        root = folder / self.layouts[0]
        meta = read_pickled_table(root / "meta")
        fine, coarse = meta["fine_label_names"], meta["coarse_label_names"]
        train, test = _read_batches([root / "train"]), _read_batches([root / "test"])
        human, human_deviation = _read_human(folder, self.downloads[1], train["fine_labels"])

        def split(side: str, table: Table) -> Split:
            if task == "subcategorization" or self.labels == "coarse":
                return _split(side, table, coarse[table["coarse_labels"]], fine[table["fine_labels"]])
            return _split(side, table, fine[table["fine_labels"]], None)

        label_sets = {"noisy": self._human_names(human, fine, coarse, task)} if human else {}
        checked = ["fine_labels", "coarse_labels"]
        return Dataset(
            replace(split("train", train), human_labels=label_sets),
            split("test", test),
            sources=[root, folder / self.downloads[1].name],
            deviation=joined(_deviation(train, test, checked, self.checksum), human_deviation),
        )

    def _human_names(self, human: Table, fine: Array, coarse: Array, task: str) -> Array:
        if task == "subcategorization":
            # A label's category is written beside it: the two were chosen together.
            categories = coarse[human["noisy_coarse_label"]]
            return np.char.add(np.char.add(categories, "/"), fine[human["noisy_label"]])
        return coarse[human["noisy_coarse_label"]] if self.labels == "coarse" else fine[human["noisy_label"]]


def _read_batches(paths: Sequence[Path]) -> Table:
    batches = [read_pickled_table(path) for path in paths]
    if len(batches) == 1:
        return batches[0]
    return {
        key: np.concatenate([batch[key] for batch in batches]) for key in batches[0] if batches[0][key].ndim
    }


def _split(side: str, table: Table, labels: Array, subcategories: Array | None) -> Split:
    images = table["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    # File names alone are not unique.
    ids = [f"{side}/{row}/{name}" for row, name in enumerate(table["filenames"].tolist())]
    return Split(ArrayImages(images), labels, ids=np.array(ids), subcategories=subcategories)


def _queries(table: Table) -> Array:
    """File names read QUERY_s_NUMBER.png."""
    return np.array([name.rpartition("_s_")[0].replace("_", " ") for name in table["filenames"].tolist()])


def _deviation(train: Table, test: Table, label_keys: list[str], checksum: str) -> str:
    labels = [table[key].astype(np.uint8) for table in (train, test) for key in label_keys]
    return joined(
        shortfall(len(train["data"]), 50_000, "training images"),
        shortfall(len(test["data"]), 10_000, "test images"),
    ) or altered(checksum, train["data"], test["data"], *labels)


def _read_human(folder: Path, download: Download, clean: Array) -> tuple[Table, str]:
    """CIFAR-N's columns, and how the file deviates. They fit only a copy in the official order."""
    path = folder / download.name
    if not path.exists():
        return {}, ""
    table = {key: column[: len(clean)] for key, column in read_pickled_table(path).items()}
    if not np.array_equal(table["clean_label"], clean):
        return {}, ""
    is_official = f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}" == download.checksum
    return table, "" if is_official else "altered CIFAR-N labels"
