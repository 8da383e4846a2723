"""A person's decisions, from the page and from the table, made into one."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from pydantic import Field, TypeAdapter, ValidationError

from weakbench.base.errors import InputError
from weakbench.publishing.review_record import Record

# A decision is one of the first two, or the third followed by a category.
KEEP, DROP, MOVE = "keep", "drop", "to:"
# A browser calls the second download "decisions (1).json".
SAVED_FILES = "decisions*.json"


class Entry(TypedDict):
    id: str
    path: str
    decision: Annotated[str, Field(pattern=rf"^(|{KEEP}|{DROP}|{MOVE}\s*\S[\s\S]*)$")]
    """Empty if it was taken back."""
    time: int
    overrules: str
    """The table's decision, as the page showed it."""


class Saved(TypedDict):
    weakbench_decisions: Literal[1]
    entries: list[Entry]


def read_saved(file: Path) -> list[Entry]:
    try:
        return TypeAdapter(Saved).validate_json(file.read_text("utf-8-sig"))["entries"]
    except OSError as error:
        raise InputError(f"Can't read {file}: {error.strerror}.") from None
    except ValidationError, UnicodeDecodeError:
        raise InputError(f"{file} is not what the review's page saves. Save it there again.") from None


def latest(entries: Iterable[Entry], moved: Mapping[str, str]) -> dict[str, Entry]:
    """Each picture's last word, whichever file it is in."""
    return {moved.get(one["id"], one["id"]): one for one in sorted(entries, key=lambda one: one["time"])}


def combined(
    record: Record, table: Mapping[str, str], page: Mapping[str, Entry], prefer: str | None
) -> dict[str, str]:
    """By id. The page beats a decision of the table's that it showed; for any other dispute, `prefer` says."""
    decided = {id: entry["decision"] for id, entry in page.items() if entry["decision"]}
    disputed = {
        id: decision
        for id, decision in table.items()
        if id in record.by_id and id in decided and decision not in (decided[id], page[id]["overrules"])
    }
    if disputed and not prefer:
        shown = [
            f"{record.by_id[id].path} ({_in_words(decided[id])} on the page, {_in_words(decision)} in the table)"
            for id, decision in list(disputed.items())[:3]
        ]
        raise InputError(
            f"The page and images.csv disagree on {len(disputed):,} of the pictures: {'; '.join(shown)}. "
            "Make them agree, or add --prefer page or --prefer table."
        )
    return {**table, **decided, **(disputed if prefer == "table" else {})}


def _in_words(decision: str) -> str:
    return f"move to {decision.removeprefix(MOVE)}" if decision.startswith(MOVE) else decision
