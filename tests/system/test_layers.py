"""Includes point down the list of folders, never up.

A header under src/ belongs to the folder that it is in. One under include/ belongs to the folders that define what it
declares. If it has only types and inline functions, any folder may use it, provided that it may use what that includes.
"""

import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# From the top. Folders that share a line may include each other.
LAYERS = """
    cli
    tools
    daemon
    engine
    overflow
    offload
    output
    detect
    track
    stream
    app
    keywords
    rules
    match
    flow sched
    capture packet
    config base
"""
DEPTH = {folder: depth for depth, line in enumerate(LAYERS.splitlines()) for folder in line.split()}

# Lower folders define what a row of these is, and the build gathers the rows from the protocols' folders.
GATHERED_TABLES = {"counter_table", "announcer_table"}

INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
# Formatted code begins each declaration and definition in the first column.
FUNCTION = re.compile(r"^(?!static|typedef)(?:\w[\w *]*[ *])?([a-z]\w+)\([^;{]*([;{])", re.MULTILINE)
EXTERN = re.compile(r"^extern [\w *]*?(\w+)(?:\[\w*\])*;", re.MULTILINE)
OBJECT = re.compile(r"^(?!static)\w[\w *]*?(\w+)(?:\[\w*\])* =", re.MULTILINE)


def defined_in(text: str) -> list[str]:
    return OBJECT.findall(text) + [name for name, end in FUNCTION.findall(text) if end == "{"]


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.texts = {path: path.read_text() for top in ("src", "include") for path in sorted((root / top).rglob("*"))
                      if path.suffix in (".c", ".h", ".def")}
        self.definers = {name: self.folder(path) for path, text in self.texts.items() if path.suffix == ".c"
                         for name in defined_in(text)}
        self.owners = {path: self.owner(path) for path in self.texts}
        self.included = {path: list(self.includes(path)) for path in self.texts}

    def folder(self, path: Path) -> str:
        return path.relative_to(self.root / "src").parts[0]

    def owner(self, path: Path) -> str | None:
        if path.is_relative_to(self.root / "src"):
            return self.folder(path)
        text = self.texts[path]
        declared = EXTERN.findall(text) + [name for name, _ in FUNCTION.findall(text)]
        folders = {self.definers[name] for name in set(declared) - GATHERED_TABLES if name in self.definers}
        return min(sorted(folders), key=DEPTH.__getitem__, default=None)

    def includes(self, path: Path) -> Iterator[Path]:
        """Generated headers are not in the tree, and are left out."""
        for name in INCLUDE.findall(self.texts[path]):
            places = [(base / name).resolve() for base in (path.parent, self.root / "include", self.root / "src")]
            yield from [place for place in places if place in self.texts][:1]

    def reached(self, path: Path) -> Iterator[Path]:
        """The headers with an owner that a file includes, by itself or through those without one."""
        waiting, seen = list(self.included[path]), set()
        while waiting:
            header = waiting.pop()
            if header not in seen:
                seen.add(header)
                if self.owners[header]:
                    yield header
                else:
                    waiting += self.included[header]

    def upward(self) -> list[str]:
        return [f"{path.relative_to(self.root)} ({low}) includes {header.name} ({high})"
                for path, low in self.owners.items() if low
                for header in self.reached(path) if (high := self.owners[header]) and DEPTH[high] < DEPTH[low]]


def test_every_folder_has_its_place() -> None:
    assert {path.name for path in (ROOT / "src").iterdir() if path.is_dir()} == set(DEPTH)


def test_no_include_points_up() -> None:
    assert Tree(ROOT).upward() == []


def test_an_include_that_points_up_is_found(tmp_path: Path) -> None:
    for name, text in {
        "include/sounder/log.h": "void log_open(void);\n",
        "include/sounder/types.h": '#include "sounder/log.h"\n',
        "src/output/log.c": '#include "sounder/log.h"\nvoid log_open(void)\n{\n}\n',
        "src/output/inner.h": "",
        "src/engine/above.c": '#include "sounder/log.h"\n',
        "src/flow/direct.c": '#include "../output/inner.h"\n',
        "src/flow/indirect.c": '#include "sounder/types.h"\n',
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert Tree(tmp_path).upward() == ["src/flow/direct.c (flow) includes inner.h (output)",
                                       "src/flow/indirect.c (flow) includes log.h (output)"]
