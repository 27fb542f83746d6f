"""`gpurig status`."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from ansible_collections.gpurig.lab.plugins.module_utils.base.terminal import printable
from ansible_collections.gpurig.lab.plugins.module_utils.contract.status import SLURM_SECONDS

from .. import Result, exit_code
from .._api import status as _status
from .._fleet import activity
from .._results import HostResult
from . import display
from .base import Local, app, asked_password, flag, option, with_host_options

_STYLES = {"free": "green", "busy": "yellow", "faulty": "red", "unknown": "yellow"}
_LONGEST_COMMAND = 160
_SLOW_SECONDS = 8


def _shortened(command: str) -> str:
    return command if len(command) <= _LONGEST_COMMAND else f"{command[:_LONGEST_COMMAND]} ..."


def _cards(cards: list[activity.Card]) -> Iterator[Text]:
    names, memory = (max(len(getattr(card, key)) for card in cards) for key in ("name", "memory"))
    for card in cards:
        start = f"  GPU {card.index:<2} {card.name:<{names}}  {card.memory:>{memory}} {card.load:>4}  "
        told = [
            Text.assemble((each.who, "bold"), f"  {each.what}  ", (_shortened(each.command), "dim"))
            for each in card.holders
        ]
        first, *more = [*told, *([Text(card.remark)] if card.remark else [])] or [Text()]
        head = Text.assemble(start, (card.state, _STYLES[card.state]), "  ")
        yield head + first
        yield from (Text(" " * len(head)) + each for each in more)


def _brief_cards(cards: list[activity.Card]) -> Text:
    """Who is on which cards, in one line."""
    by_holder: dict[str, list[str]] = {}
    for card in cards:
        for who in dict.fromkeys(each.who for each in card.holders) or [card.state]:
            by_holder.setdefault(who, []).append(str(card.index))
    parts = (Text(f"{who} {','.join(indexes)}", _STYLES.get(who, "")) for who, indexes in by_holder.items())
    return Text("; ").join(parts)


def _lines(name: str, host: HostResult, is_brief: bool = False) -> list[Text]:
    seen = activity.of_host(host)
    problem = activity.problem(host)
    head = Text.assemble((printable(name), "bold"), "  ", seen.summary if seen else (problem, "red"))
    if seen is None:
        return [head]
    troubles = [Text(f"  {each}", "red") for each in (seen.fault, problem) if each]
    if is_brief:
        return [Text.assemble(head[: len(name)], "  ", _brief_cards(seen.cards) or seen.summary, *troubles)]
    width = max((len(line.name) for line in seen.lines), default=0)
    rest = [Text(f"  {each.kind:<6} {each.name:<{width}}  {each.text}", "red" * each.is_trouble) for each in seen.lines]
    return [head, *troubles, *(_cards(seen.cards) if seen.cards else ()), *rest, Text()]


class _Board:
    """The hosts as they answer. Another thread updates it."""

    def __init__(self, watch: bool, interval: float, as_json: bool) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False)
        self._watch, self._interval, self._as_json = watch, interval, as_json
        self._asked: list[str] = []
        self._hosts: dict[str, HostResult] = {}
        self._is_live = self.console.is_terminal and not as_json

    def progress(self, host: str, line: str) -> None:
        self._asked.append(host) if host else display.say(line)

    def _sorted(self) -> list[tuple[str, HostResult]]:
        return sorted(self._hosts.items(), key=lambda each: activity.naturally(each[0]))

    def _pause(self, host: HostResult) -> float:
        return max(self._interval, SLURM_SECONDS if "slurm" in host else 0)

    def _frame(self) -> RenderableType:
        now, hosts = time.time(), self._sorted()
        silent = sorted(set(self._asked) - set(self._hosts), key=activity.naturally)
        old = [name for name, host in hosts if now - host.get("seen_at", now) > self._pause(host) + _SLOW_SECONDS]
        head = [time.strftime("%H:%M:%S"), "Ctrl-C ends it"] if self._watch else []
        head += [f"waiting for {', '.join(silent)}"] if silent else []
        head += [f"out of date: {', '.join(old)}"] if old and self._watch else []
        lines = [line for name, host in hosts for line in _lines(name, host)]
        if len(lines) >= self.console.height:
            lines = [line for name, host in hosts for line in _lines(name, host, is_brief=True)]
            head += ["-l HOST shows more"] if self._watch else []
        return Group(*map(_cut, (Text(printable("; ".join(head)), "dim"), *lines)))

    def _print(self, hosts: list[tuple[str, HostResult]]) -> None:
        for line in (line for name, host in hosts for line in _lines(name, host)):
            line.rstrip()
            self.console.print(line, soft_wrap=True)

    def update(self, result: Result) -> None:
        before, self._hosts = self._hosts, result["hosts"]
        if self._as_json:
            if self._watch:
                print(json.dumps(result), flush=True)
        elif not self._is_live:
            self._print([(name, host) for name, host in self._sorted() if host is not before.get(name)])

    @contextmanager
    def showing(self) -> Iterator[None]:
        if not self._is_live:
            yield
            return
        with Live(get_renderable=self._frame, console=self.console, screen=self._watch, transient=True):
            yield

    def end(self, result: Result) -> None:
        shown, self._hosts = () if self._is_live else set(self._hosts), result["hosts"]
        if not self._as_json:
            self._print([(name, host) for name, host in self._sorted() if name not in shown])
        elif not self._watch:
            print(json.dumps(result, indent=2))


def _cut(line: Text) -> Text:
    line.no_wrap, line.overflow = True, "ellipsis"
    return line


def status(
    watch: Annotated[bool, flag("--watch", "Keep it live, until Ctrl-C.", "-w")] = False,
    interval: Annotated[float, option("--interval", "SECONDS", "The pause of --watch; 3 unless given.", "-n")] = 3,
    timeout: Annotated[float, option("--timeout", "SECONDS", "How long a host may take; 20 unless given.")] = 20,
    html: Annotated[str | None, option("--html", "FILE", "Also write it as a page to this file.")] = None,
    local: Local = False,
    **options: Any,
) -> None:
    """Show each host's cards and who is on them, and its stacks, runs, builds and disks."""
    board = _Board(watch, interval, options.pop("as_json"))
    options.update(password=asked_password(options.pop("ask_pass")), progress=board.progress, local=local)
    with board.showing():
        result = _status.status(
            watch=watch, interval=interval, timeout=timeout, html=html, on_update=board.update, **options
        )
    board.end(result)
    display.show_problems(result)
    raise typer.Exit(exit_code(result))


app.command()(with_host_options(status, without=["hardware"]))
