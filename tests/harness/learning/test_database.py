"""A database that is larger than memory: how it is written, read and handed to an index."""

import shutil
import sys

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weakbench
from pictures import encoded, photograph, write
from weakbench.base import archive, disk_arrays, ownership
from weakbench.base.disk_arrays import joined
from weakbench.base.ownership import OwnFiles
from weakbench.engine import stored_vectors
from weakbench.learning.database import Descriptors


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from("Bfd")), min_size=1, max_size=6))
def test_blocks_are_joined_as_numpy_joins_them(shapes):
    rng = np.random.default_rng(0)
    blocks = [(200 * rng.random((3, rows))).astype(kind).T for rows, kind in shapes]
    expected = np.concatenate([block for block in blocks if len(block)] or blocks[-1:])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(disk_arrays, "BLOCK_BYTES", 200)
        whole = joined(blocks)
    np.testing.assert_array_equal(whole, expected, strict=True)
    assert isinstance(whole, np.memmap) == (expected.nbytes > 200)


@pytest.mark.skipif(sys.platform != "linux", reason="others take released pages back in their own time")
def test_reading_a_file_leaves_no_pages_behind():
    pair = np.ones((2000, 512), np.uint8), np.zeros((2000, 4), np.float32)
    images = Descriptors.of([pair] * 100)
    before = psutil.Process().memory_info().shared
    assert (
        sum(own.sum() for own, _ in images[np.random.default_rng(0).permutation(100)]) == 100 * pair[0].size
    )
    assert all(block.all() for _, block in weakbench.row_blocks(images.descriptors))
    assert psutil.Process().memory_info().shared - before < images.descriptors.nbytes / 10


def test_changes_to_a_private_map_are_not_released(tmp_path):
    np.save(tmp_path / "zeros.npy", np.zeros(10_000))
    mapped = np.load(tmp_path / "zeros.npy", "c")
    mapped += 1
    weakbench.release_pages(mapped)
    assert mapped.all()


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_file_written_in_pieces_is_ours_as_if_written_whole(tmp_path, monkeypatch, size):
    content = b"a\r\nbc\r\r\n\r"
    monkeypatch.setattr(ownership, "PIECE_BYTES", size)
    OwnFiles(tmp_path / "whole", "--out").write({"file": content})
    OwnFiles(tmp_path, "--out").write({"file": lambda: (content[i : i + size] for i in range(0, 9, size))})
    assert (tmp_path / "file").read_bytes() == content and OwnFiles(tmp_path, "--out").is_ours("file")
    assert (tmp_path / ownership.RECEIPT).read_bytes() == (
        tmp_path / "whole" / ownership.RECEIPT
    ).read_bytes()
    (tmp_path / "file").write_bytes(content[:-1])
    assert not OwnFiles(tmp_path, "--out").is_ours("file")


def test_a_large_array_is_checked_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "PIECE_BYTES", 1000)
    archive.write_archive(file := tmp_path / "large.npz", archive.Archive({}, {"X": np.arange(5000)}))
    np.testing.assert_array_equal(archive.read_archive(file).arrays["X"], np.arange(5000))
    file.write_bytes(file.read_bytes().replace(b"(5000,)", b"(4000,)"))
    with pytest.raises(archive.Unreadable, match="CRC"):
        archive.read_archive(file)


def test_a_run_scores_the_same_from_disk(tmp_path, monkeypatch):
    for group in range(5):
        for number in range(3):
            picture = photograph(group, (128, 96))[:, 12 * number :][:, :96]
            write(tmp_path / f"photos/{group}/{number}.png", encoded(picture))
    suite = {
        "task": "retrieval",
        "seeds": [0, 1],
        "methods": [{"name": "hamming-wgc", "n_words": 8}, {"name": "hog", "normalize": True}, "ivf-pq"],
        "datasets": [{"name": "folder", "path": str(tmp_path / "photos")}],
    }

    def rankings(name):
        shutil.rmtree(weakbench.cache_folder(), ignore_errors=True)
        cells = weakbench.run(suite, out=tmp_path / name, in_process=True).cells
        assert all(cell["status"] == "ok" or "[faiss]" in cell["message"] for cell in cells), cells
        return sorted(
            np.load(file)["top"].tolist() for file in weakbench.cache_folder().glob("*/predictions/*")
        )

    in_memory = rankings("memory")
    monkeypatch.setattr(disk_arrays, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(stored_vectors, "IN_MEMORY_BYTES", 1000)
    assert rankings("disk") == in_memory and len(in_memory) >= 4
