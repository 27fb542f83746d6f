"""The text of the activation scripts, which bash, zsh and dash all read alike."""

from __future__ import annotations

from collections.abc import Sequence
from shlex import quote

from ..base.root_paths import ROOT_MARKER
from . import sitehook
from .sitehook import DRIVER_LIBRARY, FOREIGN_LIBRARIES

HOOK = "~gpurig.sh"
"""conda runs its activation scripts in order of name, and this one must have the last word."""

SITE_MODULE = "_gpurig_site.py"
GUEST_MODULE = "_gpurig_guest.py"
FIRST_FOR_GUESTS = 3
"""The first revision of the site hook that serves other users."""

_HEADER = "# Written by gpurig. Put your own settings under `env` in the stack.\n"

DEACTIVATE = (
    _HEADER
    + r"""if [ -n "${_GPURIG_BIN:-}" ]; then
    _gpurig_rest=":$PATH:"
    case $_gpurig_rest in
    *":$_GPURIG_BIN:"*) _gpurig_rest="${_gpurig_rest%%":$_GPURIG_BIN:"*}:${_gpurig_rest#*":$_GPURIG_BIN:"}" ;;
    esac
    _gpurig_rest=${_gpurig_rest#:}
    export PATH="${_gpurig_rest%:}"
fi
_gpurig_rest=${_GPURIG_SET:-}
while [ -n "$_gpurig_rest" ]; do
    _gpurig_name=${_gpurig_rest%% *}
    _gpurig_rest=${_gpurig_rest#* }
    if eval "[ -n \"\${_GPURIG_OLD_$_gpurig_name+x}\" ]"; then
        eval "export $_gpurig_name=\"\$_GPURIG_OLD_$_gpurig_name\""
    else
        unset "$_gpurig_name"
    fi
    unset "_GPURIG_OLD_$_gpurig_name"
done
unset _GPURIG_SET _GPURIG_BIN _gpurig_rest _gpurig_name
hash -r 2>/dev/null || true
"""
)

_SETTER = r"""# _gpurig_set NAME [VALUE] sets or unsets a variable, and keeps its old value for deactivation.
_gpurig_set() {
    case " ${_GPURIG_SET:-}" in
    *" $1 "*) ;;
    *)
        if eval "[ -n \"\${$1+x}\" ]"; then eval "export _GPURIG_OLD_$1=\"\$$1\""; fi
        export _GPURIG_SET="${_GPURIG_SET:-}$1 "
        ;;
    esac
    if [ $# -eq 2 ]; then export "$1=$2"; else unset "$1"; fi
}
"""

_LIBRARIES = r"""
# Another CUDA on LD_LIBRARY_PATH would shadow this one. A folder that also holds the driver stays, behind ours.
_gpurig_rest="${LD_LIBRARY_PATH:-}:" _gpurig_kept='' _gpurig_own=''
while [ -n "$_gpurig_rest" ]; do
    _gpurig_dir=${_gpurig_rest%%:*}
    _gpurig_rest=${_gpurig_rest#*:}
    [ -n "$_gpurig_dir" ] || continue
    case $(command ls "$_gpurig_dir/" 2>/dev/null || true) in
    FOREIGN)
        [ -e "$_gpurig_dir/DRIVER" ] || continue
        _gpurig_own=$(find NVIDIA -mindepth 2 -maxdepth 2 -name lib 2>/dev/null | sort | tr '\n' : || true)
        ;;
    esac
    _gpurig_kept="$_gpurig_kept$_gpurig_dir:"
done
_gpurig_kept=$_gpurig_own$_gpurig_kept
if [ -n "$_gpurig_kept" ]; then _gpurig_set LD_LIBRARY_PATH "${_gpurig_kept%:}"; else _gpurig_set LD_LIBRARY_PATH; fi
unset _gpurig_rest _gpurig_kept _gpurig_own _gpurig_dir _gpurig_jit
"""


def _deactivate_line(prefix: str) -> str:
    return f". {quote(f'{prefix}/etc/conda/deactivate.d/{HOOK}')}"


def hook(config: sitehook.SiteConfig, revision: int) -> str:
    """The settings themselves. `conda activate` runs this, and so does activate.sh."""
    prefix = config["prefix"]
    lines = [_HEADER + _deactivate_line(prefix), _SETTER]
    flags = "-I -S -X utf8" if "PYTHONUTF8" in config["defaults"] and not prefix.isascii() else "-I -S"
    script = f"{quote(prefix + '/bin/python')} {flags} {quote(config['site'] + '/' + SITE_MODULE)}"
    if serves_guests := revision >= FIRST_FOR_GUESTS:
        marker = quote(f"{config['root']}/{ROOT_MARKER}")
        lines.append("# Another user than the root's owner gets folders of their own.\n_gpurig_guest=")
        lines.append(f"[ -O {marker} ] || [ ! -e {marker} ] || _gpurig_guest=$({script} {sitehook.AS_GUEST}) || return")
    lines.append('_gpurig_set HF_TOKEN_PATH "${HF_TOKEN_PATH:-${HF_HOME:-${HOME:-}/.cache/huggingface}/token}"')
    ask = f'{script} "$$" 2>/dev/null'
    lines.append(f'_gpurig_jit=$({ask}) || _gpurig_jit={quote(config["jit"])}/"$(uname -n)"')
    lines += [f'_gpurig_set {name} "$_gpurig_jit/{folder}"' for name, folder in config["per_host"].items()]
    lines += [f"_gpurig_set {name}" for name in config["unset"]]
    lines += [f"_gpurig_set {name} {quote(value)}" for name, value in {**config["defaults"], **config["fixed"]}.items()]
    lines += ['eval "$_gpurig_guest"\nunset _gpurig_guest'] * serves_guests
    foreign = " | ".join(f"*{name}*" for name in FOREIGN_LIBRARIES)
    libraries = _LIBRARIES.replace("FOREIGN", foreign).replace("DRIVER", DRIVER_LIBRARY)
    lines.append(libraries.replace("NVIDIA", quote(config["site"] + "/nvidia")))
    lines.append(f'export _GPURIG_BIN={quote(prefix + "/bin")}\nexport PATH="$_GPURIG_BIN:$PATH"')
    lines.append("hash -r 2>/dev/null || true\n")
    return "\n".join(lines)


def activate(prefix: str, package_scripts: Sequence[str], revision: int) -> str:
    """What `conda activate` does, without conda."""
    lines = [_HEADER + "# Source this file in bash or zsh. `gpurig_deactivate` undoes it."]
    if package_scripts:
        lines.append(f"_gpurig_conda=${{CONDA_PREFIX:-}}\nexport CONDA_PREFIX={quote(prefix)}")
        lines += [f". {quote(script)}" for script in package_scripts]
        lines.append('if [ -n "$_gpurig_conda" ]; then CONDA_PREFIX=$_gpurig_conda; else unset CONDA_PREFIX; fi')
    lines.append(f". {quote(f'{prefix}/etc/conda/activate.d/{HOOK}')}" + " || return" * (revision >= FIRST_FOR_GUESTS))
    lines.append(f"_gpurig_set CONDA_PREFIX {quote(prefix)}")
    lines.append(f"gpurig_deactivate() {{\n    {_deactivate_line(prefix)}\n}}\n")
    return "\n".join(lines)
