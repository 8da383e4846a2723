"""Making an index of a folder of pictures, and keeping it up to date."""

import json
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from weakbench.base.archive import Archive
from weakbench.base.arrays import Array
from weakbench.base.errors import InputError, MethodFailed, RunStopped, Skip
from weakbench.base.folders import using_variables
from weakbench.base.keys import key_of
from weakbench.base.ownership import OwnFiles, locked
from weakbench.components.building import check_requirements
from weakbench.components.recipe import Recipe
from weakbench.components.registry import Registry
from weakbench.data.images import DIGEST
from weakbench.data.sampling import generator
from weakbench.data.scanning import list_images, open_images
from weakbench.engine.extraction_plan import ExtractionPlan
from weakbench.engine.index_steps import SEED, Change, plan_index
from weakbench.engine.progress import Progress
from weakbench.engine.session import MAX_ROUNDS, Session
from weakbench.execution.scheduler import run_steps
from weakbench.execution.step import Step
from weakbench.learning.index_folder import HEAD, LARGE, StoredIndex, damaged, read_index
from weakbench.learning.pipeline import Pipeline
from weakbench.suite.suite_file import typed_table
from weakbench.workflows.one_method import own_data_suite, pretrained_features
from weakbench.workflows.options import Device, File, Files, Folder, Jobs, request_of, setup_of, workflow

Choice = str | dict[str, Any] | None
UNNAMED = "--method"
LEAST_SEEN = 0.5
# Pictures from which a whole scan for each query is worth avoiding.
MANY = 250_000


class Indexed(NamedTuple):
    method: str
    words: bool
    """Whether it can be searched by words."""
    counts: dict[str, int]
    """Of the files: all that are `indexed`, and those `new`, `changed`, `renamed` and `deleted` since the last time."""
    skipped: dict[str, str]
    """Why each other file couldn't be read."""
    rebuild: str
    """Why a rebuild is due; empty if none is."""
    note: str = ""
    """How a large collection is searched."""


def _as_stored(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def _table(typed: Choice) -> dict[str, Any] | None:
    return None if typed is None else _as_stored(typed_table(typed))


def _earlier(out: Path, rebuild: bool) -> StoredIndex | None:
    """The index as it is, with every file checked."""
    own = OwnFiles(out, "--out")
    own.check([HEAD])
    if not (out / HEAD).exists():
        return None
    for name in filter(LARGE.fullmatch, () if rebuild else own.names):
        if (out / name).exists() and not own.is_ours(name):
            raise damaged(out, f"{name} has changed")
    return read_index(out)


def _suite_of(asked: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The user's choices with this machine's defaults, which then stay until a rebuild."""
    default = Registry({}, only=()).default
    method, names = asked["method"], asked["names"]
    if method is None:
        method = (
            {"features": names or default("names")}
            if names or pretrained_features()[0]
            else {"name": default("plain_search")}
        )
    suite = own_data_suite(folder, {"name": UNNAMED} | method, task="retrieval")
    if names:
        suite["methods"].append({"name": "--names", "features": names})
    return {key: value for key, value in suite.items() if key != "datasets"}


def _pipeline(session: Session, about: dict[str, Any]) -> Pipeline:
    suite = own_data_suite(Path(about["folder"])) | about["suite"]
    # No copies are looked for, and by default it would import a network's libraries to prepare for that.
    suite["datasets"][0]["copy_features"] = Registry({}, only=()).default("features")
    request = replace(request_of(suite), folder=Path(about["working folder"]))
    methods = session.resolve(request).columns[0].methods
    for method in methods:
        if method.failure:
            raise InputError(f"{method.label}: {method.failure.message}")
    pipeline, first = methods[0].settings[0], methods[-1].settings[0].features[0]
    if any(recipe.is_matrix for recipe in pipeline.describers.values()):
        raise InputError("An index can't use your own matrix: new pictures have no row in it.")
    reads_words = first.name == Registry({}, only=()).default("names")
    return replace(pipeline, names=first) if reads_words or len(methods) > 1 else pipeline


def _for_many(session: Session, about: dict[str, Any], pipeline: Pipeline) -> tuple[Pipeline, str]:
    """With the index for large collections in place of the default one, unless the user chose that. And a note."""
    registry, asked = Registry({}, only=()), about["asked"]["method"] or {}
    plain, large = map(registry.default, ("index", "large_index"))
    if pipeline.final.spec != {"name": plain} or "index" in asked or asked.get("name") == plain:
        return pipeline, ""
    try:
        check_requirements(registry.describe("index", large), f"A faster search, with {large},")
    except Skip as missing:
        return pipeline, str(missing)
    method, *others = about["suite"]["methods"]
    suite = about["suite"] | {"methods": [method | {"index": large}, *others]}
    return _pipeline(session, about | {"suite": suite}), f"Searches by picture are approximate, with {large}."


def _grounds(pipeline: Pipeline) -> dict[str, str]:
    """The weights, files and plugins' code behind each stage. Built-in code keeps stored objects working."""
    return {
        role: key_of(recipe.outside, sorted(recipe.code.modules.values()) if recipe.code.plugins else None)
        for role, recipe in pipeline.recipes.items()
    }


def _scan(folder: Path) -> tuple[dict[bytes, bytes], dict[str, str]]:
    """The digest of each readable picture by its name in the folder, and why the others can't be read."""
    files = list_images(folder)
    images, readable, reasons = open_images(files)
    if not len(images):
        causes = [f" {files.names[row]}: {reason}." for row, reason in reasons.items()]
        raise InputError(f"{folder} holds no readable picture.{''.join(causes[:3])}")
    start = len(os.fsencode(folder / "_")) - 1
    names = (os.fsencode(files[row])[start:] for row in readable)
    skipped = {files.names[row]: reason for row, reason in reasons.items()}
    return dict(zip(names, images.digests.tolist(), strict=True)), skipped


def _counts(now: dict[bytes, bytes], earlier: StoredIndex | None) -> dict[str, int]:
    before = {}
    if earlier:
        files = earlier.parts["files"].arrays
        before = dict(zip(files["names"].tolist(), earlier.digests[files["rows"]].tolist(), strict=True))
    came, went = (
        Counter(one[name] for name in one.keys() - other) for one, other in ((now, before), (before, now))
    )
    return {
        "indexed": len(now),
        "new": (came - went).total(),
        "changed": sum(before.get(name, digest) != digest for name, digest in now.items()),
        "renamed": (came & went).total(),
        "deleted": (went - came).total(),
    }


def _rows(now: dict[bytes, bytes], held: Array) -> tuple[Array, Array, Archive]:
    """The rows of `held` that stay, the digests that follow them, and the list of files."""
    digests = np.array(list(dict.fromkeys(now.values())))
    kept, added = np.flatnonzero(np.isin(held, digests)), digests[~np.isin(digests, held)]
    # The order that a benchmark's run gives its database, so that both learn the same dictionary.
    added = added[generator(SEED, "database order").permutation(len(added))]
    row_of = {digest: row for row, digest in enumerate([*held[kept].tolist(), *added.tolist()])}
    rows = np.array([row_of[digest] for digest in now.values()])
    order = np.argsort(rows, kind="stable")
    files = {"names": np.array(list(now))[order], "rows": rows[order]}
    return kept, added, Archive({}, files | {"by_digest": np.argsort(np.concatenate([held[kept], added]))})


def _computed(session: Session, plan: Callable[[], list[Step]]) -> Any:
    """What the last step gives. A stage that turns out damaged is planned again."""
    for _ in range(MAX_ROUNDS):
        session.progress.add_steps(len(steps := plan()))
        replies = {}
        for step, reply in run_steps(session.local, session.setup, steps):
            if failure := reply.failure:
                is_input = reply.bad_input or failure.status == "skipped"
                raise InputError(failure.message) if is_input else MethodFailed(failure)
            replies[step.key] = reply
            session.progress.step_done(step.title)
            session.progress.headway("indexing", f"step {len(replies):,} of {len(steps):,}")
        if not any(reply.stale for reply in replies.values()):
            return replies[steps[-1].key].value if steps else None
    raise RunStopped(f"Entries keep vanishing from {session.setup.cache}. Is something else emptying it?")


def _check_names(session: Session, recipe: Recipe) -> None:
    """Before hours of describing, make sure that the model can read words."""

    def plan() -> list[Step]:
        steps: dict[str, Step] = {}
        ExtractionPlan(session.store, session.suite.features_code, steps).names(recipe, [["picture"]])
        return list(steps.values())

    _computed(session, plan)


def _about(folder: Path, asked: dict[str, Any], earlier: StoredIndex | None, rebuild: bool) -> dict[str, Any]:
    """An option that is left out stays as it was. Relative paths in a table start where it was typed."""
    before = earlier.about["asked"] if earlier else asked
    chosen = {option: table or before[option] for option, table in asked.items()}
    start = earlier.about["working folder"] if earlier and not any(asked.values()) else str(Path.cwd())
    stays = not rebuild and chosen == before
    suite = earlier.about["suite"] if earlier and stays else _suite_of(chosen, folder)
    return {"folder": str(folder), "working folder": start, "asked": chosen, "suite": suite}


def _title(suite: dict[str, Any], pipeline: Pipeline) -> str:
    method = suite["methods"][0]["name"]
    is_bare = method in (UNNAMED, pipeline.final.name) and pipeline.features[0].kind == "features"
    return " and ".join(recipe.name for recipe in pipeline.features) if is_bare else str(method)


def _due(about: dict[str, Any], seen: float) -> str:
    if seen < LEAST_SEEN:
        return f"its dictionary has seen only {seen:.0%} of these pictures"
    if not any(about["asked"].values()) and "names" not in about["grounds"] and pretrained_features()[0]:
        return "pretrained features, which find far more, are installed now"
    return ""


def _check_same(before: dict[str, Any], now: dict[str, Any]) -> None:
    """Vectors of two methods, or of two sets of weights, can't be compared."""
    if all(before[key] != now[key] for key in ("asked", "parameters")):
        raise InputError(f"The index was made with {before['method']}. To change that, pass --rebuild.")
    if before["grounds"] != now["grounds"]:
        raise InputError(
            f"The weights, files or code of {now['method']} have changed since the index was made. "
            "Restore them, or pass --rebuild."
        )


@workflow
def index(
    folder: File,
    *,
    out: File,
    method: Choice = None,
    names: Choice = None,
    rebuild: bool = False,
    plugin: Files = (),
    jobs: Jobs = None,
    device: Device = "auto",
    data: Folder = None,
    cache: Folder = None,
    progress: Progress | None = None,
) -> Indexed:
    """Index the pictures in and below `folder` for `search`, or bring the index `out` up to date.

    `method` and `names`, the image-text model, are names or tables as in a suite. The folder is only read.
    """
    folder, out = Path(folder).resolve(), Path(out).resolve()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    if out.is_relative_to(folder):
        raise InputError(f"{out} is inside {folder}, which is only read. Choose an --out beside it.")
    asked = {"method": _table(method), "names": _table(names)}
    OwnFiles(out, "--out").check([HEAD])
    setup = setup_of(plugin, data, cache, device=device)
    with locked(out, wait=False), Session(setup, progress or Progress(), jobs) as session:
        earlier = _earlier(out, rebuild)
        about = _about(folder, asked, earlier, rebuild)
        pipeline, base = _pipeline(session, about), None if rebuild else earlier
        about |= {
            "method": _title(about["suite"], pipeline),
            "parameters": _as_stored(pipeline.shown),
            "grounds": _grounds(pipeline),
        }
        if base:
            _check_same(base.about, about)
        elif pipeline.names and about["asked"]["names"]:
            _check_names(session, pipeline.names)
        session.progress.phase("reading the folder")
        with using_variables(setup.choices):
            now, skipped = _scan(folder)
        kept, added, files = _rows(now, base.digests if base else np.zeros(0, DIGEST))
        if base and not len(kept) and base.about["folder"] != str(folder):
            raise InputError(
                f"{out} indexes {base.about['folder']}. Choose another --out, or pass --rebuild."
            )
        note = ""
        if len(kept) + len(added) >= MANY:
            pipeline, note = _for_many(session, about, pipeline)
        name_of = {digest: name for name, digest in now.items()}
        paths = [str(folder / os.fsdecode(name_of[digest])) for digest in added.tolist()]
        change = Change(out, pipeline, about, files, kept if base else None, added)
        seen = _computed(
            session, lambda: plan_index(session.store, session.suite.features_code, change, base, paths)
        )
    return Indexed(
        about["method"], bool(pipeline.names), _counts(now, earlier), skipped, _due(about, seen), note
    )
