"""Small copies of the images that a board's samples name."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from io import BytesIO

from PIL import Image, ImageOps

from weakbench.base.archive import Archive
from weakbench.base.errors import InputError
from weakbench.data.images import Images
from weakbench.results.anonymous import anonymous
from weakbench.results.identity import CellName, name_of
from weakbench.results.published_archive import Sample
from weakbench.results.records import Record

SIDE = 96
# A cell's truth, training images and test images, or None if it has no pictures.
Pictures = Callable[[Record], tuple[Archive, Images, Images] | None]


@dataclass
class Sheets:
    files: dict[str, bytes] = field(default_factory=dict)
    shown: dict[tuple[CellName, str, int], tuple[str, str]] = field(default_factory=dict)
    """By cell, side and position: an image's id and its file."""


def _jpeg(images: Images, position: int) -> bytes:
    picture = Image.fromarray(images.read(position, SIDE)).convert("RGB")
    side = min(SIDE, *picture.size)
    ImageOps.fit(picture, (side, side)).save(file := BytesIO(), "JPEG", quality=80)
    return file.getvalue()


def contact_sheets(
    samples: Mapping[CellName, list[Sample]], originals: Iterable[Record], pictures: Pictures
) -> Sheets:
    """Each image is copied once. Those that a method collected itself can't be drawn again, and are left out."""
    # A run's own record still has the paths that merging hid.
    typed = {name_of(record): record for record in originals if record["status"] == "ok"}
    sheets = Sheets()
    for name, own in samples.items():
        record = typed[name]
        places = [image[:2] for sample in own for _, images in sample["rows"] for image in images]
        try:
            drawn = pictures(record) if own else None
        except InputError as error:
            raise InputError(
                f"--images needs the data set {record['dataset']!r}; give --data or --suite. {error}"
            ) from None
        for side, position in places:
            if drawn and not (side == "train" and record["data"]["collected"]):
                images = drawn[1] if side == "train" else drawn[2]
                if position >= len(images):
                    raise InputError(
                        f"The samples of {record['dataset']!r} name an image that it doesn't have."
                    )
                if (file := f"sheets/{images.digests[position][:16]}.jpg") not in sheets.files:
                    sheets.files[file] = _jpeg(images, position)
                sheets.shown[name, side, position] = anonymous(drawn[0].meta[f"{side}_ids"][position]), file
    return sheets
