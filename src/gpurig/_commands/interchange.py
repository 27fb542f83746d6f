"""The commands `export` and `import`."""

import shlex
from typing import Annotated, Any

import typer

from .. import Result, exit_code
from .._api import interchange
from . import display
from .base import StackArgument, flag, host_command, option

_SOURCE_HELP = (
    "OWNER/NAME on GitHub, a git address, a project's folder or one of its files; a requirements file or an "
    "environment.yml; or an environment's folder, here or on the host of -l."
)


def _show_export(result: Result) -> None:
    entries = [entry for *__, entry in display.entries(result) if "files" in entry]
    for files, entry in {tuple(entry["files"]): entry for entry in entries}.items():
        for path in files:
            display.say(f"wrote {path}", stderr=False)
        for line in entry["not_exported"]:
            display.say(f"  not in them: {line}", stderr=False)
    if entries:
        display.say("each file starts with the command that installs it")


def _show_import(result: Result) -> None:
    for entry in (entry for *__, entry in display.entries(result) if "file" in entry):
        display.say(f"wrote {entry['file']}", stderr=False)
        for line in entry["remarks"]:
            display.say(f"  {line}", stderr=False)
        trial = entry["checks"][0]
        if "changed" in entry or len(entry["checks"]) > 1:
            display.show_apply(result)
        elif trial["status"] == "not_run":
            display.say(f"warning: it is not known to lock: {trial['detail']}")
        if "changed" not in entry and exit_code(result) == 0:
            display.say(f"next: gpurig plan {shlex.quote(entry['file'])}")


@host_command(_show_export)
def export(
    stack: StackArgument = None,
    output: Annotated[str, option("--output", "DIR", "Where to write; this folder unless given.", "-o")] = ".",
    no_hashes: Annotated[bool, flag("--no-hashes", "Leave hashes out, for another Python or platform.")] = False,
    **options: Any,
) -> Result:
    """Write a stack's lock as requirements.txt and environment.yml."""
    return interchange.export(stack, output=output, hashes=not no_hashes, **options)


@host_command(_show_import, name="import")
def import_(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help=_SOURCE_HELP)],
    output: Annotated[str | None, option("--output", "FILE", "The new file; NAME.yml unless given.", "-o")] = None,
    name: Annotated[str | None, option("--name", "NAME", "The stack's name.")] = None,
    python: Annotated[str | None, option("--python", "VERSION", "Such as 3.10, where SOURCE does not say.")] = None,
    ref: Annotated[str | None, option("--ref", "REF", "The repository's branch, tag or commit.")] = None,
    extras: Annotated[str | None, option("--extras", "A,B", "The project's extras, in place of its README's.")] = None,
    as_of: Annotated[str | None, option("--as-of", "DATE", "Resolve as on this day, such as 2025-03-01.")] = None,
    without: Annotated[str | None, option("--without", "A,B", "Leave these packages out, whatever needs them.")] = None,
    no_trial: Annotated[bool, flag("--no-trial", "Do not lock it on trial, and so ask no index.")] = False,
    apply: Annotated[bool, flag("--apply", "Go on to install it, and mend known failures.")] = False,
    **options: Any,
) -> Result:
    """Make a stack from a repository, a file of pip or conda, or an environment. No file is overwritten."""
    options.update(ref=ref, extras=extras, as_of=as_of, apply=apply, without=without)
    return interchange.import_stack(source, output=output, name=name, python=python, trial=not no_trial, **options)
