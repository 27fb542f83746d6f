"""Gives a host that has only sshd and sh the tools that gpurig's modules need, all under ROOT/tools."""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from pathlib import PurePosixPath
from shlex import join, quote
from typing import TYPE_CHECKING

from ...module_utils.base import cut_files, own_code
from ...module_utils.base.error_hints import local_hint
from ...module_utils.base.errors import GpurigError
from ...module_utils.base.host_faults import KILLED, KILLED_CODES
from ...module_utils.base.network import SYSTEM_CA_FILES, Network, SourceFailed
from ...module_utils.base.root_paths import OWN_CERTIFICATES, ROOT_MARKER
from ...module_utils.contract import locked_files
from ...module_utils.contract.lock import NO_LOCK, CondaPackage
from ...module_utils.install import compile_main, tools_main
from ...module_utils.install.conda import MICROMAMBA_FLAGS, explicit_list
from ..config.settings import Settings
from ..lock import host_tools
from ..lock.conda import with_real_channels
from ..transport import piped
from ..transport.remote import Shell

if TYPE_CHECKING:
    from .session import Session

# Two applies may meet a bare root at once. A lock whose holder has died, or has been silent for long, is broken.
_ONE_AT_A_TIME = """
identity() { echo "$(uname -n) $1 $(sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | cut -d' ' -f20)"; }
until ln -s "$(identity $$)" bootstrap.lock 2>/dev/null; do
    holder=$(readlink bootstrap.lock) || { ln -s "$(identity $$)" bootstrap.lock && break; exit 1; }
    case $holder in */*) echo "$PWD/bootstrap.lock is in the way, and gpurig did not create it"; exit 1 ;; esac
    set -- $holder
    if [ "$1" = "$(uname -n)" ] && [ "$(identity "$2")" != "$holder" ]; then rm -f bootstrap.lock; fi
    find bootstrap.lock -mmin +5 -exec rm -f {} + 2>/dev/null
    sleep 1
done
trap 'rm -rf .gpurig-bootstrap; rm -f bootstrap.lock' EXIT
rm -rf .gpurig-bootstrap && mkdir -m 700 .gpurig-bootstrap || exit
# Keeps the lock young while a command runs, and ends the command if this shell is killed.
# A command with workers leads a process group. If it is killed, they would hold the SSH connection open for ever.
watched() {
    "$@" &
    job=$!
    { while [ -d /proc/$$ ]; do touch -ch bootstrap.lock; sleep 1; done; kill -9 $job -$job; } >/dev/null 2>&1 &
    watcher=$!
    wait $job
    status=$?
    kill -9 $watcher -$job 2>/dev/null
    return $status
}
"""
_COMPILE = "import compileall, os; os.setpgid(0, 0); compileall.main()"
_UNUSED = r"/python3\.\d+/(idlelib|lib2to3|pydoc_data|test|tkinter|turtledemo|unittest)/"
# It names no root, so a copy runs its own. -I keeps the user's settings out, and -B lets a dry run write nothing.
_PYTHON = f"""#!/bin/sh
here=${{0%/*}}
TMPDIR="${{here%/tools}}/tmp" exec "$here/runtime-{host_tools.RUNTIME}/bin/python" -I -B -X utf8 "$@"
"""
_EXTRACT_UV = """
import os, sys, zipfile
wheel, target = sys.argv[1:]
with zipfile.ZipFile(wheel) as archive, open(wheel + ".part", "wb") as stream:
    stream.write(archive.read(next(name for name in archive.namelist() if name.endswith("/scripts/uv"))))
    stream.flush()
    os.fsync(stream.fileno())
os.chmod(wheel + ".part", 0o755)
os.replace(wheel + ".part", target)
os.remove(wheel)
"""


def _shell(host: Shell, command: str, data: bytes) -> tuple[int, str]:
    code, output = host.shell(command, data)
    return code, f"{output.rstrip()}\n{KILLED}" if code in KILLED_CODES else output


def _must(host: Shell, what: str, command: str, data: bytes = b"") -> None:
    code, output = _shell(host, command, data)
    if code != 0:
        raise GpurigError(f"cannot {what} on {host.name}", output.strip()[-1000:], local_hint(output) or "")


def _push(host: Shell, root: str, name: str, data: bytes, mode: str) -> None:
    # A dropped connection looks like the end of the input, so the size is checked before the rename.
    command = (
        f"mkdir -p {quote(root)}/tools {quote(root)}/tmp && cd {quote(root)} && "
        f"{{ [ -e {ROOT_MARKER} ] || [ ! -e tools/ca.pem ] || : >>tools/{OWN_CERTIFICATES}; }} && "
        f"{{ [ -e {ROOT_MARKER} ] || : >{ROOT_MARKER}; }} && cd tools && part=.{name}.{uuid.uuid4().hex[:8]} && "
        f'trap \'rm -f "$part"\' EXIT && cat >"$part" && [ "$(wc -c <"$part")" -eq {len(data)} ] && '
        f'chmod {mode} "$part" && sync "$part" && mv -f "$part" {name}'
    )
    _must(host, f"write {root}/tools/{name}", command, data)


def _runtime_script(
    root: str, settings: Settings, network: Network, channel: str, packages: Sequence[CondaPackage]
) -> str:
    names, ca_file, env = host_tools.tool_names(settings.mirrors), settings.mirrors.ca_file, network.own_variables()
    prefix, work = f"{root}/tools/runtime-{names['python']}", f"{root}/tools/.gpurig-bootstrap"
    bundles = join(filter(None, [names["certificates"], ca_file, *SYSTEM_CA_FILES]))
    place = ["--root-prefix", f"{work}/cache", "--prefix", prefix, "--ssl-verify", f"{work}/ca.pem"]
    install = join([f"./{names['micromamba']}", "create", *MICROMAMBA_FLAGS, *place, "--file", f"{work}/list"])
    compile_all = join([f"{prefix}/bin/python", "-I", "-c", _COMPILE, "-qq", "-j", "2", "-x", _UNUSED])
    return f"""{{
cd {quote(root)}/tools || exit
{_ONE_AT_A_TIME}
[ -s {names["python"]} ] && [ -x {names["python"]} ] && [ -x {quote(prefix)}/bin/python ] && exit 0
rm -rf {quote(prefix)}
for file in {bundles} "$SSL_CERT_FILE"; do cat "$file" 2>/dev/null; echo; done >.gpurig-bootstrap/ca.pem
printf %s {quote(explicit_list(packages, channel))} >.gpurig-bootstrap/list
printf %s {quote(network.netrc(channel))} >.gpurig-bootstrap/.netrc
unset _ $(env | sed -n -e 's/^\\(CONDA[A-Z_]*\\)=.*/\\1/p' -e 's/^\\(MAMBA[A-Z_]*\\)=.*/\\1/p')
export {join(f"{name}={value}" for name, value in {**env, "HOME": work, "TMPDIR": work}.items())}
watched {install} || exit
chmod -R go-w {quote(prefix)}
watched {compile_all} {quote(prefix)}/lib/python3.??
printf %s {quote(_PYTHON)} >.gpurig-bootstrap/python && chmod 755 .gpurig-bootstrap/python || exit
{{ sync -f . 2>/dev/null || sync; }} && mv -f .gpurig-bootstrap/python {names["python"]}
exit
}} </dev/null 2>&1
"""


def _install_runtime(session: Session, arch: str) -> None:
    host, settings, packages = session.host, session.settings, session.supplier.runtime_packages(arch)
    public, what = settings.mirrors.public(), f"install gpurig's own Python on {host.name}"
    if not session.is_offline:
        public["mirrors"]["conda"] = with_real_channels(session.controller, public["mirrors"].get("conda", []))
    network = Network.of({**public, "env": settings.env}, {"logins": settings.mirrors.logins()}, None)

    def attempt(channel: str) -> None:
        script = _runtime_script(session.root, settings, network, channel, packages)
        code, output = _shell(host, "/bin/sh", script.encode())
        if code != 0:
            raise SourceFailed("\n".join(output.strip().splitlines()[-8:]))

    if not session.is_offline:
        network.through("conda", what, attempt)
        return
    session.delivery.deliver([locked_files.conda(entry) for entry in packages], NO_LOCK)
    channel = PurePosixPath(session.delivery.courier.folder, locked_files.CHANNEL)
    try:
        attempt(channel.as_uri())
    except SourceFailed as failure:
        hint = local_hint(str(failure)) or f"delete {channel} on the host, and apply again"
        raise GpurigError(f"cannot {what}", str(failure), hint) from None


def missing_tools(session: Session) -> list[str]:
    return [tool for tool, name in session.tool_names.items() if name not in session.root_facts["tools"]]


def discard_damaged_tools(session: Session, deep: bool) -> list[str]:
    """Remove the tools that are cut short, and return their names. With `deep`, the Python's files are hashed."""
    host, names, tools = session.host, session.tool_names, f"{session.root}/tools"
    given = names, len(host_tools.certificates(session.settings.mirrors)), deep
    call = f"importlib.import_module({own_code.copied_name(tools_main.__name__)!r}).main(*{given!r})\n"
    program = piped.importer(tools_main, compile_main, cut_files) + call
    code, output = _shell(host, f"cd {quote(tools)} && {quote(tools)}/{names['python']} -", program.encode())
    if code in KILLED_CODES:
        raise GpurigError(f"cannot check gpurig's tools on {host.name}", KILLED)
    whole = re.findall(rf"{tools_main.WHOLE}(\w+)", output)
    if damaged := [name for tool, name in names.items() if tool not in (*whole, *missing_tools(session))]:
        host.say(f"gpurig's tools in {tools} are damaged")
        _must(host, "remove damaged tools", f"cd {quote(tools)} && rm -f {join(damaged)}")
    return damaged


def adopt_moved_runtime(session: Session) -> None:
    """gpurig's Python works from any folder. Only the script that starts it names the former root."""
    session.host.say(f"{session.root} was copied or moved from {session.root_facts['moved_from']}")
    _push(session.host, session.root, host_tools.RUNTIME, _PYTHON.encode(), "755")


def bootstrap(session: Session, arch: str) -> None:
    host, path, missing, names = session.host, session.root, missing_tools(session), session.tool_names
    host.say(f"setting up gpurig's tools under {path}")
    if "certificates" in missing:
        _push(host, path, names["certificates"], host_tools.certificates(session.settings.mirrors), "644")
    if "micromamba" in missing:
        _push(host, path, names["micromamba"], session.supplier.micromamba(arch).read_bytes(), "755")
    if "python" in missing:
        _install_runtime(session, arch)
    if "uv" in missing:
        wheel = f"{names['uv']}.{uuid.uuid4().hex[:8]}.whl"
        _push(host, path, wheel, session.supplier.uv_wheel(arch).read_bytes(), "644")
        command = f'cd {quote(path)}/tools && "$PWD"/{names["python"]} - {wheel} {names["uv"]}'
        _must(host, "unpack uv", command, _EXTRACT_UV.encode())
