"""The application: its help, its version, and where each command is. It imports no command until asked."""

import ast
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

GROUPS = {
    "Set up": ("init", "import", "probe", "plan", "lock", "apply", "add", "remove", "share"),
    "Work": ("status", "exec", "submit", "run", "runs", "pull", "ray"),
    "Keep it right": ("verify", "drift", "doctor", "edit", "rollback", "clean", "builds", "nightly", "report"),
    "Take it elsewhere": ("bundle", "export"),
}
# The module of each command that has none of its own name. `run_endings` adds to `nightly`, which it imports.
_MODULES = {
    **dict.fromkeys(("init", "probe", "plan", "lock", "apply", "add", "remove", "verify", "builds"), "install"),
    **dict.fromkeys(("import", "export"), "interchange"),
    "submit": "run",
    "edit": "drift",
    "report": "nightly",
    "nightly": "run_endings",
}
_NAMES = [name for names in GROUPS.values() for name in names]


def register(word: str = "") -> None:
    """Import the module of one command. Any other word brings in all, so that a typing error gets its suggestion."""
    for name in [word] if word in _NAMES else _NAMES:
        import_module(f".{_MODULES.get(name, name)}", __package__)


@cache
def _docstrings(module: str) -> dict[str, str | None]:
    body = ast.parse(Path(__file__).with_name(f"{module}.py").read_bytes()).body
    return {each.name.rstrip("_"): ast.get_docstring(each) for each in body if isinstance(each, ast.FunctionDef)}


def summary(name: str) -> str:
    """It is read from the source, since importing every command takes several times as long as the help does."""
    module = name if name == "nightly" else _MODULES.get(name, name)
    return TyperCommand(name, help=_docstrings(module)[name]).get_short_help_str(200)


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
            with formatter.section(title):
                formatter.write_dl([(f"{name:8}", summary(name)) for name in names])


app = typer.Typer(
    cls=_Grouped,
    rich_markup_mode=None,
    help="Verified LLM training environments on GPU servers, without root or Docker.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gpurig {version('gpurig')}")
        raise typer.Exit


@app.callback()
def _top(
    show: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
