"""Reads the disks that the script surveyed, and chooses the default root."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass

from .facts import Disk, RootFacts
from .limits import least
from .output import Output, number
from .script import AUTODL_DISK

_IN_MEMORY = {"tmpfs", "ramfs", "devtmpfs"}
# An environment needs links and modes, which these lack. So do most FUSE mounts, object stores above all.
_FOREIGN = {"vfat", "exfat", "msdos", "ntfs", "ntfs3", "fuseblk", "cifs", "smb3", "drvfs", "vboxsf", "autofs"}
_POSIX_FUSE = {"fuse.ceph-fuse", "fuse.glusterfs", "fuse.juicefs", "fuse.mergerfs", "fuse.fuse-overlayfs"}
_PASSING_PATH = re.compile(r"^/(var|media|run|mnt/resource|mnt/wslg?)/|/te?mp/|scratch|ephemeral", re.IGNORECASE)
# Two mounts of one device differ by a few blocks from moment to moment, and that must not send the root home.
_HOME_HANDICAP = 0.9


@dataclass(frozen=True)
class _Mount:
    path: str
    device: str
    fstype: str
    source: str
    options: list[str]


@dataclass(frozen=True)
class _Place:
    """A path that the script looked at, and the root that the user could have there."""

    root: RootFacts | None
    disk: Disk
    mount: _Mount | None
    marked_at: int | None


def _unescape(text: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), text)


def _mounts(output: Output) -> list[_Mount]:
    mounts = []
    for line in output.lines("mount"):
        before, __, after = (part.split(" ") for part in line.partition(" - "))
        if len(before) >= 6 and len(after) >= 2:
            mounts.append(_Mount(_unescape(before[4]), before[2], after[0], _unescape(after[1]), before[5].split(",")))
    return mounts


def _inside(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


def _mount_of(path: str, mounts: list[_Mount]) -> _Mount | None:
    # Of two mounts at one path, the later hides the earlier.
    holders = [mount for mount in reversed(mounts) if _inside(path, mount.path)]
    return max(holders, key=lambda mount: len(mount.path), default=None)


def _left(used: str, soft: str, hard: str, unit: int) -> int | None:
    """A limit of 0 means none. The soft one counts, since an environment outlives any grace period."""
    limit, taken = least([number(soft) or None, number(hard) or None]), number(used.strip("*[]"))
    return None if limit is None or taken is None else max(0, limit - taken) * unit


def _quota(output: Output, section: str, mount: _Mount | None) -> tuple[int | None, int | None]:
    """Both tools print: name, then used, soft, hard and grace for KiB, and the same four for files."""
    rows = [" ".join(_values(output, section, "lfs")).split()]
    if mount:
        rows += [words for words in map(str.split, output.lines("quota")) if words[:1] == [mount.source]]
    for words in rows:
        if len(words) >= 9:
            return _left(words[1], words[2], words[3], 1024), _left(words[5], words[6], words[7], 1)
    return None, None


def _values(output: Output, section: str, key: str) -> list[str]:
    return [line[len(key) + 1 :] for line in output.lines(section) if line.startswith(key + " ")]


def _disk(output: Output, section: str, mount: _Mount | None) -> Disk:
    quota_bytes, quota_inodes = _quota(output, section, mount)
    disk: Disk = {
        "mount": mount.path if mount else None,
        "fstype": mount.fstype if mount else None,
        "free_bytes": None,
        "total_bytes": None,
        "used_bytes": None,
        "free_inodes": None,
        "quota_free_bytes": quota_bytes,
        "quota_free_inodes": quota_inodes,
        "noexec": mount is not None and "noexec" in mount.options,
        "folder": None,
    }
    text = output.text(section)
    if statfs := re.search(r"^statfs (\d+) (\d+) (-?\d+) (-?\d+) (-?\d+) (\d+)$", text, re.MULTILINE):
        size, blocks, free, inodes, free_inodes, unused = map(int, statfs.groups())
        # A file system that does not count blocks or inodes (btrfs, many FUSE mounts) reports a total of zero.
        if blocks:
            disk["total_bytes"], disk["free_bytes"] = size * blocks, size * max(0, free)
            disk["used_bytes"] = size * max(0, blocks - unused)
        if inodes > 0 and free_inodes >= 0:
            disk["free_inodes"] = free_inodes
    elif df := re.search(r"^df .*?\s(\d+)\s+(\d+)\s+(\d+)\s+\d+%\s+(/.*)$", text, re.MULTILINE):
        disk["total_bytes"], disk["used_bytes"], disk["free_bytes"] = (int(each) * 1024 for each in df.groups()[:3])
        disk["mount"] = disk["mount"] or df[4]
    return disk


def _place(output: Output, section: str, mounts: list[_Mount]) -> _Place:
    found = output.pairs(section, " ")
    mount = _mount_of(found["real"], mounts) if "real" in found else None
    disk = _disk(output, section, mount)
    path = found.get("root")
    if path is None:
        return _Place(None, disk, mount, None)
    seconds = output.gave_up_after(section)
    hung = seconds is not None and disk["free_bytes"] is None
    writable = "writable" in found and "searchable" in found and not hung and not (mount and "ro" in mount.options)
    path = posixpath.normpath(path)
    if writable:
        disk["folder"] = posixpath.dirname(path)
    root: RootFacts = {
        "path": path,
        "exists": "exists" in found,
        "writable": writable,
        "tools": sorted(_values(output, section, "tool")),
        "disk": disk,
        "error": f"the file system of {path} did not answer within {seconds} s" if hung else None,
    }
    if "origin" in found:
        root["moved_from"] = found["origin"]
    if "owner" in found:
        root["owner"] = found["owner"]
    if "closed" in found:
        root["closed"] = found["closed"].split(" ", 1)
    return _Place(root, disk, mount, (number(found["marked"]) or 0) if "marked" in found else None)


def _room(disk: Disk) -> int:
    if least([disk["free_inodes"], disk["quota_free_inodes"]]) == 0:
        return 0
    return least([disk["free_bytes"], disk["quota_free_bytes"]]) or 0


class DiskSurvey:
    def __init__(self, output: Output, *, wsl: bool) -> None:
        self._output = output
        self._wsl = wsl
        self._home = posixpath.normpath(posixpath.join(output.text("home") or "/", "gpurig"))
        self._mounts = _mounts(output)
        self._paths = {f"place.{key}": path for key, path in output.pairs("place", " ").items()}
        self._places = [_place(output, section, self._mounts) for section in self._paths]

    def hung_paths(self) -> list[str]:
        return [path for section, path in self._paths.items() if self._output.gave_up_after(section) is not None]

    def disks(self) -> list[Disk]:
        by_mount: dict[str, Disk] = {}
        for place in sorted(self._places, key=lambda place: (not place.disk["folder"], self._is_home(place))):
            if place.disk["mount"]:
                by_mount.setdefault(place.disk["mount"], place.disk)
        return [by_mount[mount] for mount in sorted(by_mount)]

    def root(self) -> RootFacts | None:
        if self._output.ran("root"):
            return _place(self._output, "root", self._mounts).root
        roots = [(place, place.root) for place in self._places if place.root]
        if marked := [(place.marked_at, root["path"], root) for place, root in roots if place.marked_at is not None]:
            return min(marked, key=lambda entry: entry[:2])[2]
        by_path = {root["path"]: root for __, root in roots}
        autodl = by_path.get(f"{AUTODL_DISK}/gpurig")
        if autodl and autodl["writable"]:
            return autodl
        fit = [place for place, root in roots if root["writable"] and self._lasts(place, root["path"])]
        return max(fit, key=self._score).root if fit else by_path.get(self._home)

    def _is_home(self, place: _Place) -> bool:
        return place.root is not None and place.root["path"] == self._home

    def _score(self, place: _Place) -> float:
        return _room(place.disk) * (_HOME_HANDICAP if self._is_home(place) else 1)

    def _lasts(self, place: _Place, path: str) -> bool:
        mount = place.mount
        if mount is None or place.disk["noexec"] or mount.fstype in _IN_MEMORY | _FOREIGN:
            return False
        if mount.fstype.split(".")[0] == "fuse" and mount.fstype not in _POSIX_FUSE:
            return False
        if self._wsl and mount.fstype in ("9p", "virtiofs"):
            return False
        if f" {mount.device} -> " in self._output.text("usb"):
            return False
        shared_part = path.replace(f"/{self._output.text('user')}/", "/")
        return self._is_home(place) or not any(map(_PASSING_PATH.search, (shared_part, mount.path + "/")))
