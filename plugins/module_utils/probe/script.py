"""The probe's half on the host: one POSIX sh script that only reads, and leaves every judgement to the parser."""

from __future__ import annotations

import shlex

from ..base.errors import InputError
from ..base.root_paths import ROOT_MARKER
from .output import MARK

AUTODL_DISK = "/root/autodl-tmp"

# `limited` is why nothing can hang the script. The command writes into a pipe of its own, so one that survives SIGKILL
# holds neither the script's stdout nor the SSH session, and the reader stops at a closing line, not at the pipe's end.
_COMMON = r"""
say() { printf '%s %s %s\n' "$mark" "$1" "$2"; }

tag() {
    while IFS= read -r line || [ -n "$line" ]; do
        case $line in
            '') ;;
            "$mark "*) say "$1.end" "${line#* }"; break ;;
            *) say "$1" "$line" ;;
        esac
    done
}

limited() {
    section=$1 seconds=$2
    shift 2
    (
        sleep "$seconds" >/dev/null &
        timer=$!
        (
            "$@" 2>&1 &
            job=$!
            trap 'kill -9 $job; exit' TERM
            wait $job
            printf '\n%s %s\n' "$mark" $?
            kill -9 $timer
        ) &
        runner=$!
        if wait $timer; then
            printf '\n%s timeout %s\n' "$mark" "$seconds"
            kill $runner
        fi
    ) | tag "$section"
}

files() { grep -s '' /dev/null "$@"; }

identity() {
    uid=$(id -u)
    user=$(id -un) || user=${USER:-$uid}
    home=${HOME:-$(getent passwd "$uid" | cut -d: -f6)}
    system=$(uname -s)
    say user "$user"
    say home "$home"
    say system "$system"
    say uname "$(uname -nrm)"
    [ -d "$autodl" ] && say autodl yes
    (PATH=$users_path; command -v sbatch) >/dev/null && say slurm yes
    for name in CUDA_VISIBLE_DEVICES SLURM_JOB_ID SLURM_JOB_GPUS SLURM_STEP_GPUS PBS_JOBID LSB_JOBID; do
        eval "[ -n \"\${$name+set}\" ] && say env \"$name=\$$name\""
    done
    files /proc/self/cgroup /proc/loadavg /sys/devices/system/cpu/online | tag file
}
"""

_GPUS = r"""
query() { limited "$1" "$smi_timeout" "$smi" "$2" --format=csv,noheader,nounits ${cards:+-i "$cards"}; }

apps() { query apps --query-compute-apps=gpu_uuid,pid; }

# One lost card fails the whole query on many drivers, while the others still answer when asked one by one.
cards_one_by_one() {
    index=0 good=
    while [ $index -lt 64 ]; do
        cards=$index
        answer=$(query "card.$index" "$basics")
        printf '%s\n' "$answer"
        case $answer in
            *'Unable to determine'*) ;;
            *"$mark card.$index $index, "*) good=${good:+$good,}$index ;;
            *) break ;;
        esac
        index=$((index + 1))
    done
    cards=$good
}

gpus() {
    limited module "$smi_timeout" cat /proc/driver/nvidia/version &
    for device in /sys/bus/pci/devices/*; do
        read -r vendor <"$device/vendor" || continue
        pci=yes
        [ "$vendor" = 0x10de ] && read -r class <"$device/class" && say nvidia_pci "$class"
    done
    say pci "$pci"

    rest=$PATH:/usr/lib/wsl/lib:/usr/local/nvidia/bin:
    while [ -n "$rest" ] && [ -z "$smi" ]; do
        file=${rest%%:*}/nvidia-smi rest=${rest#*:}
        if [ ! -f "$file" ]; then continue
        elif [ ! -s "$file" ]; then say smi_empty "$file"
        elif [ ! -x "$file" ]; then say smi_denied "$file"
        else smi=$file
        fi
    done
    [ -n "$smi" ] || { wait; return; }

    # One unknown field fails a whole query, so the first has only old ones. It goes alone: a wedged driver then
    # keeps one process, not seven.
    basics=--query-gpu=index,uuid,name,driver_version,memory.total,memory.used
    answer=$(query cards "$basics")
    printf '%s\n' "$answer"
    case $answer in
        *"$mark cards.end timeout"*) ;;
        *'Unable to determine'*) cards_one_by_one ;;
    esac
    case $answer in
        *'.end timeout'*) ;;
        *)
            query capability --query-gpu=uuid,compute_cap &
            query utilization --query-gpu=uuid,utilization.gpu &
            query mig --query-gpu=uuid,mig.mode.current &
            apps &
            limited list "$smi_timeout" "$smi" -L &
            limited banner "$smi_timeout" "$smi" ${cards:+-i "$cards"} &
            ;;
    esac
    wait
}
"""

_LIMITS = r"""
compilers() {
    getconf GNU_LIBC_VERSION || ldd --version
    [ "$system" = Linux ] || return
    printf 'gcc '
    gcc -dumpfullversion -dumpversion
    echo
    nvcc --version || "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc" --version
}

# Every level from our own cgroup up to the mount can set a limit. In a container the mount starts below the real top.
cgroup_levels() {
    top=${1%/} mount=$2 controller=$3
    while IFS=: read -r _ controllers path; do
        case ,$controllers, in *,"$controller",*) ;; *) continue ;; esac
        path=${path#"$top"}
        while :; do
            path=${path%/}
            for name in cpu.max cpu.cfs_quota_us cpu.cfs_period_us memory.max memory.high memory.current \
                memory.limit_in_bytes memory.usage_in_bytes memory.stat; do
                [ -f "$mount$path/$name" ] && set -- "$@" "$mount$path/$name"
            done
            case $path in */*) path=${path%/*} ;; *) break ;; esac
        done
    done </proc/self/cgroup
    shift 3
    grep -sE '^([-0-9]|max|(total_)?(in)?active_file|hierarchical_memory_limit)' /dev/null "$@"
}

limits() {
    grep -hsE '^(MemTotal|MemAvailable|MemFree|Cpus_allowed_list):' /proc/meminfo /proc/self/status | tag status
    say processors "$(getconf _NPROCESSORS_ONLN)"
    say shm "$(stat -f -c '%S %b' /dev/shm)"
    grep -s ' - cgroup' /proc/self/mountinfo | while read -r _ _ _ top mount rest; do
        case $rest in *' - cgroup2 '*) cgroup_levels "$top" "$mount" '' ;; esac
        for wanted in cpu memory; do
            case $rest, in *,$wanted,*) cgroup_levels "$top" "$mount" $wanted ;; esac
        done
    done | tag cgroup
}
"""

_DISKS = r"""
# Root or nobody may own it too: administrators make such folders, and NFS squashes owners. Another user may not.
mine() {
    [ -d "$1" ] && [ -w "$1" ] || return
    [ -O "$1" ] && return
    case $(stat -L -c %u "$1") in 0 | 99 | 65534 | 4294967294) ;; *) return 1 ;; esac
}

measure() {
    cd -P "$1" && echo "searchable yes"
    printf 'real %s\n' "$(cd -P "$1" && pwd -P || printf %s "$1")"
    stat -f -c 'statfs %S %b %a %c %d %f' "$1" || df -Pk "$1" | sed 's/^/df /'
    if command -v lfs >/dev/null; then lfs quota -q -u "$uid" "$1" | sed 's/^/lfs /'; fi
}

describe_root() {
    printf 'root %s\n' "$1"
    near=$1
    while [ ! -e "$near" ] && [ ! -L "$near" ] && [ -n "$near" ]; do near=${near%/*}; done
    near=${near:-/}
    [ -d "$1" ] && echo "exists yes"
    [ -d "$near" ] && [ -w "$near" ] && echo "writable yes"
    [ -f "$1/$root_marker" ] && mine "$1" && echo "marked $(date -r "$1/$root_marker" +%s)"
    [ ! -f "$1/$root_marker" ] || [ -O "$1/$root_marker" ] || echo "owner $(stat -L -c %U "$1/$root_marker")"
    [ ! -d "$near" ] || [ -x "$near" ] || printf 'closed %s %s\n' "$(stat -L -c %U "$near")" "$near"
    for tool in "$1"/tools/*; do
        [ -s "$tool" ] || [ -d "$tool" ] || continue
        # The first form of gpurig's Python names its root. In a copy, it would run the original's.
        case ${tool##*/} in python-[0-9])
            origin=$(sed -n "2s|^TMPDIR='\{0,1\}\(/.*\)/tmp'\{0,1\} exec .*|\1|p" "$tool")
            [ -z "$origin" ] || [ "$origin" -ef "$1" ] || { printf 'origin %s\n' "$origin"; continue; }
        esac
        printf 'tool %s\n' "${tool##*/}"
    done
    measure "$near"
}

describe_place() {
    [ -d "$1" ] || return
    own=
    for folder in "$1/$user" "$1/home/$user" "$1/users/$user" "$1/user/$user" "$1"; do
        if [ -f "$folder/gpurig/$root_marker" ] && mine "$folder/gpurig"; then own=$folder; break; fi
        [ -z "$own" ] && [ "$folder" != "$1" ] && mine "$folder" && own=$folder
    done
    if [ -z "$own" ] && [ -w "$1" ]; then
        if [ -O "$1" ] && [ "$uid" != 0 ]; then own=$1
        elif [ ! -e "$1/$user" ] && [ ! -L "$1/$user" ]; then own=$1/$user
        fi
    fi
    if [ -n "$own" ]; then describe_root "$own/gpurig"; else measure "$1"; fi
}

quietly() { "$@" 2>/dev/null; }

# Each path is looked at in a job of its own, so that any number of dead mounts costs one time limit.
survey() {
    case $seen in *"<$2>"*) return ;; esac
    seen="$seen<$2>" count=$((count + 1))
    say place "$count $2"
    limited "place.$count" "$disk_timeout" quietly "$1" "$2" &
}

disks() {
    case $root in
        '') ;;
        '~' | '~/'*) root=${home%/}${root#?} ;;
        /*) ;;
        *) root=${PWD%/}/$root ;;
    esac
    [ -n "$root" ] && limited root "$disk_timeout" quietly describe_root "$root" &
    command -v quota >/dev/null && limited quota "$disk_timeout" quota -u -v -w -p &

    seen="<$home>" count=0
    survey describe_root "${home%/}/gpurig"
    [ -d "$autodl" ] && seen="$seen<$autodl>" && survey describe_root "$autodl/gpurig"
    survey measure /
    for mount in /data*; do
        [ "$mount" = '/data*' ] || survey describe_place "$mount"
    done
    while read -r _ _ _ _ mount rest; do
        case ${rest#* - } in
            'tmpfs '* | 'devtmpfs '* | 'ramfs '* | 'squashfs '* | 'nsfs '* | 'proc '* | 'sysfs '* | cgroup*) continue ;;
        esac
        case $mount in *\\*) mount=$(printf '%s\n' "$mount" | sed 's/\\040/ /g') ;; esac
        case $mount/ in
            "$home"/* | /home/data*) ;;
            /proc/* | /sys/* | /dev/* | /run/* | /boot/* | /efi/* | /etc/* | /usr/* | /lib/* | /snap/*) continue ;;
            /var/lib/* | /var/snap/* | /home/?*/*) continue ;;
        esac
        survey describe_place "$mount"
    done </proc/self/mountinfo
    wait
    # Last, because looking at a path can make the automounter mount it.
    grep -sv ' /var/lib/\(docker\|kubelet\)/[^ ]* r[ow]' /proc/self/mountinfo | tag mount
    ls -l /sys/dev/block/ | grep /usb | tag usb
}
"""

_EVERYTHING = """
gpus &
limited compilers "$disk_timeout" quietly compilers &
limits &
disks &
wait
"""


def script(
    root: str | None = None, *, smi_timeout: int = 30, disk_timeout: int = 10, gpus_only: bool = False, own: str = ""
) -> str:
    """The text to feed to `sh`. `root` may start with ~/, and need not exist. `own` may define functions anew."""
    root = root or ""
    if any(character in root for character in "\n\r\0"):
        raise InputError(f"cannot use {root!r} as the root", "it holds a line break or a NUL", "choose a plainer path")
    if root.startswith("~") and root.split("/")[0] != "~":
        raise InputError(f"cannot use {root} as the root", "~NAME is not expanded", "write ~/ or the whole path")
    settings = {
        "mark": MARK,
        "root": root.rstrip("/") or root[:1],
        "root_marker": ROOT_MARKER,
        "autodl": AUTODL_DISK,
        "smi_timeout": str(smi_timeout),
        "disk_timeout": str(disk_timeout),
    }
    # The parentheses make sh read all of it before it runs any, and keep its settings from a script that follows.
    return "\n".join(
        [
            "(",
            "set +efu",
            "exec </dev/null 2>/dev/null",
            "users_path=$PATH",
            'export LC_ALL=C PATH="${PATH:+$PATH:}/usr/bin:/bin"',
            "unset smi cards pci CDPATH",
            *(f"{name}={shlex.quote(value)}" for name, value in settings.items()),
            _COMMON,
            _GPUS,
            "" if gpus_only else _LIMITS + _DISKS,
            own,
            "echo",
            "say begin yes",
            "identity",
            "gpus" if gpus_only else _EVERYTHING,
            "say finished yes",
            ")\n",
        ]
    )
