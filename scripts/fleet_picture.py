"""Makes docs/images/fleet.png from a made-up fleet: `python scripts/fleet_picture.py`. It needs Chromium on PATH."""

from __future__ import annotations

import datetime
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, sync_playwright

from ansible_collections.gpurig.lab.plugins.plugin_utils.drift.findings import finding
from gpurig._fleet import page, summary
from gpurig._nightly import history

NOW = datetime.datetime.fromisoformat("2026-06-11T08:40:00+08:00")
_LIMITS = ("quota_free_bytes", "quota_free_inodes", "free_inodes")
_QUIET = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET.split())


def activity(
    cards: tuple[int, str, str],
    stacks: Mapping[str, Any],
    disk: Mapping[str, Any],
    users: Sequence[tuple[str, str | None, str]],
) -> dict[str, Any]:
    """As `gpurig status --json` gives a host. The first cards get one of `users` each: a name, a run and a command."""
    gpus, runs, now = [], dict[str, Any](), NOW.timestamp()
    total = 81920 if "80GB" in cards[1] else 24576
    for index in range(cards[0]):
        card = {"index": index, "name": cards[1], "error": None, "memory_total_mib": total, "memory_used_mib": 1}
        card |= {"utilization": 0, "state": "free", "reason": None, "allowed": True, "holders": []}
        for user, run, command in users[index : index + 1]:
            used = 22100 - 150 * index if run else 6300
            holder = {"pid": 48210 + index, "user": user, "command": command, "run": run, "memory_mib": used}
            card |= {"memory_used_mib": used, "utilization": 97 - index if run else 0, "state": "busy"}
            card["holders"] = [holder]
            if run:
                progress = {"step": 41, "total": 120, "loss": None, "reward": 0.62, "seconds_left": 21400}
                record = {"id": run, "state": "running", "started": now - 11300, "ended": None, "label": None}
                runs.setdefault(run, {**record, "progress": progress, "gpus": []})["gpus"].append({"index": index})
        gpus.append(card)
    machine = {"seen_at": now, "gpu_status": "ok", "gpu_error": None, "driver": cards[2], "cpus": 64}
    return {
        **machine,
        "load": 2.3 * len(users),
        "root": "/data/lab/gpurig",
        "gpus": gpus,
        "stacks": {name: {**entry, "listed": True} for name, entry in stacks.items()},
        "runs": list(runs.values()),
        "builds": [],
        "disks": [disk],
    }


def host(
    stacks: Mapping[str, Sequence[Any]],
    own: Sequence[Any] = (),
    group: str = "gpu3090",
    cards: tuple[int, str, str] = (8, "NVIDIA GeForce RTX 3090", "550.54.15"),
    full: int = 50,
    generation: str = "0003-5be1",
    busy: str | None = None,
    users: Sequence[tuple[str, str | None, str]] = (),
) -> dict[str, Any]:
    """As `gpurig drift --json` gives one, with only the facts that the page reads."""
    size = 7 << 40
    disk = {"mount": "/data", "folder": "/data/lab", "total_bytes": size, "free_bytes": size * (100 - full) // 100 + 1}
    gpus = [{"name": cards[1], "error": None}] * cards[0]
    facts = {"gpus": gpus, "gpu_status": "ok", "driver": cards[2], "disks": [disk], "root": None, "hung_paths": []}
    entries = {
        name: {"generation": generation, "verified": "full", "busy": busy, "drift": [*found, *own]}
        for name, found in stacks.items()
    }
    about = {"status": "ok", "error": None, "groups": [group], "ephemeral": False, "busy": busy}
    now = activity(cards, entries, {**disk, **dict.fromkeys(_LIMITS)}, users)
    return {**about, "activity": now, "facts": facts, "drift": list(own), "stacks": entries}


def absent(*stacks: str, group: str = "gpu3090", ephemeral: bool = False) -> dict[str, Any]:
    error = "cannot reach it\n  cause: No route to host\nhint: check that `ssh HOST` works for you"
    about = {"status": "unreachable", "error": error, "groups": [group], "ephemeral": ephemeral, "busy": None}
    return {**about, "stacks": {name: {} for name in stacks}}


def _night(back: int) -> dict[str, Any]:
    added = finding("package_changed", "transformers", "4.57.6", "4.51.3", "`gpurig apply --repair` undoes it")
    damaged = finding(
        "model_damaged", "Qwen/Qwen2.5-VL-3B-Instruct", "the locked bytes", "truncated", "`gpurig apply`", True
    )
    disk = finding("disk", "/data", "at most 90% full", "94% full, 430.1 GiB free", "`gpurig clean` shows what can go")
    both: dict[str, list[Any]] = {"easyr1": [], "verl-vllm": []}
    p40: dict[str, Any] = {"group": "p40", "cards": (4, "Tesla P40", "535.161.08"), "full": 37}
    rented: dict[str, Any] = {"group": "autodl", "cards": (2, "NVIDIA A800-SXM4-80GB", "580.65.06"), "full": 22}
    training = ("lab", "easyr1-geo3k-20260611-000912", "ray::WorkerDict.actor_rollout_update_actor")
    users = [*[training] * 4, ("lab2", None, "python serve.py --port 8000 --api-key ****")]
    return {
        "node1": host(both, full=58, generation="0003-5be1" if back else "0004-91c7", users=users),
        "node2": host({**both, "easyr1": [added] * (0 < back < 4 or back in (17, 18))}, full=71),
        "node3": host({**both, "easyr1": [damaged] * (back == 0)}, full=64),
        "node4": host(both, [disk] * (back < 6), full=94),
        "node5": absent(*both) if back in (0, 11, 12, 13) else host(both),
        "p40": host({"verl-p40": []}, busy="an apply is running" if back == 8 else None, **p40),
        "autodl-12345": host({"verl-vllm": []}, **rented)
        if back % 9 < 3
        else absent("verl-vllm", group="autodl", ephemeral=True),
    }


def sample_report() -> summary.FleetReport:
    records: list[history.Night] = []
    for back in (each for each in range(29, -1, -1) if each != 21):
        time = NOW.replace(hour=3, minute=17) - datetime.timedelta(days=back)
        records.insert(0, history.new_record(_night(back), None, records, time))
    return summary.summarise(records, NOW)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        page.write(sample_report(), path := Path(folder, "fleet.html"))
        tab = browser.new_page(viewport={"width": 1280, "height": 800})
        tab.clock.set_fixed_time(NOW)
        tab.goto(path.as_uri())
        height = tab.evaluate("document.querySelectorAll('.machine')[2].offsetTop") - 4
        clip: Any = {"x": 0, "y": 0, "width": 1280, "height": height}
        tab.screenshot(path=Path(__file__).parents[1] / "docs/images/fleet.png", clip=clip, full_page=True)


if __name__ == "__main__":
    main()
