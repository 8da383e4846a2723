import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import weakbench
from pictures import encoded, photograph
from weakbench import ArrayImages
from weakbench.data.duplicates import duplicates_within, find_duplicates, picture_numbers
from weakbench.data.neighbours import nearest, neighbourhoods
from weakbench.data.thumbnails import thumbnail


def reencoded(image):
    return weakbench.read_image(encoded(image, "JPEG", quality=75))


EDITS = {
    "same": np.array,
    "re-encoded": reencoded,
    "halved": lambda image: reencoded(image.resize((image.width // 2, image.height // 2))),
    "enlarged": lambda image: reencoded(image.resize((image.width * 3 // 2, image.height * 3 // 2))),
    "grey": lambda image: reencoded(image.convert("L")),
}


@pytest.mark.parametrize("edit", EDITS)
def test_copies_are_found_and_nothing_else(edit):
    test = [photograph(seed, (160, 120)) for seed in range(5)]
    copies = [EDITS[edit](Image.fromarray(test[row])) for row in (3, 1)]
    train = [photograph(10), copies[0], photograph(11), copies[1]]
    assert find_duplicates(ArrayImages(train), ArrayImages(test)).tolist() == [[1, 3], [3, 1]]


def test_within_one_set_the_first_copy_is_kept():
    one, other = photograph(0), photograph(1)
    assert duplicates_within(ArrayImages([one, other, reencoded(one), other])).tolist() == [[2, 0], [3, 1]]


def test_a_large_set_is_searched_in_cells_but_never_against_a_test_set(monkeypatch):
    for name, value in {"duplicates.EXACT_UP_TO": 50, "neighbours.CELL_SIZE": 12}.items():
        monkeypatch.setattr(f"weakbench.data.{name}", value)
    pictures = [photograph(seed, (96, 72)) for seed in range(150)]
    copies = [reencoded(picture) for picture in pictures[:30]]
    found = duplicates_within(ArrayImages([*pictures, *copies]))
    assert found.tolist() == [[150 + row, row] for row in range(30)]
    monkeypatch.delattr("weakbench.data.duplicates.neighbourhoods")
    assert find_duplicates(ArrayImages(pictures), ArrayImages(copies)).tolist() == [[n, n] for n in range(30)]


Y, X = np.mgrid[:64, :64] / 64
PATTERNS = {
    "plain": 0 * X,
    "gradient": X,
    "stripes": np.sin(30 * (X + 0.6 * Y)) > 0,
    "checks": (X * 5 // 1 + Y * 5 // 1) % 2,
    "disc": np.hypot(X - 0.45, Y - 0.5) < 0.35,
    "rings": np.sin(40 * np.hypot(X - 0.4, Y - 0.5)) > 0,
    "texture": photograph(0, (64, 64))[..., 0] / 255,
}


@pytest.mark.parametrize("noise", [8, 25])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_shared_pattern_under_different_noise_is_no_duplicate(pattern, noise):
    clean = 40 + PATTERNS[pattern][..., None] * np.array([180, 140, 100])
    images = (clean + np.random.default_rng(0).normal(0, noise, (10, 64, 64, 3))).clip(0, 255)
    assert len(duplicates_within(ArrayImages(images.astype(np.uint8)))) == 0


def test_other_colours_plain_shades_and_digits_are_no_duplicates():
    shades = [np.full((40, 40, 3), level, np.uint8) for level in (200, 201)]
    assert len(duplicates_within(ArrayImages([*shades, photograph(0), photograph(0)[..., ::-1]]))) == 0
    assert len(duplicates_within(weakbench.load_dataset("digits").train.images)) == 0


def test_vectors_must_be_equal():
    vectors = np.random.default_rng(0).normal(size=(4, 2000))
    train = ArrayImages(np.array([vectors[0] + 1e-6, vectors[2]]))
    assert find_duplicates(train, ArrayImages(vectors)).tolist() == [[1, 2]]
    assert find_duplicates(train, ArrayImages([])).shape == (0, 2)


@pytest.mark.parametrize("size", [(32, 32), (50, 45), (96, 96)])
def test_a_stack_gives_the_thumbnails_of_its_images(size):
    stack = np.array([photograph(seed, size) for seed in range(4)])
    together = ArrayImages(stack).thumbnails(np.arange(4)).astype(int)
    assert np.abs(together - [thumbnail(image) for image in stack]).max() <= 1


def test_real_photographs_are_found_after_resizing(real_data):
    images = weakbench.open_images(weakbench.list_images(real_data / "holidays")[::8])[0]
    copies = ArrayImages([EDITS["halved"](Image.fromarray(image)) for image in images])
    pairs = find_duplicates(copies, images)
    assert len(pairs) >= 0.9 * len(images)
    assert np.array_equal(pairs[:, 0], pairs[:, 1])


def stamped(image):
    ImageDraw.Draw(image := image.copy()).rectangle((0, 80, 160, 98), "yellow")
    return image


LARGER_EDITS = {
    "cropped": lambda image: image.crop((30, 4, 150, 100)),
    "halved on both sides": lambda image: image.crop((35, 25, 127, 95)),
    "mirrored": ImageOps.mirror,
    "framed": lambda image: ImageOps.expand(image, 14, "white"),
    "stamped": stamped,
    "cropped, mirrored and grey": lambda image: ImageOps.mirror(image.crop((0, 10, 130, 120))).convert("L"),
}


def vectors_of(subjects):
    """As pretrained features give them: close for one subject."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(max(subjects) + 1, 64))[subjects] + 0.3 * rng.normal(size=(len(subjects), 64))


@pytest.mark.parametrize("edit", LARGER_EDITS)
def test_with_vectors_edited_copies_are_found_and_look_alikes_are_not(edit):
    test = [photograph(seed, (160, 120)) for seed in range(10)]
    train = ArrayImages([photograph(20, (160, 120)), reencoded(LARGER_EDITS[edit](Image.fromarray(test[3])))])
    assert not len(find_duplicates(train, ArrayImages(test)))
    assert find_duplicates(train, ArrayImages(test), vectors_of([5, 3, *range(10)])).tolist() == [[1, 3]]


def test_another_shot_another_colour_and_a_simple_shape_are_no_copies():
    scene = photograph(0, (200, 150))
    shots = [scene[15:135, 20:180], np.array(Image.fromarray(scene).rotate(2, Image.BICUBIC))[10:130, 25:185]]
    coats = [(photograph(1)[..., :1] * tint).astype(np.uint8) for tint in ([1, 0.5, 0.5], [0.5, 0.7, 1])]
    down, across = np.mgrid[:96, :96] - 48
    discs = [(np.hypot(down, across) < radius).astype(np.uint8) * 200 for radius in (14, 18)]
    images = ArrayImages([*shots, *coats, *discs, *map(photograph, range(2, 10))])
    assert len(set(picture_numbers(images, vectors_of([0, 0, 1, 1, 2, 2, *range(3, 11)])))) == len(images)


def test_frames_of_a_fixed_camera_are_not_taken_for_stamped_copies():
    frames = np.array([photograph(0, (160, 120))] * 12)
    for number, frame in enumerate(frames):
        frame[20:100, 6 * number : 6 * number + 60] = photograph(number + 1, (60, 80))
    assert len(set(picture_numbers(ArrayImages(frames), vectors_of([0] * 12)))) == 12


@pytest.mark.parametrize("count", [2, 300, 9000])
def test_the_nearest_vector_is_found_in_sets_of_any_size(count):
    """Vectors without clusters are the hardest for a search in cells."""
    subjects = np.arange(count) // 2
    positions, cosines = nearest(vectors_of(subjects), 3)
    assert np.mean(positions[:, 0] == np.arange(count) ^ 1) > 0.94
    assert (np.diff(cosines) <= 0).all()


def test_cells_stay_small_where_all_vectors_point_one_way():
    rng = np.random.default_rng(0)
    vectors = 1 + rng.random((20_000, 1)) * rng.standard_normal((20_000, 32))
    cells = list(neighbourhoods(vectors, 100))
    assert sorted(np.concatenate([rows for rows, _ in cells])) == list(range(20_000))
    assert sum(len(rows) * len(members) for rows, members in cells) < 20_000 * 2000
