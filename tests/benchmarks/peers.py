"""The libraries that the benchmarks are measured against."""

import ctypes
import weakref
from functools import cache, cached_property, lru_cache

import numpy as np
import pytest
from threadpoolctl import threadpool_info

POINTER, SIZE, INT = ctypes.c_void_p, ctypes.c_ulonglong, ctypes.c_int


@cache
def vlfeat():
    """VLFeat's C library on one thread. Skips the test where it isn't installed."""
    try:
        library = ctypes.CDLL("libvl.so.1")
    except OSError:
        pytest.skip("needs VLFeat: apt-get install libvlfeat1")
    library.vl_set_num_threads(SIZE(1))
    return library


class DsiftFilter(ctypes.Structure):
    """The start of `VlDsiftFilter`. Its accessors are inline functions, which the library doesn't export."""

    _fields_ = (
        ("size", INT * 2),
        ("step", INT * 2),
        ("bounds", INT * 4),
        ("geometry", INT * 5),
        ("flat_window", INT),
        ("window_size", ctypes.c_double),
        ("n_frames", INT),
        ("length", INT),
        ("frames", ctypes.POINTER(ctypes.c_double)),
        ("descriptors", ctypes.POINTER(ctypes.c_float)),
    )


@lru_cache(maxsize=16)
class Dsift:
    """A filter on weakbench's grid of patches. Images of one size share it."""

    def __init__(self, height, width, step, patch):
        library, cell = vlfeat(), patch // 4
        library.vl_dsift_new_basic.restype = ctypes.POINTER(DsiftFilter)
        self.pointer = pointer = library.vl_dsift_new_basic(width, height, step, cell)
        margins = [(side - patch) % step // 2 + cell // 2 for side in (width, height)]
        pointer.contents.bounds[:] = [*margins, width - cell // 2, height - cell // 2]
        pointer.contents.flat_window = 1
        library._vl_dsift_update_buffers(pointer)
        weakref.finalize(self, library.vl_dsift_delete, pointer)

    @cached_property
    def results(self):
        found = self.pointer.contents
        descriptors = np.ctypeslib.as_array(found.descriptors, (found.n_frames, found.length))
        return descriptors, np.ctypeslib.as_array(found.frames, (found.n_frames, 4))


def vl_dsift(image, step=8, patch=16):
    """Flat-window descriptors of a float32 grey image, and their frames: x, y, scale and contrast.

    Both are VLFeat's own buffers, and last only until the next call.
    """
    dsift = Dsift(*image.shape, step, patch)
    vlfeat().vl_dsift_process(dsift.pointer, POINTER(image.ctypes.data))
    return dsift.results


def vl_hog(images, cell):
    """Felzenszwalb's cells (rows, columns, 31) for each float32 image of shape (channels, height, width)."""
    library, results = vlfeat(), []
    library.vl_hog_new.restype = POINTER
    hog = POINTER(library.vl_hog_new(1, SIZE(9), 0))
    for image in images:
        channels, height, width = image.shape
        library.vl_hog_put_image(hog, POINTER(image.ctypes.data), *map(SIZE, (width, height, channels, cell)))
        cells = np.empty((31, library.vl_hog_get_height(hog), library.vl_hog_get_width(hog)), np.float32)
        library.vl_hog_extract(hog, POINTER(cells.ctypes.data))
        results.append(cells.transpose(1, 2, 0))
    library.vl_hog_delete(hog)
    return results


def blas_kernels(package):
    """The processor for which a package's own OpenBLAS runs its kernels, or None."""
    own = (found for found in threadpool_info() if package in found["filepath"] and "architecture" in found)
    return next((found["architecture"] for found in own), None)


@cache
def spams():
    """SPAMS on the same kernels as numpy. Its old OpenBLAS would take a new processor for one without AVX."""
    with pytest.MonkeyPatch.context() as patch:
        if kernels := blas_kernels("numpy"):
            patch.setenv("OPENBLAS_CORETYPE", kernels)
        return pytest.importorskip("spams")


def spams_words(X, n_words, sparsity, batches=200):
    settings = {"K": n_words, "lambda1": sparsity / 2, "iter": batches, "batchsize": 512}
    return np.ascontiguousarray(spams().trainDL(X.T, numThreads=1, verbose=False, **settings).T)


def spams_codes(X, words, sparsity):
    return spams().lasso(X.T, D=words.T, lambda1=sparsity / 2, numThreads=1).T
