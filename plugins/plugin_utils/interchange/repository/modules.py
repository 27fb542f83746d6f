"""The modules for the import check: the project's own, and those that its entry scripts import."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from ...stack.modules import package_for
from ..translate import NAMES
from . import wording
from .checkout import Checkout, letters
from .installation import Installation
from .instructions import Guide
from .projects import LocalProject, table
from .shell import UNKNOWN, Command, commands

_MAX_ENTRIES = 3
_MAX_FILES = 400
_MAX_SEARCHED = 2000
_LAUNCHER = re.compile(r"python[\d.]*|torchrun|deepspeed|accelerate|ray|srun|uv")
_NOT_THE_PROJECT = re.compile(
    r"tests?(_.*)?|docs?|examples?|scripts?|benchmarks?|tools|configs?|recipes?|data|assets|third_?party|playground|"
    r"eval\w*|demos?|notebooks?|experiments?"
)
_DOTTED = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.A)
# Gone from the standard library of newer Pythons, or new in it.
_STANDARD = {*sys.stdlib_module_names, "distutils", "imp", "cgi", "imghdr", "pipes", "audioop", "annotationlib"}


@dataclass(frozen=True)
class Entry:
    path: Path
    place: str
    module: str | None = None
    """Its name, where it is started by that."""


def imports_of(text: str) -> Iterator[tuple[str, int, list[str]]]:
    """The module, line and names of each import that always runs. A relative one starts with its dots."""
    try:
        body = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    for node in body:
        if isinstance(node, ast.Import):
            yield from ((each.name, node.lineno, []) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "." * node.level + (node.module or ""), node.lineno, [each.name for each in node.names]


def _roots(folder: Path) -> list[Path]:
    return [folder, folder / "src", folder / "python"]


def _packages(project_name: str, folder: Path, checkout: Checkout) -> list[Path]:
    """Those named after the project, or else all that look like its code."""
    files = checkout.matching(r"((src|python)/)?\w+/\w+\.py", folder)
    folders = [each for each in dict.fromkeys(path.parent for path in files) if _DOTTED.fullmatch(each.name)]
    folders = [each for each in folders if each not in _roots(folder)]
    named = [each for each in folders if letters(each.name) == letters(project_name)]
    others = [each for each in folders if (each / "__init__.py") in files or each.parent.name == "src"]
    return named[:1] or [each for each in others if not _NOT_THE_PROJECT.fullmatch(each.name)][:_MAX_ENTRIES]


class Modules:
    def __init__(self, installation: Installation) -> None:
        self.installation, self.checkout, self.found = installation, installation.checkout, installation.found
        self.installed = {
            package.name: package.parent
            for each in installation.projects.values()
            for package in _packages(each.project.name, each.project.folder, self.checkout)
        }
        """The folder that holds each package of an installed project."""
        self.seen: set[Path] = set()
        self.local_names = {
            part.removesuffix(".py")
            for each in self.checkout.matching(r".*\.py")
            for part in each.parts[len(self.checkout.top.parts) :]
        }

    def find(self, guides: list[Guide]) -> None:
        top = self.checkout.top
        for name, root in list(self.installed.items()):
            self._own(name, root, f"{root / name}")
        entries = self._entries(guides)
        if top not in self.installation.projects:
            for package in _packages(self.found.name, top, self.checkout):
                is_named = letters(package.name) == letters(self.found.name)
                if package.name not in self.installed and (is_named or not entries):
                    self._own(package.name, package.parent, str(package))
        for entry in entries:
            text = self.checkout.text(entry.path)
            # Importing a script without this guard would run it.
            if entry.module and re.search(r"^if +__name__ *==", text, re.M) and (home := self._root(entry.module)):
                self._own(entry.module, home, entry.place)
            self._follow(entry.path, entry.path.parent, is_entry=True)
        self._frameworks()

    def _frameworks(self) -> None:
        """A framework is often imported late, by a worker or inside a function, and fails only then."""
        waiting = [name for name in NAMES["frameworks"] if self._is_declared(name) and name not in self.found.imports]
        for path in self.checkout.matching(r".*\.py")[:_MAX_SEARCHED] if waiting else ():
            text = self.checkout.text(path)
            for name in (name for name in waiting if name in text):
                if used := re.search(rf"^[ \t]*(from|import) {name}\b", text, re.M):
                    self._add(name, f"{path}:{len(text[: used.end()].splitlines())}")

    def _add(self, module: str, place: str) -> None:
        if module not in self.found.imports and _DOTTED.fullmatch(module):
            self.found.imports.append(module)
            self.found.came_from(f"import {module}", place)

    def _own(self, module: str, root: Path, place: str) -> None:
        self._add(module, place)
        folder = self.checkout.name_of(root)
        if self.installed.get(module.partition(".")[0]) != root and folder not in self.found.import_paths:
            self.found.import_paths.append(folder)
        for path in self._files(module, root):
            self._follow(path, root)

    def _files(self, module: str, root: Path) -> list[Path]:
        """Those that importing it runs."""
        parts = module.split(".")
        paths = [root.joinpath(*parts[:end], "__init__.py") for end in range(1, len(parts) + 1)]
        return list(filter(self.checkout.is_file, [*paths, Path(f"{root.joinpath(*parts)}.py")]))

    def _root(self, module: str, beside: Path | None = None) -> Path | None:
        first, *inner = module.split(".")
        for root in filter(None, (self.installed.get(first), beside, *_roots(self.checkout.top)[:2])):
            path = root.joinpath(first, *inner)
            is_package = self.checkout.is_folder(path) and any(path.glob("*.py")) and not (path / "setup.py").exists()
            # A folder of data or of results may have a library's name.
            is_library = package_for(first) and not inner and not (path / "__init__.py").exists()
            if self.checkout.is_file(Path(f"{path}.py")) or (is_package and not is_library):
                return root
        return None

    def _follow(self, start: Path, beside: Path, is_entry: bool = False) -> None:
        waiting = [start]
        for path in waiting:
            is_start = is_entry and path == start
            if (path in self.seen and not is_start) or len(self.seen) > _MAX_FILES:
                continue
            self.seen.add(path)
            for module, line, names in imports_of(self.checkout.text(path)):
                place, dotted = f"{path}:{line}", module.lstrip(".")
                if module.partition(".")[0] in _STANDARD:
                    continue
                level = len(module) - len(dotted)
                root = path.parents[min(level, len(path.parents)) - 1] if level else self._root(module, beside)
                if root is None:
                    self._foreign(module, place, is_start)
                    continue
                for each in (dotted, *(f"{dotted}.{name}".lstrip(".") for name in names)):
                    waiting += self._files(each, root) if each else []
                is_reachable = root in (self.installed.get(module.partition(".")[0]), *_roots(self.checkout.top))
                if is_start and not level and is_reachable:
                    self._own(module, root, place)

    def _foreign(self, module: str, place: str, is_start: bool) -> None:
        first = module.partition(".")[0]
        package = package_for(module)
        if self._is_declared(first) or (package and self._is_declared(package)):
            is_checked = is_start
        elif vendored := self._vendored(first):
            self.installation.install(vendored[0], [], self.found.short(place))
            self.found.changed(
                f"{vendored[0].name} comes from the repository's own copy, which {self.found.short(place)} imports"
            )
            self.installed[first], is_checked = vendored[1], True
        elif package:
            first = module if package_for(first) != package else first
            self.found.undeclared[first] = package
            self.found.came_from(canonicalize_name(package), place)
            is_checked = True
        else:
            # A script may reach any folder of the repository by changing sys.path.
            is_checked = is_start and first not in self.local_names
        if is_checked:
            self._add(first, place)

    def _is_declared(self, name: str) -> bool:
        conda = {NAMES["renamed"].get(each.name, each.name) for each in self.found.conda}
        local = {each.project.name for each in self.installation.projects.values()}
        names = {*self.installation.wanted, *self.found.sources, *conda, *local}
        return not names.isdisjoint(canonicalize_name(name) + end for end in ("", "-headless", "-gpu"))

    def _vendored(self, module: str) -> tuple[LocalProject, Path] | None:
        for project in self.installation.copies if module in self.local_names else ():
            for package in _packages(project.name, project.folder, self.checkout):
                if package.name == module and project.folder not in self.installation.projects:
                    return project, package.parent
        return None

    def _entries(self, guides: list[Guide]) -> list[Entry]:
        """The first that train, of those that the README starts."""
        started: list[tuple[Entry, bool]] = []
        for guide in guides[:1]:
            for snippet in guide.page.snippets:
                if not snippet.aside and not wording.INSTALLING.search("".join(snippet.headings[-1:])):
                    trains = any(map(wording.TRAINING.search, snippet.headings))
                    found = self._started(commands(snippet.code, snippet.line), guide.path, follow=True)
                    started += [(entry, trains) for entry in found]
            for link in guide.page.links:
                trains = not link.aside and any(map(wording.TRAINING.search, link.headings))
                if link.code.endswith(".sh") and trains and not any(known for __, known in started):
                    found = self._started([Command(("bash", link.code), link.line)], guide.path, follow=True)
                    started += [(entry, True) for entry in found]
        usual = self.checkout.matching(
            r"((src|scripts)/)?((run_)?(train|finetune|pretrain|sft|grpo|dpo)\w*|main|run)\.py"
        )
        entries = [entry for entry, __ in started if wording.TRAINING.search(self.checkout.name_of(entry.path))]
        entries = entries or [entry for entry, trains in started if trains] or self._console_scripts()
        entries = entries or [Entry(path, f"{path}:1") for path in usual[:1]] or [entry for entry, __ in started[:1]]
        return list({entry.path: entry for entry in entries}.values())[:_MAX_ENTRIES]

    def _console_scripts(self) -> list[Entry]:
        main = self.installation.main
        targets = table(main.settings, "project", "scripts").values() if main else ()
        entries = [self._module(str(each).partition(":")[0], main.place) for each in targets if main]
        return list(filter(None, entries))[:1]

    def _module(self, module: str, place: str) -> Entry | None:
        root = self._root(module) if _DOTTED.fullmatch(module) else None
        path = Path(f"{root.joinpath(*module.split('.'))}.py") if root else None
        return Entry(path, place, module) if path and self.checkout.is_file(path) else None

    def _script(self, written: str, cwd: Path) -> Path | None:
        """Where its name is left to the reader, any of that folder."""
        if UNKNOWN in Path(written).name and (folder := self.checkout.locate(str(Path(written).parent), cwd)):
            return next(iter(self.checkout.matching(rf"[^/]+\{written[-3:]}", folder)), None)
        return self.checkout.locate(written, cwd)

    def _started(self, script: list[Command], file: Path, follow: bool) -> Iterator[Entry]:
        cwd = self.checkout.top
        for command in script:
            program, place = command.words[0].rpartition("/")[2], f"{file}:{command.line}"
            if program == "cd":
                cwd = self.checkout.locate(command.words[-1], cwd) or cwd
            for before, word in zip(("", *command.words), command.words, strict=False):
                path = self._script(word, cwd) if word.endswith((".py", ".sh")) else None
                if path and path.suffix == ".sh" and follow and program != "cat":
                    yield from self._started(commands(self.checkout.text(path)), path, follow=False)
                elif not _LAUNCHER.fullmatch(program):
                    continue
                elif before in ("-m", "--module") and (entry := self._module(word, place)):
                    yield entry
                    break
                elif path and path.suffix == ".py" and path.name != "setup.py":
                    yield Entry(path, place)
                    break
