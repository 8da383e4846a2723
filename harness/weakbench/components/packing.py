"""Pickling what an interpreter defined, and telling when two such definitions are the same."""

import marshal
import os
import pickle
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from io import BytesIO
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAliasType, TypeVar, cast

import cloudpickle
import xxhash

from weakbench.components.annotations import with_text_annotations, without_aliases

ATOMS = frozenset([type(None), bool, int, float, complex, str])
# Where the code stands doesn't count, so neither do comments.
CODE_FIELDS = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_exceptiontable"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags"),
)
# These follow from a definition's place, or from what else the interpreter has done.
INCIDENTAL = (
    *("_cloudpickle_submodules", "__slotnames__", "__firstlineno__"),
    *("__warningregistry__", "__annotations_cache__"),
)


class Unsendable(Exception):
    pass


def is_importable(module: str | None) -> bool:
    """Whether another process finds it by its name."""
    top = (module or "__main__").partition(".")[0]
    return top != "__main__" and any(finder.find_spec(top, None) for finder in sys.meta_path)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _alias(name: str, value: Any, parameters: Any) -> Any:
    return TypeAliasType(name, value, type_params=parameters)


def _compiled(function: Any, signatures: Any, options: dict[str, Any]) -> Any:
    import numba

    return numba.jit(signatures, **options)(function)


class Packer(cloudpickle.Pickler):
    """Besides `__main__`, it copies from modules that can't be imported, and from those in `copied`."""

    def __init__(self, copied: Collection[str] = ()) -> None:
        super().__init__(stream := BytesIO(), protocol=4)
        self.stream = stream
        self.is_copied = lru_cache(None)(lambda module: module in copied or not is_importable(module))

    @contextmanager
    def _copying(self, name: Any) -> Iterator[None]:
        is_new = name in sys.modules and name not in cloudpickle.list_registry_pickle_by_value()
        module = sys.modules[name] if is_new and self.is_copied(name) else None
        if module:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            if module:
                cloudpickle.unregister_pickle_by_value(module)

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, type | FunctionType):
            with self._copying(value.__module__):
                try:
                    reduced = super().reducer_override(value)
                except NameError:
                    reduced = super().reducer_override(with_text_annotations(cast(FunctionType, value)))
            if isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
                # With cloudpickle's random id of a class, loading it here would change the user's own.
                return reduced[0], (*reduced[1][:-2], None, reduced[1][-1]), *reduced[2:]
            return reduced
        if kind is CodeType:
            # cloudpickle drops the file's name.
            return marshal.loads, (marshal.dumps(value),)
        if kind is TypeAliasType and self.is_copied(value.__module__):
            return _alias, (value.__name__, without_aliases(value), value.__type_params__)
        if kind is cached_property:
            return kind, (value.func,), {"attrname": value.attrname}
        if kind is type(self.is_copied) and self.is_copied(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if kind.__name__ == "CPUDispatcher":
            return self._kernel(value)
        return NotImplemented

    def _kernel(self, kernel: Any) -> Any:
        """numba's own pickle has a random id, and hides the function."""
        module, name = sys.modules.get(kernel.__module__), kernel.__name__
        if not self.is_copied(kernel.__module__) and getattr(module, name, None) is kernel:
            return getattr, (module, name)
        signatures = None if kernel._can_compile else kernel.nopython_signatures
        return _compiled, (kernel.py_func, signatures, {**kernel.targetoptions, "locals": kernel.locals})

    def reduced(self, value: Any) -> Any:
        """What `dump` stores of an object. For one that it only names, that name."""
        if (reduced := self.reducer_override(value)) is not NotImplemented:
            return reduced
        if isinstance(value, type | FunctionType):
            return value.__qualname__
        reducer = self.dispatch_table.get(type(value))
        return reducer(value) if reducer else value.__reduce_ex__(4)


class Survey:
    """All that a pickle of `target` would hold. A pickle's own bytes differ from one interpreter to the next."""

    def __init__(self, target: Any, copied: Collection[str] = ()) -> None:
        self.definitions: list[Any] = []
        """The classes and functions that are copied."""
        self.imports: set[str] = set()
        self.texts: set[str] = set()
        self.packer, self._hasher = Packer(copied), xxhash.xxh3_128()
        self._seen: dict[int, tuple[int, Any]] = {}
        self._trail: list[str] = []
        try:
            self._visit(target)
        except Exception as error:
            place = " > ".join(name for name in dict.fromkeys(self._trail[:40]) if not name.startswith("__"))
            raise Unsendable(f"{place or 'it'} can't be sent to a worker ({error})") from None
        self.digest = self._hasher.hexdigest()

    def _note(self, *parts: Any) -> None:
        self._hasher.update(ascii(parts).encode())

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind in ATOMS:
            self._note(value)
            self.texts.update([value] * (kind is str))
        elif kind in (bytes, bytearray):
            self._note(kind.__name__, xxhash.xxh3_128_hexdigest(value))
        elif kind in (tuple, frozenset):
            self._visit_items(value)
        elif kind is CodeType:
            self._visit_items([getattr(value, name) for name in CODE_FIELDS])
        elif id(value) in self._seen:
            self._note("again", self._seen[id(value)][0])
        else:
            # Held, so that no other object gets its id.
            self._seen[id(value)] = len(self._seen), value
            if kind is dict:
                self._visit_table(value)
            elif kind in (list, set):
                self._visit_items(value)
            else:
                self._visit_object(value)

    def _visit_items(self, items: Any) -> None:
        self._note(type(items).__name__, len(items))
        for item in sorted(items, key=repr) if isinstance(items, set | frozenset) else items:
            self._visit(item)

    def _visit_table(self, table: dict[Any, Any]) -> None:
        self._note("dict")
        for key, item in table.items():
            is_name = isinstance(key, str)
            if not (is_name and key in INCIDENTAL):
                self._trail.append(key if is_name else "__")
                self._visit(key)
                self._visit(item)
                self._trail.pop()
        self._note("end")

    def _visit_object(self, value: Any) -> None:
        if isinstance(value, TypeVar):
            return self._note(repr(value))
        if isinstance(value, PurePath):
            self.texts.add(os.fspath(value))
        if isinstance(value, ModuleType):
            self.imports.add(value.__name__)
        if type(value).__name__.endswith("Storage") and type(value).__module__ == "torch.storage":
            return self._visit(_stored_bytes(value))
        if isinstance(reduced := self.packer.reduced(value), str):
            module = pickle.whichmodule(value, reduced)  # type: ignore[attr-defined]
            if module == "__main__":
                raise Unsendable(f"a {type(value).__name__} is pickled by its name alone")
            self.imports.add(module)
            return self._note("named", module, reduced)
        if isinstance(value, type | FunctionType) and len(reduced) > 2:
            self.definitions.append(value)
            # A function's other arguments hold the path of the script.
            reduced = (
                reduced[0],
                value.__code__ if isinstance(value, FunctionType) else reduced[1],
                reduced[2],
            )
        self._visit_items([list(part) if isinstance(part, Iterator) else part for part in reduced])


def _stored_bytes(storage: Any) -> tuple[str, bytes]:
    """torch's pickle of a tensor's memory holds its address."""
    torch = sys.modules["torch"]
    # A typed storage's public way to its bytes warns.
    untyped = getattr(storage, "_untyped_storage", storage)
    content = torch.empty(0, dtype=torch.uint8).set_(untyped.cpu()).numpy().tobytes()
    return str(getattr(storage, "dtype", "")), content


def survey_of(target: Any, copied: Collection[str] = ()) -> Survey | None:
    with suppress(Unsendable):
        return Survey(target, copied)
    return None
