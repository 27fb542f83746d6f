"""The application, and the options that its commands share."""

import getpass
import inspect
import json
from collections.abc import Callable, Collection
from functools import wraps
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperGroup

from .. import Result, exit_code
from . import display

GROUPS = {
    "Set up": ("init", "import", "probe", "plan", "lock", "apply", "add", "remove"),
    "Work": ("status", "exec", "submit", "run", "runs", "pull", "ray"),
    "Keep it right": ("verify", "drift", "doctor", "edit", "rollback", "clean", "builds", "nightly", "report"),
    "Take it elsewhere": ("bundle", "export"),
}


class _Grouped(TyperGroup):
    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Typer would put a second pair of brackets around an argument, and its Python type after it."""
        command = super().get_command(ctx, cmd_name)
        commands = command.commands.values() if isinstance(command, TyperGroup) else [command] if command else []
        for each in (parameter for one in commands for parameter in one.params):
            if isinstance(each, TyperArgument):
                each.metavar = each.metavar and each.metavar.strip("[].")
                vars(each)["display_type_rich"] = lambda ctx: ""
        return command

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in GROUPS.items():
            commands = {name: self.commands[name] for name in names if name in self.commands}
            with formatter.section(title):
                formatter.write_dl([(f"{name:8}", each.get_short_help_str(200)) for name, each in commands.items()])


app = typer.Typer(
    cls=_Grouped,
    rich_markup_mode=None,
    help="Verified LLM training environments on GPU servers, without root or Docker.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_STACK_HELP = "A file, or a name: your own stack's, or else a shipped one's. Without -i or -l, it is for this machine."
_VERBOSE = "Show Ansible's output."
StackArgument = Annotated[str | None, typer.Argument(metavar="[STACK]", help=_STACK_HELP, show_default=False)]


def flag(name: str, text: str, *short: str) -> Any:
    return typer.Option(name, *short, help=text)


def option(name: str, metavar: str, text: str, *short: str) -> Any:
    return typer.Option(name, *short, metavar=metavar, help=text, show_default=False)


AllowUnverified = Annotated[bool, flag("--allow-unverified", "Let a partly verified generation replace a full one.")]
AsJson = Annotated[bool, flag("--json", "Print one JSON object on stdout.")]
Local = Annotated[bool, flag("--local", "This machine, whatever inventory is configured.")]


def _host_options(
    inventory: Annotated[list[str] | None, option("--inventory", "PATH", "As in Ansible.", "-i")] = None,
    limit: Annotated[str | None, option("--limit", "PATTERN", "Only these hosts or groups.", "-l")] = None,
    extra_vars: Annotated[list[str] | None, option("--extra-vars", "VARS", "As in Ansible.", "-e")] = None,
    root: Annotated[str | None, option("--root", "DIR", "The folder on the host for everything.")] = None,
    hardware: Annotated[str | None, option("--hardware", "FILE", "Declared hardware, in place of probing.")] = None,
    ask_pass: Annotated[bool, flag("--ask-pass", "Ask for the SSH password.", "-k")] = False,
    vault_password_file: Annotated[str | None, option("--vault-password-file", "FILE", "As in Ansible.")] = None,
    forks: Annotated[int | None, option("--forks", "N", "Hosts at a time; 20 unless given.", "-f")] = None,
    verbosity: Annotated[int, typer.Option("--verbose", "-v", count=True, help=_VERBOSE, show_default=False)] = 0,
    as_json: AsJson = False,
) -> None:
    """Its parameters are those of every command that works on hosts."""


def with_host_options(command: Callable[..., None], without: Collection[str] = ()) -> Callable[..., None]:
    """Typer reads a signature, so this puts the shared options in the place of the command's `**options`."""
    own = [each for each in inspect.signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD]
    shared = inspect.signature(_host_options).parameters
    parameters = own + [shared[name] for name in shared if name not in without]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def asked_password(ask_pass: bool) -> str | None:
    return getpass.getpass("SSH password: ") if ask_pass else None


def host_command(
    show: Callable[[Result], None], keep_lines: bool = False, **settings: Any
) -> Callable[[Callable[..., Result]], Any]:
    def register(function: Callable[..., Result]) -> Any:
        @wraps(function)
        def command(as_json: bool, ask_pass: bool, **arguments: Any) -> None:
            password = asked_password(ask_pass)
            with display.live_progress(keep_lines) as progress:
                result = function(**arguments, password=password, progress=progress)
            print(json.dumps(result, indent=2)) if as_json else show(result)
            display.show_problems(result)
            raise typer.Exit(exit_code(result))

        return app.command(**settings)(with_host_options(command))

    return register


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gpurig {version('gpurig')}")
        raise typer.Exit


@app.callback()
def _top(
    show: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
