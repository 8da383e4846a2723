"""A message names only options that its command has, or else spells out the command that has them."""

import ast
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest
import typer

import weakbench
import weakbench_datasets
import weakbench_plugins
from weakbench.cli import COMMANDS

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
SPELT_OUT = re.compile(r"`weakbench ([^`]*)`")

# Plugins are found by name, so no call leads to them. Any command may run those that are not listed here.
PLUGIN_USERS = {"weakbench_datasets.downloads": ["data download"]}
# By the function or class that holds them: messages that a command without the option never shows.
NEVER_SHOWN_WITHOUT = {
    # These answer the use of an option.
    "Context": {"--in-process"},
    "RunPlugin": {"--cache", "--data"},
    "Session": {"--scheduler"},
    "contact_sheets": {"--images"},
    "Store": {"--force"},
    "setup_of": {"--data", "--memory"},
    # `cache clear` gives a size, and users' own data is one data set with one method.
    "prune_cache": {"--max-size", "--older-than"},
    "only_cell": {"--dataset", "--method"},
    # `learn` has just reviewed its crawl.
    "_crawl_of": {"--crawl"},
    # Only commands that run a method can have it fail.
    "showing_progress": {"--traceback"},
}


def commands():
    """For each command, its function and its options."""
    app = typer.Typer(add_completion=False)
    for name, command in COMMANDS.items():
        app.add_typer(command, name=name) if isinstance(command, typer.Typer) else app.command(name)(command)
    for name, command in typer.main.get_command(app).commands.items():
        inner = {f"{name} {word}": one for word, one in getattr(command, "commands", {}).items()}
        for words, one in (inner or {name: command}).items():
            options = {
                option for parameter in one.params for option in parameter.opts + parameter.secondary_opts
            }
            yield words, ((one.callback.__module__, one.callback.__name__), options)


FUNCTIONS_AND_OPTIONS = dict(commands())


@cache
def definitions():
    """Each (module, name) at the top of a file, with the syntax that defines or imports it."""
    found = defaultdict(list)
    for package in (weakbench, weakbench_datasets, weakbench_plugins):
        root = Path(package.__file__).parent
        for file in [*root.rglob("*.py"), *root.glob("*.pyi")]:
            module = ".".join(file.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
            tree = ast.parse(file.read_text("utf-8"))
            for node in ast.walk(tree):
                for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                    origin = f"{module}.{node.module}" if node.level else node.module
                    found[module, alias.asname or alias.name].append((origin, alias.name))
            for node in tree.body:
                targets = getattr(node, "targets", [getattr(node, "target", node)])
                for name in (getattr(one, "name", getattr(one, "id", None)) for one in targets):
                    found[module, name].append(node)
    return dict(found)


@cache
def used_by(place):
    used = set()
    for definition in definitions().get(place, ()):
        if isinstance(definition, tuple):
            used.add(definition)
            continue
        for node in ast.walk(definition):
            if isinstance(node, ast.Name):
                used.add((place[0], node.id))
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                imports = definitions().get((place[0], node.value.id), ())
                modules = [".".join(origin) for origin in imports if isinstance(origin, tuple)]
                used |= {(module, node.attr) for module in [node.value.id, *modules]}
    return used & definitions().keys()


@cache
def texts_in(place):
    """Its string literals, but for docstrings and for the declarations of options."""
    nodes = [node for one in definitions()[place] if not isinstance(one, tuple) for node in ast.walk(one)]
    silent = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Option":
            silent.update(node.args)
    joined = {part: node for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    literals = (node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return {
        ast.unparse(joined.get(node, node)) for node in literals if node not in silent and "--" in node.value
    }


def reach(command):
    seen = {FUNCTIONS_AND_OPTIONS[command][0]}
    waiting = list(seen)
    while waiting:
        waiting += (new := used_by(waiting.pop()) - seen)
        seen |= new
    assert any(module.startswith("weakbench.workflows") for module, _ in seen)
    plugins = (place for place in definitions() if place[0].startswith("weakbench_"))
    return seen | {place for place in plugins if command in PLUGIN_USERS.get(place[0], [command])}


@pytest.mark.parametrize("command", FUNCTIONS_AND_OPTIONS)
def test_a_command_advises_only_options_that_it_has(command):
    lacking = {
        (place[1], option, text)
        for place in reach(command)
        for text in texts_in(place)
        for option in OPTION.findall(SPELT_OUT.sub("", text))
        if option not in FUNCTIONS_AND_OPTIONS[command][1] | NEVER_SHOWN_WITHOUT.get(place[1], set())
    }
    assert not lacking, "\n".join(map(str, sorted(lacking)))


def test_a_command_that_is_spelt_out_has_its_options():
    texts = (text for place in definitions() for text in texts_in(place))
    lines = [line for text in texts for line in SPELT_OUT.findall(text) if OPTION.search(line)]
    assert lines
    for line in lines:
        [options] = [
            has for name, (_, has) in FUNCTIONS_AND_OPTIONS.items() if f"{line} ".startswith(f"{name} ")
        ]
        assert set(OPTION.findall(line)) <= options, line


def test_a_wrong_argument_is_not_called_an_option(tmp_path):
    with pytest.raises(weakbench.InputError, match=r"^categories can't be"):
        weakbench.collect(categories=5, to=tmp_path, source=tmp_path)
    with pytest.raises(weakbench.InputError, match=r"^--images can't be"):
        weakbench.collect("cat", images=0, to=tmp_path, source=tmp_path)
