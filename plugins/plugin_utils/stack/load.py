"""Finds a stack by name or path, and merges it with those that it extends."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from packaging.utils import canonicalize_name

from ...module_utils.base.errors import InputError
from ...module_utils.base.files import digest, expanded
from ...module_utils.contract.lock import LockedPatch
from ..config.documents import Document, parse_document, read_document, read_text
from ..config.values import requirement_name
from .downloads import Dataset, HubModel
from .runs import definition
from .schema import Patch, Stack

NO_SUCH_STACK = "no shipped stack is named"
SHIPPED = Path(__file__).resolve().parents[3] / "stacks"

_MERGED_BY: dict[str, Callable[[Any], str]] = {
    "packages": requirement_name,
    "build_packages": requirement_name,
    "overrides": lambda override: requirement_name(override["package"]),
    "models": lambda model: model["repo"],
    "datasets": lambda dataset: Dataset.model_validate(dataset).label,
    "checks": lambda check: check["name"],
}
_ORIGINS = ("git", "path", "local")
_ADDED_UP = ("constraints", "patches", "prereleases", "conda_packages")


@dataclass(frozen=True)
class LoadedStack:
    stack: Stack
    path: Path
    patches: list[LockedPatch]
    """The stack's patches as a lock holds them: with a label, and a diff's text in place of its path."""
    upgrading: Mapping[str, str] = field(default_factory=dict)
    """The packages that are to leave their pins, each with the bound that was asked for, or with none."""

    @property
    def is_shipped(self) -> bool:
        return self.path.parent == SHIPPED

    @property
    def digest(self) -> str:
        """Changes with anything that a lock must follow, and not with comments, order of keys or location."""
        data = self.stack.model_dump(
            mode="json", exclude_defaults=True, exclude={"description", "extends", "pins", "patches", "runs"}
        )
        for source in data.get("sources", {}).values():
            if source and source.get("local"):
                source["local"] = True
        return digest([data, self.patches], 16)

    def pins(self) -> dict[str, str]:
        """The resolved versions that the stack carries."""
        lines = read_text(Path(self.stack.pins))[0].splitlines() if self.stack.pins else []
        pairs = (line.partition("#")[0].strip().partition("==") for line in lines)
        pins: dict[str, str] = {canonicalize_name(name): version for name, __, version in pairs if version}
        return {name: version for name, version in pins.items() if name not in self.upgrading}


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yml") if not path.name.startswith("_"))


def is_bare_name(spec: str) -> bool:
    return "/" not in spec and not spec.lower().endswith((".yml", ".yaml", ".json"))


def as_named(name: str) -> str:
    """A shipped stack's name may be typed in any letter case."""
    return name.lower() if name.lower() in shipped_names() else name


def own_stack_files(folders: Sequence[Path]) -> dict[str, Path]:
    """By their names, the files in `stacks/` in or beside each folder, as `gpurig init` has them, or here."""
    places = [place for folder in folders for place in (folder, folder.parent)] + [Path.cwd()]
    files = [path.resolve() for place in reversed(places) for path in sorted(place.glob("stacks/*.y*ml"))]
    return {path.stem: path for path in files if path.parent != SHIPPED}


def find_stack(spec: str, folders: Sequence[Path] = (), listed: Sequence[str] = ()) -> Path:
    """A bare name is a shipped stack, or else one's own. A path is tried under each of `folders`, and then as it is."""
    if is_bare_name(spec):
        if (SHIPPED / f"{spec.lower()}.yml").is_file():
            return SHIPPED / f"{spec.lower()}.yml"
        if spec in (own := own_stack_files(folders)):
            return own[spec]
        known = list(dict.fromkeys([*listed, *own, *shipped_names()]))
        close = difflib.get_close_matches(spec, known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"give a .yml file, or one of {', '.join(known)}"
        raise InputError(f"{NO_SUCH_STACK} {spec!r}, and none of yours", hint=hint)
    tried = [folder / expanded(spec) for folder in (*folders, Path.cwd())]
    for path in tried:
        if path.is_file():
            return path.resolve()
    raise InputError(f"there is no stack file {spec}", f"looked for {', '.join(map(str, tried))}", "check the path")


def load_stack(spec: str | Path, folders: Sequence[Path] = (), text: str | None = None) -> LoadedStack:
    """With `text`, the stack that the file would be if it held that."""
    path = find_stack(str(spec), folders)
    document, data = _read(path, (), text)
    stack = Document(document.origin, data).parse(Stack)
    stack = _with_used_models(stack)
    _check_references(stack, document)
    return LoadedStack(stack, path, [_locked_patch(patch) for patch in stack.patches])


def _read(path: Path, children: tuple[Path, ...], text: str | None = None) -> tuple[Document, dict[str, Any]]:
    document = read_document(path) if text is None else parse_document(text, str(path))
    own = document.parse(Stack).model_dump(mode="json", by_alias=True, exclude_unset=True)
    if own.get("pins"):
        own["pins"] = _beside(document, path, own["pins"], ("pins",))
    for index, patch in enumerate(own.get("patches", ())):
        if patch.get("diff"):
            patch["diff"] = _beside(document, path, patch["diff"], ("patches", index, "diff"))
    for source in own.get("sources", {}).values():
        if source and source.get("local"):
            source["local"] = str(path.parent / expanded(source["local"]))
    if not own.get("extends"):
        return document, own
    try:
        parent = find_stack(own["extends"], [path.parent])
    except InputError as error:
        raise document.error(("extends",), error.what, error.hint) from None
    if parent in (path, *children):
        raise document.error(("extends",), "the stack extends itself", "remove `extends` from one of the files")
    return document, _merge(_without(_read(parent, (path, *children))[1], own.pop("without", []), document), own)


def _without(parent: dict[str, Any], names: list[str], document: Document) -> dict[str, Any]:
    """The parent less its packages, constraints, overrides, downloads, checks and package patches so named."""
    named: dict[str, Callable[[Any], str]] = {**_MERGED_BY, "constraints": requirement_name}
    named["patches"] = lambda patch: patch.get("package") or ""
    for index, name in enumerate(names):
        kept = {
            key: [item for item in parent.get(key, ()) if name_of(item) not in (name, canonicalize_name(name))]
            for key, name_of in named.items()
        }
        if all(len(kept[key]) == len(parent.get(key, ())) for key in kept):
            problem = f"the stack that this one extends has no package, model or check named {name}, nor a dataset"
            raise document.error(("without", index), problem, "correct the name, or remove it from `without`")
        parent = {**parent, **kept}
    return parent


def _beside(document: Document, path: Path, name: str, location: tuple[str | int, ...]) -> str:
    file = path.parent / expanded(name)
    if not file.is_file():
        raise document.error(location, f"there is no file {file}", "give its path relative to the stack file")
    return str(file)


def _merge(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    merged = _merge_mappings(parent, child)
    for key, name_of in _MERGED_BY.items():
        replaced = {name_of(item) for item in child.get(key, ())}
        merged[key] = [item for item in parent.get(key, ()) if name_of(item) not in replaced] + child.get(key, [])
    for key in _ADDED_UP:
        merged[key] = parent.get(key, []) + child.get(key, [])
    for name, source in child.get("sources", {}).items():
        if source is None or source.get("path") or source.get("local"):
            # The parent's patches were for its checkout, and a person's own tree is never patched.
            inherited = [patch for patch in parent.get("patches", ()) if patch.get("source") == name]
            merged["patches"] = [patch for patch in merged["patches"] if patch not in inherited]
        if source is None:
            runs = merged.get("runs", {})
            orphans = [run for run in runs if run not in child.get("runs", {}) and _source_of(runs, run) == name]
            merged["runs"] = {**runs, **dict.fromkeys(orphans)}
        if source and any(map(source.get, _ORIGINS)):
            merged["sources"][name].update({origin: source.get(origin) for origin in _ORIGINS})
    removed = {name for name, extension in child.get("extensions", {}).items() if extension is None}
    removed |= {"flash-attn"} if child.get("flash_attn", True) is None else set()
    merged["checks"] = [check for check in merged["checks"] if not removed & set(check.get("needs", ()))]
    return merged


def _source_of(runs: dict[str, Any], name: str) -> str | None:
    """Where a run works, by its own word or that of the run that it is like."""
    for __ in runs:
        run = runs.get(name) or {}
        if "source" in run or not run.get("like"):
            return run.get("source")
        name = run["like"]
    return None


def _merge_mappings(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    merged = dict(parent)
    for key, value in child.items():
        both = isinstance(value, dict) and isinstance(parent.get(key), dict) and key != "kernels"
        merged[key] = _merge_mappings(parent[key], value) if both else value
    return merged


def _with_used_models(stack: Stack) -> Stack:
    used = [stack.smoke_run.model if stack.smoke_run else None, *(check.model for check in stack.checks)]
    listed = [model.repo for model in stack.models]
    unlisted = [repo for repo in dict.fromkeys(used) if repo and repo not in listed]
    return stack.model_copy(update={"models": [*stack.models, *(HubModel(repo=repo) for repo in unlisted)]})


def _check_references(stack: Stack, document: Document) -> None:
    for name, source in stack.live_sources.items():
        if sum(getattr(source, origin) is not None for origin in _ORIGINS) != 1:
            hint = "give `git` or `path`, or `local` for a folder on this machine"
            raise document.error(("sources", name), f"the source {name} needs one origin", hint)
    for name, extension in stack.live_extensions.items():
        if extension.git is None and extension.version is None:
            raise document.error(("extensions", name), f"the extension {name} has no origin", "give `version` or `git`")
    for index, patch in enumerate(stack.patches):
        target = stack.live_sources.get(patch.source or "") or stack.live_extensions.get(patch.source or "")
        if patch.source and not (target and target.git):
            problem = f"the patch is for {patch.source}, which is not a git source of this stack"
            raise document.error(("patches", index), problem, "name a key of `sources`; a `path` is never patched")
    if stack.smoke_run and "trl" not in map(requirement_name, stack.packages):
        raise document.error(("smoke_run",), "the smoke run trains with TRL", "add trl to `packages`")
    _check_downloads(stack, document)
    _check_runs(stack, document)


def _check_runs(stack: Stack, document: Document) -> None:
    for name, run in stack.runs.items():
        try:
            source = run and definition(stack.runs, name)["source"]
        except InputError as error:
            raise document.error(("runs", name), error.what, error.hint) from None
        if source and source not in stack.live_sources:
            hint = "name a key of `sources`, or remove the run with `null`"
            raise document.error(("runs", name), f"the run {name} works in {source}, which is not a source", hint)


def _check_downloads(stack: Stack, document: Document) -> None:
    hubs = {model.repo: model.hub for model in stack.models}
    if both := [model.repo for model in stack.models if model.hub != hubs[model.repo]]:
        hint = "keep one, since runs and checks know a model by its name; another stack may have the other"
        raise document.error(("models",), f"the model {both[0]} is listed for both hubs", hint)
    labels = [dataset.label for dataset in stack.datasets]
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise document.error(("datasets",), f"two datasets are named {twice[0]}", "give one of them another `name`")
    plain = [dataset.label for dataset in stack.datasets if not dataset.prepare]
    for dataset in stack.datasets:
        if dataset.prepare and dataset.prepare.images and dataset.prepare.images not in plain:
            problem = f"the images of {dataset.label} are in {dataset.prepare.images}, which is not among the datasets"
            raise document.error(("datasets",), problem, "name a dataset of this stack that has no `prepare`")


def _locked_patch(patch: Patch) -> LockedPatch:
    locked = cast(LockedPatch, patch.model_dump(by_alias=True, exclude_none=True, exclude={"reason"}))
    if not patch.optional:  # So that the patch keeps the digest that locks and hosts have recorded.
        del locked["optional"]
    if patch.diff:
        text = read_text(Path(patch.diff))[0]
        # A diff that Windows has saved has CRLF in its headers too; one for a CRLF file has not.
        text = text.replace("\r\n", "\n") if text.partition("\n")[0].endswith("\r") else text
        return {**locked, "label": Path(patch.diff).name, "diff": text if text.endswith("\n") else text + "\n"}
    return {**locked, "label": f"for {patch.file}"}
