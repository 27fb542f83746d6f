"""`gpurig status` as a function."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import expanded
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.feed import Feed

from .._ansible.call import Call, Options, StrPath
from .._ansible.collector import Collector
from .._fleet import page
from .._results import HostResult, Result

# A host that is slow or watched keeps its fork. Ansible starts no more forks than there are hosts.
_FORKS = 1000
_POLL_SECONDS = 0.1


def _as_host(name: str, result: dict[str, Any]) -> HostResult:
    ending = next((each for each in ("unreachable", "failed") if result.get(each)), "ok")
    collector = Collector(lambda host, line: None, False)
    collector({"event": f"runner_on_{ending}", "event_data": {"host": name, "task_action": "", "res": result}})
    host = collector.hosts[name]
    host["status"] = "failed" if ending == "failed" else host["status"]
    return host


@contextmanager
def _followed(latest: Result, tell: Callable[[Result], object]) -> Iterator[Feed]:
    """Keeps `latest` up to date during the block. If `tell` raises, the tasks end, and the block then raises that."""
    done = threading.Event()

    def follow() -> None:
        try:
            while True:
                is_last = done.wait(_POLL_SECONDS)
                if fresh := {name: _as_host(name, result) for name, result in feed.take().items()}:
                    latest["hosts"] = dict(sorted((latest["hosts"] | fresh).items()))
                    tell({"hosts": latest["hosts"]})
                if is_last:
                    return
        finally:
            feed.close()

    with tempfile.TemporaryDirectory(prefix="gpurig-") as folder, ThreadPoolExecutor(1) as pool:
        feed = Feed(Path(folder, "feed"))
        feed.folder.mkdir()
        following = pool.submit(follow)
        try:
            yield feed
        finally:
            done.set()
        following.result()


def status(
    *,
    watch: bool = False,
    interval: float = 3,
    timeout: float = 20,
    html: StrPath | None = None,
    local: bool = False,
    on_update: Callable[[Result], object] | None = None,
    **options: Unpack[Options],
) -> Result:
    """Each host's cards and who is on them, and its stacks, runs, builds and disks. It changes nothing on a host.

    `on_update` is called, in another thread, with the hosts that have answered so far. With `watch`, each host is
    looked at again and again, until Ctrl-C or until `on_update` raises.
    """
    if not (interval > 0 and 0 < timeout < 86400):
        raise InputError("--interval and --timeout must be above 0", hint="give seconds")
    if watch or not options.get("forks"):
        options["forks"] = _FORKS
    path = None if html is None else expanded(html)
    if path:
        page.require_replaceable(path)

    def tell(result: Result) -> None:
        if path and watch:
            page.write_status(result, path, interval)
        if on_update:
            on_update(result)

    call = Call.to_look(None, options, local)
    latest: Result = {"hosts": {}}
    try:
        with _followed(latest, tell) as feed:
            call.variables |= {"__status_feed": str(feed.folder), "__status_seconds": timeout}
            call.variables |= {"__status_interval": interval} if watch else {}
            result = call.run("status")
    except KeyboardInterrupt:
        if not (watch and latest["hosts"]):
            raise
        return latest
    if path:
        page.write_status(result, path)
    return result
