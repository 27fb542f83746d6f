"""`export` and `import`, as functions."""

from __future__ import annotations

import datetime
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Unpack

from ansible_collections.gpurig.lab.plugins.module_utils.base import permissions
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import digest, expanded, write_file

from .._ansible.call import Call, Options, StrPath
from .._results import Result, exit_code
from .mended_apply import apply_and_mend


def _entries(result: Result) -> list[tuple[str, str, Any]]:
    return [(name, stack, entry) for name, host in result["hosts"].items() for stack, entry in host["stacks"].items()]


def export(
    stack: StrPath | None = None, *, output: StrPath = ".", hashes: bool = True, **options: Unpack[Options]
) -> Result:
    """Write each lock as requirements.txt and environment.yml: in `output`, or for several in folders under it."""
    from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange.export import is_untouched_export
    from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange.steps import export_stacks

    call = Call.of(stack, options, no_hashes=not hashes)
    result = call.run_here_or("export", lambda here: export_stacks(here, call.project, hashes))
    exported = [(host, entry, entry.pop("texts")) for host, __, entry in _entries(result) if "texts" in entry]
    folders: dict[str, str] = {}
    for host, entry, texts in exported:
        # Hosts that share a lock may still differ in their mirrors.
        name = Path(entry["lock"]).stem
        folders.setdefault(digest(texts), f"{name}@{host.replace('/', '_')}" if name in folders.values() else name)
    files: dict[Path, tuple[str, Path]] = {}
    for __, entry, texts in exported:
        folder = expanded(output).absolute() / (folders[digest(texts)] if len(folders) > 1 else "")
        files |= {folder / name: (text, Path(entry["lock"])) for name, text in texts.items()}
        entry["files"] = [str(folder / name) for name in texts]
    try:
        for path in filter(os.path.lexists, files):
            if not is_untouched_export(path.read_text(errors="replace")):
                cause = "it is not an export, or it has been edited since"
                raise InputError(f"{path} exists, and is left as it is", cause, "name another folder with --output")
        for path, (text, lock) in files.items():
            write_file(path, text, permissions.file_mode(lock, path))
    except OSError as error:
        raise GpurigError(f"cannot write {error.filename}", str(error.strerror), "name another --output") from None
    return result


def _taken(path: Path) -> InputError:
    return InputError(f"{path} exists, and is left as it is", hint="name another file with --output")


def import_stack(
    source: StrPath,
    *,
    output: StrPath | None = None,
    name: str | None = None,
    python: str | None = None,
    trial: bool = True,
    ref: str | None = None,
    extras: str | Sequence[str] | None = None,
    as_of: str | datetime.date | None = None,
    apply: bool = False,
    without: str | Sequence[str] | None = None,
    **options: Unpack[Options],
) -> Result:
    """Write a stack file from a repository, a project, a file of pip or conda, or an environment.

    With `apply`, go on to install it, and mend the failures whose cause is known.
    """
    from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange import addresses, steps

    def target(stack: str) -> Path:
        path = expanded(output or ".").absolute()
        return path / f"{stack}.yml" if path.is_dir() else path

    if not (given := os.fspath(source)):
        raise InputError("SOURCE is empty", hint="name a repository as OWNER/NAME, a folder or a file")
    kind, here = addresses.kind_of(given), expanded(given).absolute()
    call = Call.of(None, options, local=True)
    if os.path.exists(here) if kind == "repository" else kind == "file" or call.is_local:
        given = str(here)
    known = name or (addresses.repository_name(os.path.normpath(given)) if kind == "repository" else None)
    if (known or (output and not expanded(output).is_dir())) and os.path.lexists(target(known or "")):
        raise _taken(target(known or ""))
    named = {kind: given, "name": name, "python": python, "ref": ref, "as_of": as_of and str(as_of)}
    asked: dict[str, Any] = {key: value for key, value in named.items() if value}
    for key, names in (("extras", extras), ("without", without)):
        if names is not None:
            asked[key] = names.replace(",", " ").split() if isinstance(names, str) else list(names)
    call.variables["gpurig_import"] = asked = {**asked, "trial": trial}
    result = call.run_here_or("import_stack", lambda machine: steps.import_stack(machine, call.project, **asked))
    for __, stack, entry in _entries(result):
        path = target(stack)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as stream:
                stream.write(entry.pop("text"))
        except FileExistsError:
            raise _taken(path) from None
        except OSError as error:
            raise GpurigError(f"cannot write {path}", str(error.strerror), "name another --output") from None
        entry["file"] = str(path)
        if lock := entry.pop("trial_lock", None):
            # A lock that lies there already stays. Without this one, the next command makes it again.
            with suppress(OSError):
                if not os.path.lexists(kept := path.parent / lock["path"]):
                    write_file(kept, lock["text"])
                    entry["lock"] = str(kept)
    return apply_and_mend(result, options) if apply and exit_code(result) == 0 else result
