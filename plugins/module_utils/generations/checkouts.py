"""How a source's checkout stands against its locked commit, and the way back to it. Looking writes nothing."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..base.errors import GpurigError
from ..contract.context import Context
from ..contract.lock import LockedSource
from ..install.sources import folder_of

AUTHOR = "gpurig@invalid"


@dataclass
class Checkout:
    context: Context
    entry: LockedSource

    @property
    def folder(self) -> Path:
        return folder_of(self.context, self.entry)

    def git(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        own = self.context.prefix / "bin" / "git"
        argv = [str(own) if own.exists() else "git", "--no-optional-locks", "--no-pager"]
        argv += ["-c", "user.name=gpurig", "-c", f"user.email={AUTHOR}", *arguments]
        env = {"PATH": os.defpath, "GIT_CEILING_DIRECTORIES": str(self.folder.parent), "GIT_NO_LAZY_FETCH": "1"}
        try:
            return subprocess.run(
                argv, env=env, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, check=False
            )
        except OSError as error:
            return subprocess.CompletedProcess(argv, 127, b"", str(error).encode())

    def _must(self, *arguments: str) -> None:
        if (done := self.git(*arguments)).returncode != 0:
            raise self._stuck(done.stderr.decode(errors="replace"))

    def _stuck(self, cause: str) -> GpurigError:
        hint = "move the folder away, and apply again: that makes a fresh checkout"
        return GpurigError(f"cannot take {self.folder} back to its locked commit", cause, hint)

    @cached_property
    def base(self) -> str | None:
        """The commit that gpurig left it at: the locked one, or its child that holds the stack's patches."""
        if not self.entry["patches"]:
            return str(self.entry["commit"])
        listed = self.git("rev-list", "--parents", "--reflog", "HEAD", f"--author={AUTHOR}").stdout.decode()
        rows = [row.split() for row in listed.splitlines()]
        return next((row[0] for row in reversed(rows) if row[1:] == [self.entry["commit"]]), None)

    @property
    def head(self) -> str | None:
        return self.git("rev-parse", "--verify", "--quiet", "HEAD").stdout.decode().strip() or None

    def changes(self) -> bytes:
        """What people have changed or committed since it was made, as a diff."""
        base = self.base or self.entry["commit"]
        return self.git("diff-index", "--patch", "--binary", "--ignore-submodules", base).stdout

    def changed_paths(self) -> list[str]:
        return self._paths("diff-index", "--name-only", "-z", self.base or self.entry["commit"])

    def fault(self) -> dict[str, str] | None:
        """Uncommitted edits are normal work, unless the environment holds a copy that was built without them."""
        about = {"name": self.entry["name"], "folder": str(self.folder)}
        expected, head = f"commit {self.entry['commit'][:12]}", self.head
        if head is None or head != self.base:
            actual = f"commit {head[:12]}" if head else "no commit that git can read"
            return {**about, "kind": "source_commit", "expected": expected, "actual": actual}
        if self.entry["package"] and not self.entry["editable"] and self.changes():
            return {**about, "kind": "source_edited", "expected": expected, "actual": "uncommitted edits"}
        return None

    def _paths(self, *arguments: str) -> list[str]:
        return [os.fsdecode(path) for path in self.git(*arguments).stdout.split(b"\0") if path]

    def _reveal_edits(self) -> None:
        """git overwrites a file that it was told to take for unchanged, and leaves it out of a stash."""
        rows = self._paths("ls-files", "-v", "-z")
        for path in (row[2:] for row in rows if row[0] in "hsS" and os.path.lexists(self.folder / row[2:])):
            for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
                self._must("update-index", flag, "--", path)

    def _require_stashable(self) -> None:
        """A stash deletes, and does not save, what stands where git wants a file or one of its folders."""
        for row in self._paths("ls-tree", "-r", "-t", "-z", "HEAD"):
            path = self.folder / row.partition("\t")[2]
            is_folder = path.is_dir() and not path.is_symlink()
            if os.path.lexists(path) and is_folder == (row.split()[1] == "blob"):
                raise self._stuck(
                    f"{path} is a {'folder' if is_folder else 'file or a link'} now, which git would delete"
                )

    def restore(self, label: str) -> None:
        """Go back. Commits stay on the branch `label`, and edits that cannot come along stay in git's stash."""
        if self.base is None or self.head is None:
            raise self._stuck("git no longer has that commit there")
        if (self.folder / ".git").is_symlink() or not (self.folder / ".git").is_dir():
            raise self._stuck("its .git leads to another repository")
        self._reveal_edits()
        if self.head != self.base:
            self._must("branch", "--force", label, "HEAD")
        back = ("checkout", "--quiet", "--no-overwrite-ignore", "--detach", self.base, "--")
        keeps_edits = self.entry["editable"] or not self.entry["package"]
        if not keeps_edits or self.git(*back).returncode != 0:
            self._require_stashable()
            self._must("stash", "push", "--quiet", "--message", label)
            self._must(*back)


def present(context: Context) -> list[Checkout]:
    """The lock's checkouts that exist. People's own working trees are not among them."""
    found = (Checkout(context, entry) for entry in context.lock["sources"] if not entry.get("path"))
    return [checkout for checkout in found if checkout.folder.is_dir()]


def strayed(context: Context) -> list[dict[str, str]]:
    return [fault for checkout in present(context) if (fault := checkout.fault())]
