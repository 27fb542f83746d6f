"""The processes on each card, with their users, commands and runs. It is part of the probe, so it needs no Python."""

from __future__ import annotations

import re
import shlex
from typing import TypedDict

from ..base.secret_text import command_without_secrets
from ..base.terminal import printable
from .output import Output, number

# In hex, with its mark, it must fit one write to a pipe that other jobs write to as well.
_COMMAND_BYTES = 1800

# A command line is somebody else's text, and travels as hex so that it cannot pass for a line of the probe's.
# A run's supervisor adopts all its orphans, and has the run's folder in its own command line, which anyone can read.
FUNCTIONS = (
    f"command_bytes={_COMMAND_BYTES}\n"
    + r"""
read_status() {
    group= parent= owner=
    while read -r key value _; do
        case $key in Tgid:) group=$value ;; PPid:) parent=$value ;; Uid:) owner=$value; break ;; esac
    done <"/proc/$1/status"
}

process() {
    read_status "$1"
    # In a container, nvidia-smi gives the outer numbers. One of those may be a thread's here.
    [ "$group" = "$1" ] || return
    printf 'user %s\n' "$(id -un "$owner" || echo "$owner")"
    printf 'command %s\n' "$(od -An -v -tx1 -N "$command_bytes" "/proc/$1/cmdline" | tr -d ' \n')"
    set -- "/proc/$1/environ"
    while [ "${parent:-0}" -gt 1 ] && [ $# -lt 64 ]; do
        set -- "$@" "/proc/$parent/cmdline"
        read_status "$parent"
    done
    cat "$@" | tr '\n\000' '?\n' | sed -n -e 's|^GPURIG_RUN_DIR=.*/runs/\([^/]*\)$|run \1|p' \
        -e 's|^/.*/runs/\([^/]*\)/\.gpurig/code$|run \1|p'
}

apps() {
    grep ' @gpurig/' /proc/net/unix | tag lease
    answer=$(query apps --query-compute-apps=gpu_uuid,pid,used_memory)
    printf '%s\n' "$answer"
    printf '%s\n' "$answer" | {
        while IFS=' ,' read -r _ _ _ pid _; do
            case $pid in '' | *[!0-9]*) continue ;; esac
            case $asked in *" $pid "*) continue ;; esac
            asked="$asked $pid "
            # Reading the memory of a process that is stuck in the driver blocks.
            limited "process.$pid" 2 eval "process $pid 2>/dev/null" &
        done
        wait
    }
}
"""
)


class CardHolder(TypedDict):
    """Whatever the host hides, as a container does, is None. So is `pid` for a run that has only leased the card."""

    pid: int | None
    user: str | None
    command: str | None
    """For reading: secrets are hidden, and control characters are spelt out."""
    run: str | None
    memory_mib: int | None


def shown_command(words: list[str]) -> str:
    return printable(shlex.join(command_without_secrets(words)).replace("'****'", "****"))


def _command(digits: str) -> str | None:
    if not re.fullmatch(r"(?:[0-9a-f]{2})+", digits):
        return None
    data = bytes.fromhex(digits)
    text = data.decode(errors="backslashreplace")
    is_cut = len(data) == _COMMAND_BYTES and not text.endswith("\0")
    # Half a token no longer looks like one.
    words = (text[: max(text.rfind("\0"), text.rfind(" "), 0)] if is_cut else text).rstrip("\0").split("\0")
    # A program that sets its title, as Ray and vLLM do, leaves one word.
    words = words[0].split() if len(words) == 1 else words
    return (shown_command(words) + " ..." * is_cut).strip() or None


def leased(output: Output) -> set[str]:
    """The UUIDs of the cards on which any user's gpurig has a lease, which is an abstract socket."""
    return {line.rpartition("/")[2] for line in output.lines("lease")}


def read(output: Output) -> dict[str, list[CardHolder]]:
    """By each card's UUID, from a probe that was given `FUNCTIONS`."""
    found: dict[str, list[CardHolder]] = {}
    for line in output.lines("apps"):
        uuid, pid, memory = [*line.split(","), "", ""][:3]
        if uuid.startswith("GPU-"):
            about = output.pairs(f"process.{number(pid)}", " ")
            holder: CardHolder = {
                "pid": number(pid),
                "user": printable(about.get("user", "")) or None,
                "command": _command(about.get("command", "")),
                "run": printable(about.get("run", "")) or None,
                "memory_mib": number(memory),
            }
            found.setdefault(uuid, []).append(holder)
    return found
