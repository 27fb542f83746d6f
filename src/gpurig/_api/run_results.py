"""`gpurig runs` and `gpurig pull` as functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NotRequired, Unpack

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import expanded
from ansible_collections.gpurig.lab.plugins.module_utils.contract.run_results import RunDetails
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs.choice import Known

from .._ansible.call import Call, Options, StrPath
from .._fleet.page import require_replaceable
from .._results import Result
from .._runs import page
from .._runs.comparison import Comparison, compare
from .._runs.lookup import ask, listed, take


class RunsResult(Result):
    comparison: NotRequired[Comparison]


def _words(given: str | Sequence[str], what: str) -> list[str]:
    words = [given] if isinstance(given, str) else list(map(str, given))
    if not all(words):
        raise InputError(f"{what} is empty", hint="if it comes from a variable, see that the variable is set")
    return words


def _compared(result: Result, known: Known, words: Sequence[str]) -> Comparison:
    told: dict[str, list[RunDetails]] = take(result, "details")
    read = {(host, each["run"]["id"]): each for host in told for each in told[host]}
    chosen = [(each["host"], each["id"]) for each in (known.several(words) if known.answers else ())]
    chosen = [each for each in chosen if each in read]
    take(result, "code")
    answers = take(result, "texts")
    paths: list[list[str]] = next((each["paths"] for each in answers.values()), [])
    texts = {
        (tree, path): [answers[host]["texts"][run_id][number] if host in answers else None for host, run_id in chosen]
        for number, (tree, path) in enumerate(paths)
    }
    for name, host in result["hosts"].items():
        host["runs"] = [each["run"] for each in told.get(name, ())]
    return compare([host for host, __ in chosen], [read[each] for each in chosen], texts)


def runs(
    ids: str | Sequence[str] = (), *, html: StrPath | None = None, local: bool = False, **options: Unpack[Options]
) -> RunsResult:
    """List the runs, or compare those that `ids` name. `html` writes the comparison, by default of the newest runs."""
    call, words = Call.to_look(None, options, local), _words(ids, "an ID")
    if html:
        require_replaceable(expanded(html))
    if not words and not html:
        return {**listed(call)}
    result, known = ask(call, {"purpose": "compare", "ids": words})
    comparison = _compared(result, known, words)
    if html and known.answers:
        errors = {name: host["error"] for name, host in result["hosts"].items() if host["status"] != "ok"}
        page.write(comparison, [f"Runs of {name} may be missing: {errors[name]}" for name in errors], expanded(html))
    return {**result, "comparison": comparison}


def pull(
    id: str,
    output: StrPath | None = None,
    *,
    checkpoints: str | Sequence[str] = (),
    include: str | Sequence[str] = (),
    local: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Bring a run's log, metrics and small files into `output`/ID, with the `checkpoints` that are named."""
    folder = expanded(output or ".").absolute()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder", hint="name a folder with -o")
    chosen, patterns = _words(checkpoints, "a checkpoint's name"), _words(include, "a pattern")
    words = _words(id, "the ID")
    return ask(
        Call.to_look(None, options, local),
        {"purpose": "pull", "ids": words, "folder": str(folder), "checkpoints": chosen, "include": patterns},
    )[0]
