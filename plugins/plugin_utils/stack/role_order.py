"""Which roles fill a generation, in which order, for a lock and a choice of tags."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile

from ...module_utils.base.errors import InputError
from ...module_utils.contract.lock import Lock

_WHEELS = ("torch", "vllm", "sglang")
_BASE = ("conda_env", "cuda_toolkit", *_WHEELS)
ORDER = (*_BASE, "flash_attn", "cuda_extension", "model", "packages", "dataset", "smoke_run")
# A role proves what it installs, so its tag also brings the roles without which that proof would fail.
_COMPILING = ("conda_env", "cuda_toolkit", "torch")
_NEEDS = {
    "cuda_toolkit": ("conda_env",),
    "torch": ("conda_env", "cuda_toolkit"),
    "vllm": ("conda_env",),
    "sglang": ("conda_env",),
    "flash_attn": _COMPILING,
    "cuda_extension": _COMPILING,
    "packages": ORDER[: ORDER.index("packages")],
    "dataset": ORDER[: ORDER.index("dataset")],
    "smoke_run": ORDER,
}


def unknown_tag(tags: Collection[str]) -> InputError | None:
    """Ansible takes such a tag, does nothing, and reports success."""
    known = (*ORDER, "stack", "all", "tagged", "untagged", "always", "never")
    if not (unknown := sorted(set(tags) - set(known))):
        return None
    close = difflib.get_close_matches(unknown[0], ORDER, n=1)
    hint = f"did you mean {close[0]}?" if close else f"the tags are {', '.join(ORDER)}"
    return InputError(f"no role of gpurig has the tag {unknown[0]!r}", hint=hint)


def roles_for(lock: Lock, tags: Collection[str], skipped: Collection[str]) -> tuple[list[str], bool]:
    """The roles to run, and whether the run may switch: choosing roles by tag only fills the candidate."""
    plan = lock["plan"]
    parts = {
        "cuda_toolkit": plan["toolchain"],
        **{part: plan[part] for part in ("torch", "vllm", "sglang", "flash_attn")},
        "cuda_extension": [each for each in lock["extensions"] if each["name"] != "flash-attn"],
        "model": lock["models"],
        "dataset": lock.get("datasets"),
        "smoke_run": lock["smoke_run"],
    }
    present = [role for role in ORDER if parts.get(role, True)]
    chosen = [tag for tag in tags if tag in ORDER]
    # Only a preparation step needs the environment.
    needs = _NEEDS if any(each["prepare"] for each in lock.get("datasets", [])) else {**_NEEDS, "dataset": ()}
    wanted = {role for tag in chosen for role in (tag, *needs.get(tag, ()))} if chosen else set(ORDER)
    roles = [role for role in present if role in wanted and role not in skipped]
    return roles, not chosen and roles == present


def checked_together(roles: Sequence[str]) -> list[str]:
    """The roles before the first build, download or training. Their checks run side by side, after the last of them."""
    return list(takewhile((*_BASE, "packages").__contains__, roles))


def left_to_packages(together: Sequence[str], before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """A pip, a torch or an engine that stays is only linked, and needs no step of its own where `packages` follows."""
    staying = [name for name in ("pip", *_WHEELS) if before.get(f"python {name}") == after.get(f"python {name}")]
    return staying if "packages" in together else []


def installing(together: Sequence[str], before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """The roles that need steps of their own."""
    left = left_to_packages(together, before, after)
    return [role for role in together if role not in left]
