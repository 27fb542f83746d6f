"""The commands `nightly` and `report`."""

import getpass
import json
import sys
from functools import partial
from typing import Annotated, Any

import typer

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import expanded
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.documents import read_text

from .. import InputError
from .._fleet import summary
from .._nightly import api, history
from .._nightly.job import DEFAULT_NAME
from . import display
from .base import AsJson, StackArgument, app, flag, option, with_host_options
from .drift import show_drift

nightly = typer.Typer(no_args_is_help=True)
app.add_typer(nightly, name="nightly")

Name = Annotated[str, option("--name", "NAME", "Which nightly check, if you have several.")]
State = Annotated[str | None, option("--state", "DIR", "In place of ~/.local/state/gpurig/nightly.")]
Html = Annotated[str | None, option("--html", "FILE", "Write the page of the fleet here.")]
_NOTIFY_HELP = "A file of Apprise addresses, one a line; with -, they are asked for or read from stdin."


@nightly.callback()
def nightly_() -> None:
    """Check for drift every night, keep the history, and tell people."""


def _out(text: str) -> None:
    display.say(display.printable(text), stderr=False)


def _addresses(file: str) -> list[str]:
    if file == "-":
        return [getpass.getpass("Apprise address: ")] if sys.stdin.isatty() else sys.stdin.read().splitlines()
    if "://" in file:
        hint = "put it in a file and name that, or pass `--notify -` to be asked for it"
        raise InputError("--notify takes a file: an address is a secret, and others can see arguments", hint=hint)
    return read_text(expanded(file))[0].splitlines()


def _show_status(status: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(status, indent=2))
    elif status["installed"]:
        last = f"{summary.ago(status['age_seconds'])}, at {status['last_run']}" if status["last_run"] else "none yet"
        _out(f"the nightly check {status['name']} runs at {status['at']}, in {status['folder']}")
        _out(f"  last run: {last}{'; one is running now' * status['running']}")
        _out(f"  notifies: {', '.join(status['notify']) or 'nobody; install it again with --notify'}")
        _out(f"  page:     {status['page']}")
        _out(f"  crontab:  {status['entry']}")
    else:
        _out(f"the nightly check {status['name']} is not installed")
    for warning in status["warnings"]:
        display.say(f"warning: {warning}")


def _show_report(report: summary.FleetReport, as_json: bool) -> None:
    age = f"checked {summary.ago(report['age_seconds'])}, at {report['checked_at']}"
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        show_drift(report)
        changes = report["changes"]
        lines = [f"new: {history.line(each)}" for each in changes["appeared"]]
        lines += [*(f"cleared: {history.line(each)}" for each in changes["cleared"]), *changes["moves"]]
        lines += [
            f"open, and not seen this time: {history.line(each)}" for each in report["open"] if not each["confirmed"]
        ]
        print()
        if changes["since"]:
            for line in (f"since {changes['since']}:", *(f"  {each}" for each in lines or ["nothing has changed"])):
                _out(line)
        _out(f"STALE: {age}" if report["stale"] else age)
    display.show_problems(report)
    if report["error"]:
        display.say(f"error: the last run failed: {report['error']}")


@nightly.command()
@partial(with_host_options, without=("ask_pass", "verbosity"))
def install(
    stack: StackArgument = None,
    at: Annotated[str, typer.Option("--at", metavar="HH:MM", help="In this machine's time zone.")] = "03:17",
    notify: Annotated[str | None, option("--notify", "FILE", _NOTIFY_HELP)] = None,
    html: Html = None,
    deep: Annotated[bool, flag("--deep", "Hash every file, every night.")] = False,
    keep: Annotated[int, typer.Option("--keep", metavar="N", help="The runs that the history holds.")] = 90,
    timeout: Annotated[float, typer.Option("--timeout", metavar="HOURS", help="End a run that takes longer.")] = 6,
    allow_unreachable: Annotated[bool, flag("--allow-unreachable", "Install though some hosts are down.")] = False,
    name: Name = DEFAULT_NAME,
    state: State = None,
    **options: Any,
) -> None:
    """Test that SSH and the notifications work unattended, then add the entry to your crontab."""
    as_json, urls = options.pop("as_json"), None if notify is None else _addresses(notify)
    options.update(name=name, state=state, at=at, html=html, deep=deep, keep=keep, allow_unreachable=allow_unreachable)
    with display.live_progress() as progress:
        status = api.nightly_install(stack, notify_urls=urls, timeout_hours=timeout, progress=progress, **options)
    _show_status(status, as_json)


@nightly.command()
def remove(name: Name = DEFAULT_NAME, state: State = None, as_json: AsJson = False) -> None:
    """Take the entry out of your crontab, and forget the addresses. The history stays."""
    done = api.nightly_remove(name=name, state=state)
    text = (
        f"removed; the history stays in {done['state']}" if done["removed"] else f"your crontab has no entry for {name}"
    )
    print(json.dumps(done, indent=2)) if as_json else _out(text)


@nightly.command()
def status(name: Name = DEFAULT_NAME, state: State = None, as_json: AsJson = False) -> None:
    """Say whether it is installed and running as it should. Exits with 1 if not."""
    found = api.nightly_status(name=name, state=state)
    _show_status(found, as_json)
    raise typer.Exit(0 if found["ok"] else 1)


@nightly.command()
def run(name: Name = DEFAULT_NAME, state: State = None, as_json: AsJson = False) -> None:
    """Do now what cron does: check, record, notify and write the page."""
    found = api.nightly_run(name=name, state=state)
    _show_report(found, as_json)
    failed = [each for each in found["notifications"] if each["status"] == "failed"]
    for each in failed:
        what = f"{each['address']} did not take the message, which is sent again next night"
        display.say(display.printable(f"error: {what}: {each['cause']}"))
    raise typer.Exit(1 if failed else summary.report_code(found))


@app.command()
def report(html: Html = None, name: Name = DEFAULT_NAME, state: State = None, as_json: AsJson = False) -> None:
    """Show the fleet as the last nightly check saw it, and how long ago. It contacts no host."""
    found = api.report(name=name, html=html, state=state)
    _show_report(found, as_json)
    if html:
        display.say(f"wrote {html}")
    raise typer.Exit(summary.report_code(found))
