"""The commands from `init` to `verify`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import Result
from .._api import install
from . import display
from .base import AllowUnverified, Local, StackArgument, app, flag, host_command, option


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path(),
    host: Annotated[list[str] | None, option("--host", "HOST", "A host name or SSH alias; repeat it.")] = None,
    group: Annotated[str, option("--group", "NAME", "The group of those hosts.")] = "gpu",
    stack: Annotated[list[str] | None, option("--stack", "STACK", "A stack for the group; repeat it.")] = None,
    ssh: Annotated[str | None, option("--ssh", "LINE", "Add an AutoDL instance: 'ssh -p PORT root@HOST'.")] = None,
    name: Annotated[str | None, option("--name", "NAME", "The instance's name; a known one is updated.")] = None,
) -> None:
    """Write your own inventory, or add an instance to it. No file of yours is overwritten."""
    # Imported here, since it reads stacks, which the commands below leave to Ansible's process.
    from .._api import init as _scaffold

    if ssh:
        target, written = _scaffold.add_instance(folder, ssh, name, stack or ())
    else:
        target, written = group, _scaffold.create_inventory(folder, group, host or (), stack or ())
    for path in written:
        print(f"wrote {path}")
    if ssh:
        display.say("warning: AutoDL's saved images leave out /root/autodl-tmp, where gpurig installs")
        display.say("next: log in once with that ssh line, to accept the host key")
    elif not host:
        display.say(f"next: list your hosts in {folder / 'inventory' / f'{group}.yml'}")
    display.say(f"then, in {folder.absolute()}: gpurig apply -l {target}{' --ask-pass' if ssh else ''}")


@host_command(display.show_probe)
def probe(local: Local = False, **options: Any) -> Result:
    """Read each host's GPUs, driver, compilers, limits and disks. It changes nothing."""
    return install.probe(local=local, **options)


@host_command(display.show_plan)
def plan(stack: StackArgument = None, **options: Any) -> Result:
    """Choose the builds that fit each host, and explain each choice."""
    return install.plan(stack, **options)


@host_command(display.show_lock)
def lock(
    stack: StackArgument = None,
    upgrade: Annotated[bool, flag("--upgrade", "Plan and resolve anew, keeping no pin of the old lock.")] = False,
    upgrade_package: Annotated[
        list[str] | None, option("--upgrade-package", "PKG", "Move only this package, source or model.", "-P")
    ] = None,
    **options: Any,
) -> Result:
    """Resolve each stack to exact versions and hashes."""
    return install.lock(stack, upgrade=upgrade, upgrade_package=upgrade_package or (), **options)


@host_command(display.show_apply)
def add(
    packages: Annotated[list[str], typer.Argument(metavar="PKG...", help='Such as peft or "peft>=0.18".')],
    stack: Annotated[str | None, option("--stack", "FILE", "The stack, if the hosts have several.", "-s")] = None,
    allow_unverified: AllowUnverified = False,
    **options: Any,
) -> Result:
    """Put packages in a stack and its lock, and apply. Other pins and the file's comments stay."""
    return install.add(*packages, stack=stack, allow_unverified=allow_unverified, **options)


@host_command(display.show_apply)
def remove(
    packages: Annotated[list[str], typer.Argument(metavar="PKG...", help="Names from the stack's `packages`.")],
    stack: Annotated[str | None, option("--stack", "FILE", "The stack, if the hosts have several.", "-s")] = None,
    allow_unverified: AllowUnverified = False,
    **options: Any,
) -> Result:
    """Take packages out of a stack and its lock, with what only they needed, and apply."""
    return install.remove(*packages, stack=stack, allow_unverified=allow_unverified, **options)


@host_command(display.show_apply)
def apply(
    stack: StackArgument = None,
    check: Annotated[bool, flag("--check", "Report what would change, and write nothing.", "-C")] = False,
    diff: Annotated[bool, flag("--diff", "Show each package that changes.", "-D")] = False,
    tags: Annotated[list[str] | None, option("--tags", "ROLES", "Run only these, and do not switch.", "-t")] = None,
    repair: Annotated[bool, flag("--repair", "Save people's edits under the root, and undo them.")] = False,
    allow_unverified: AllowUnverified = False,
    take_over: Annotated[bool, flag("--take-over", "Replace someone else's stack of the same name.")] = False,
    bundle: Annotated[str | None, option("--bundle", "DIR", "Install from this bundle, without network.")] = None,
    offline: Annotated[bool, flag("--offline", "Download here, and push to the hosts what they lack.")] = False,
    **options: Any,
) -> Result:
    """Install each stack as a new generation, check it, and switch to it."""
    options.update(repair=repair, allow_unverified=allow_unverified, take_over=take_over)
    return install.apply(stack, check=check, diff=diff, tags=tags, bundle=bundle, offline=offline, **options)


@host_command(partial(display.show_apply, every_check=True))
def verify(
    stack: StackArgument = None,
    python: Annotated[str | None, option("--python", "PATH", "Check this existing interpreter instead.")] = None,
    full: Annotated[bool, flag("--full", "Also take the steps of each smoke run, on several cards.")] = False,
    testinfra: Annotated[bool, flag("--testinfra", "Also run the testinfra checks, from this machine.")] = False,
    **options: Any,
) -> Result:
    """Run every check again."""
    return install.verify(stack, python=python, full=full, testinfra=testinfra, **options)


@host_command(display.show_builds)
def builds(
    cancel: Annotated[bool, flag("--cancel", "Stop them. Finished units are kept.")] = False,
    local: Local = False,
    **options: Any,
) -> Result:
    """List the extension builds that have not finished."""
    return install.builds(cancel=cancel, local=local, **options)
