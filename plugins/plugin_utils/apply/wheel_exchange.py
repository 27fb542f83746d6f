"""Builds an extension once for a fleet: one host of a kind compiles, and the controller hands its wheel on."""

from __future__ import annotations

import contextlib
import shutil
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from ...module_utils.base.errors import GpurigError, certain
from ...module_utils.base.files import read_json, scratch, sha256_file, write_json
from ...module_utils.contract.builds import ExtensionRequest, ExtensionStep, WheelRecord
from ...module_utils.contract.lock import LockedExtension
from ...module_utils.root_state import offline_inbox
from ...module_utils.wheel_build.elf import number
from ...module_utils.wheel_build.recipes import compile_cpu_seconds
from ...module_utils.wheel_build.store import BUILT, is_allowed, record_in
from ..offline.parcels import Parcel
from ..planner.cost import compile_time
from ..session.following import AwaitedWheel, Follower, TurnOver
from ..session.session import Session
from ..session.slurm_queue import AGAIN

_POLL_SECONDS = 15
# How long to leave a build to a host that is between two turns, or that began it in an earlier run and now catches up.
_GRACE_SECONDS = 120


def offered_names(store: Path) -> list[str]:
    return sorted({path.parent.name.rpartition("-")[0] for path in store.glob("*/record.json")})


def _progress(name: str, state: ExtensionStep) -> str:
    if "waits_for" in state:
        return f"building {name}: {state['waits_for']}"
    if not state.get("units_total"):
        return f"building {name}: preparing"
    left = state.get("seconds_left")
    eta = "" if left is None else f", about {max(1, round(left / 60))} min left"
    return f"building {name}: {state['units_done']} of {state['units_total']} units{eta}"


def _serves_more(record: WheelRecord, held: WheelRecord) -> bool:
    """Every stack and host takes a built wheel, and more hosts can load one that was adapted to an older glibc."""
    if BUILT in (record["how"], held["how"]):
        return held["how"] != BUILT
    new, old = record.get("adapted"), held.get("adapted")
    return bool(new and (not old or number(new["glibc"]) < number(old["glibc"])))


def _drop_greeting(wheel: Path) -> None:
    """A shell that prints text breaks sftp. Ansible then uses a pipe, and that text comes before the zip file."""
    with wheel.open("rb") as stream:
        if (start := stream.read(1 << 20).find(b"PK\x03\x04")) > 0:
            stream.seek(start)
            wheel.unlink()
            with wheel.open("wb") as rest:
                shutil.copyfileobj(stream, rest)


@dataclass
class WheelExchange:
    session: Session
    entry: LockedExtension
    send: Callable[[ExtensionRequest], ExtensionStep]
    """Runs the module for this extension."""
    follower: Follower
    fellows: Sequence[str] = ()
    """The hosts of this play."""

    @property
    def name(self) -> str:
        return self.entry["name"]

    def obtain(self, build: bool = True) -> ExtensionStep:
        """The module's last result, once the extension is installed; or without `build`, once only a build is left."""
        if not (awaited := self.follower.memory.get("wheel")):
            state = self.send({"step": "look"})
            refused: list[str] = []
            if state["state"] != "ready":
                state = self._from_bundle(state["key"]) or self._receive(state["key"], refused) or self._fetch()
            if state["state"] == "ready" or not build:
                return self._share(state)
            self._announce(state)
            awaited = self.follower.memory["wheel"] = AwaitedWheel(
                name=self.name,
                key=state["key"],
                refused=refused,
                is_building=state["state"] == "building",
                is_builder=False,
                since=time.time(),
                renewed=0,
            )
        state = self._await(awaited)
        del self.follower.memory["wheel"]
        return state

    def _await(self, awaited: AwaitedWheel) -> ExtensionStep:
        """A builder holds the file lock while its task lasts. Between its turns, builder.json keeps the others off."""
        claim = self.session.wheel_store / awaited["key"] / "builder.json"
        turn = FileLock(claim.with_name("building.lock"))
        try:
            look = partial(self._build_or_wait, awaited, claim, turn)
            state = self._share(self.follower.follow(look, lambda state: state["state"] == "ready", _POLL_SECONDS))
        except (TurnOver, GpurigError) as ending:
            if turn.is_locked and isinstance(ending, TurnOver):
                write_json(claim, {"host": self.session.host.name, "renewed": time.time()})
            elif turn.is_locked:
                claim.unlink(missing_ok=True)
            raise
        else:
            if turn.is_locked or awaited["is_builder"]:
                claim.unlink(missing_ok=True)
            return state
        finally:
            turn.release()

    def _build_or_wait(self, awaited: AwaitedWheel, claim: Path, turn: FileLock, wait: int) -> ExtensionStep:
        if not turn.is_locked:
            claimed = read_json(claim) or {}
            builder, renewed = claimed.get("host"), claimed.get("renewed", 0)
            if renewed != awaited["renewed"]:
                awaited.update({"since": time.time(), "renewed": renewed})
            is_ours = builder == self.session.host.name or awaited["is_building"]
            if is_ours or time.time() - (awaited["since"] if builder in self.fellows else renewed) > _GRACE_SECONDS:
                with contextlib.suppress(Timeout):
                    turn.acquire(timeout=0)
            if received := self._receive(awaited["key"], awaited["refused"]):
                return received
            if not turn.is_locked:
                self.follower.show(f"waiting for {builder or 'another host'} to build {self.name}")
                time.sleep(min(wait, 2))
                return {"state": "needs_build"}
            write_json(claim, {"host": self.session.host.name})
        fresh = not awaited["is_builder"]
        awaited.update({"is_builder": True, "is_building": True})
        state = self.send({"step": "build", "fresh": fresh, "wait": 2 if fresh else wait})
        if state["state"] != "ready":
            self.follower.show(_progress(self.name, state))
        if "waits_for" not in state:
            awaited.pop("queued", None)
        elif time.time() - awaited.setdefault("queued", time.time()) >= 60 * self.session.settings.queue_wait:
            raise GpurigError(f"the build of {self.name} has not started yet", state["waits_for"], AGAIN)
        return state

    def _fetch(self) -> ExtensionStep:
        if self.entry.get("candidates") and self.entry["install"] != "source":
            self.follower.show(f"trying a prebuilt wheel of {self.name}")
        return self.send({"step": "fetch", "fresh": True})

    def _announce(self, state: ExtensionStep) -> None:
        """Why a build is needed, while it is still cheap to stop."""
        lines = [f"did not use {each['label']}: {each['reason']}" for each in state["rejected"]]
        if compile_cpu_seconds(self.entry):
            lines.append(f"{self.name} has to be compiled, which takes {compile_time(self.entry)}")
        if state["ways_round"]:
            lines.append(f"hint: {state['ways_round']}. First stop this build, with `gpurig builds --cancel`")
        for line in lines:
            self.session.host.say(line)

    def _receive(self, key: str, refused: list[str]) -> ExtensionStep | None:
        record = record_in(folder := self.session.wheel_store / key)
        if not record or record["sha256"] in refused or not is_allowed(record["how"], self.entry):
            return None
        refused.append(record["sha256"])
        wheel = folder / Path(record["file"]).name
        if not wheel.is_file() or sha256_file(wheel) != record["sha256"]:
            (folder / "record.json").unlink(missing_ok=True)
            return None
        self.follower.show(f"receiving the wheel of {self.name} from the lab's store")
        return self._offer(wheel, record["sha256"], record["how"])

    def _from_bundle(self, key: str) -> ExtensionStep | None:
        if (
            not (bundle := self.session.bundle)
            or not (held := bundle.wheels.get(key))
            or not is_allowed(held.how, self.entry)
        ):
            return None
        self.follower.show(f"receiving the wheel of {self.name} from the bundle")
        return self._offer(bundle.sound(held.file), held.file.sha256, held.how)

    def _offer(self, wheel: Path, sha256: str, how: str) -> ExtensionStep | None:
        if self.session.is_offline:
            # Such a host's link is often slow, and this way a cut transfer goes on.
            parcel = Parcel(wheel, f"built/{sha256}.whl", wheel.stat().st_size, sha256)
            target = f"{offline_inbox.FOLDER}/{parcel.path}"
            if self.session.courier.send([parcel])[1] and self.session.courier.send([parcel])[1]:
                return None
        else:
            target = f"tmp/.gpurig-offer-{uuid.uuid4().hex[:12]}.whl"
            self.session.host.push(wheel, f"{self.session.root}/{target}")
        state = self.send(
            {"step": "admit", "offer": {"file": wheel.name, "sha256": sha256, "how": how, "path": target}}
        )
        for note in state["notes"] if state["state"] != "ready" else ():
            self.follower.show(note)
        return state if state["state"] == "ready" else None

    def _share(self, state: ExtensionStep) -> ExtensionStep:
        """Keep the host's wheel in the lab's store, unless that has one which serves as many hosts."""
        if not (record := state.get("record")):
            return state
        folder = self.session.wheel_store / state["key"]
        held = record_in(folder)
        if held and not _serves_more(record, held):
            return state
        with scratch(folder, ".pull") as work:
            self.session.host.pull(certain(state["wheel"]), work / "wheel")
            _drop_greeting(work / "wheel")
            if sha256_file(work / "wheel") != record["sha256"]:
                self.follower.show(f"the wheel of {self.name} arrived damaged, so other hosts must build their own")
                return state
            if held:
                (folder / "record.json").unlink(missing_ok=True)
                (folder / Path(held["file"]).name).unlink(missing_ok=True)
            (work / "wheel").replace(folder / Path(record["file"]).name)
            write_json(folder / "record.json", record)
        return state
