"""Looks for a name in a wheel on an index. It fetches only the parts that it reads, and runs none of the code."""

from __future__ import annotations

import ast
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.parser import BytesHeaderParser
from functools import partial
from http.client import HTTPResponse

from ....module_utils.base.network import SourceFailed
from .traceback_pair import Pair

_PIECE, _LARGEST_WHOLE = 384 << 10, 40 << 20
_MOST_FILES, _FEW_STARS = 24, 12
_Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


class _RemoteFile(io.RawIOBase):
    def __init__(self, get: Callable[[str], HTTPResponse]) -> None:
        self._get, self._pieces, self._at = get, dict[int, bytes](), 0
        self._size = self._fetch(f"-{_PIECE}")

    def _fetch(self, span: str) -> int:
        with self._get(f"bytes={span}") as reply:
            stated = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", reply.headers.get("Content-Range", ""))
            if not stated and int(reply.headers.get("Content-Length", 0)) > _LARGEST_WHOLE:
                raise SourceFailed("the index gives no parts of a large wheel")
            piece = self._pieces[int(stated[1]) if stated else 0] = reply.read()
        return int(stated[2]) if stated else len(piece)

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(offset + (0, self._at, self._size)[whence], 0)
        return self._at

    def read(self, size: int | None = -1) -> bytes:
        start, end = self._at, self._size if size is None or size < 0 else min(self._at + size, self._size)
        if start >= end:
            return b""
        if not any(at <= start and end <= at + len(piece) for at, piece in self._pieces.items()):
            self._fetch(f"{start}-{max(end, start + _PIECE // 4) - 1}")
        self._at = end
        held = (piece[start - at : end - at] for at, piece in self._pieces.items() if at <= start)
        return max(held, key=len, default=b"")


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Those of one scope, also under `if` and `try`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt | ast.ExceptHandler):
            yield child
            yield from () if isinstance(child, _Definition) else _statements(child)


def _binds(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return any((each.asname or each.name) == name for each in node.names)
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return any(isinstance(each, ast.Name) and each.id == name for target in targets for each in ast.walk(target))
    return isinstance(node, _Definition) and node.name == name


def _takes(node: ast.AST, name: str) -> bool:
    """A decorator that names a keyword renames it."""
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    words = [each.value for part in node.decorator_list for each in ast.walk(part) if isinstance(each, ast.Constant)]
    return name in (*(each.arg for each in (*node.args.args, *node.args.kwonlyargs)), *words)


class Wheel:
    def __init__(self, get: Callable[[str], HTTPResponse]) -> None:
        self._archive = zipfile.ZipFile(_RemoteFile(get))
        self.files = set(self._archive.namelist())
        self._trees: dict[str, ast.Module] = {}

    def requirements(self) -> list[str]:
        file = min((each for each in self.files if each.endswith(".dist-info/METADATA")), key=len)
        return BytesHeaderParser().parsebytes(self._archive.read(file)).get_all("Requires-Dist") or []

    def mentions(self, file: str, name: str) -> bool:
        return file in self.files and bool(re.search(rb"\b%b\b" % re.escape(name.encode()), self._archive.read(file)))

    def _has_module(self, module: str) -> bool:
        starts = tuple(module.replace(".", "/") + end for end in "./")
        return any(each.startswith(starts) for each in self.files)

    def _sources(self, module: str) -> Iterator[tuple[str, ast.Module]]:
        for file in (module.replace(".", "/") + end for end in (".py", "/__init__.py", ".pyi", "/__init__.pyi")):
            if file in self.files and file not in self._trees and len(self._trees) < _MOST_FILES:
                with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                    self._trees[file] = ast.parse(self._archive.read(file))
            if file in self._trees:
                yield file, self._trees[file]

    def _bindings(self, module: str, name: str, follow: bool, depth: int = 6) -> Iterator[tuple[str, ast.AST]]:
        """The statements that give a module the name. With `follow`, also those that it is imported from."""
        for file, tree in self._sources(module) if depth else ():
            stars = []
            for node in _statements(tree):
                if _binds(node, name):
                    yield module, node
                if isinstance(node, ast.ImportFrom):
                    base = file.split("/")[: -node.level] if node.level else []
                    origin = ".".join([*base, *filter(None, [node.module])])
                    stars += [origin] * (node.names[0].name == "*")
                    if follow and _binds(node, name):
                        yield from self._bindings(origin, name, follow, depth - 1)
            # A lazy module lists its names as strings.
            if not follow and self.mentions(file, name):
                yield from ((module, each) for each in ast.walk(tree) if _lists(each, name))
            packages = [each for each in stars if f"{each.replace('.', '/')}/__init__.py" in self.files]
            for group in (packages, [each for each in stars if each not in packages]):
                for origin in sorted(dict.fromkeys(group), key=partial(_likeness, name), reverse=True):
                    if len(group) <= _FEW_STARS or _letters(origin.rpartition(".")[2]) in _letters(name):
                        yield from self._bindings(origin, name, follow, depth - 1)

    def _has_member(self, module: str, owner: str, pair: Pair, depth: int = 3) -> bool:
        (symbol, __, method), name = owner.partition("."), pair["name"]
        found = (each for each in self._bindings(module, symbol, True) if isinstance(each[1], _Definition))
        module, node = next(found, (module, None))
        if not isinstance(node, ast.ClassDef):
            return bool(node and _takes(node, name))
        members = list(_statements(node))
        if pair["kind"] == "attribute":
            stores = (each for each in ast.walk(node) if isinstance(each, ast.Attribute) and each.attr == name)
            if any(isinstance(each.ctx, ast.Store) for each in stores) or any(_binds(each, name) for each in members):
                return True
        elif methods := [each for each in members if _binds(each, method or "__init__")]:
            return any(_takes(each, name) for each in methods)
        elif any(isinstance(each, ast.AnnAssign) and _binds(each, name) for each in members):
            return True
        bases = [f"{base.id}.{method}" for base in node.bases if isinstance(base, ast.Name) and depth]
        return any(self._has_member(module, base, pair, depth - 1) for base in bases)

    def has(self, pair: Pair) -> bool:
        module, name = pair["modules"][0], pair["name"]
        if pair["kind"] == "module":
            return self._has_module(module)
        if pair["kind"] == "name":
            return self._has_module(f"{module}.{name}") or any(self._bindings(module, name, False))
        return any(self._has_member(each, pair["owner"], pair) for each in pair["modules"])


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


def _likeness(name: str, module: str) -> int:
    return sum(len(word) for word in module.rpartition(".")[2].split("_") if word[:5] in _letters(name))


def _lists(node: ast.AST, name: str) -> bool:
    items = node.elts if isinstance(node, ast.List) else ()
    return any(isinstance(each, ast.Constant) and each.value == name for each in items)
