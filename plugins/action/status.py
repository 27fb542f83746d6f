"""Reads who is on a host's cards, and its stacks, runs, builds and disks. It changes nothing."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils.base.errors import GpurigError, InputError
from ..module_utils.base.jobs import wait_until
from ..module_utils.base.terminal import plain_text
from ..module_utils.contract.status import SLURM_SECONDS
from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.session.status import Look
from ..plugin_utils.transport import deadline
from ..plugin_utils.transport.feed import Feed


class ActionModule(Action):
    OPTIONS = {
        "seconds": {"type": "float", "default": 20},
        "feed": {"type": "path"},
        "interval": {"type": "float"},
    }

    def perform(self) -> dict[str, Any]:
        result: dict[str, Any] = {"failed": True, "msg": f"the command ended before {self.host.name} had answered"}
        if not self.arguments["feed"]:
            return self._look(None) or result
        feed, interval = Feed(Path(self.arguments["feed"])), self.arguments["interval"]
        try:
            while feed.is_open and (fresh := self._look(feed)):
                feed.post(self.host.name, result := fresh)
                if interval is None:
                    break
                wait_until(lambda: not feed.is_open, max(interval, SLURM_SECONDS if self.project.settings.slurm else 0))
        finally:
            # An error, such as a wrong variable, would otherwise not be seen while the other hosts are watched.
            if interval is not None:
                feed.close()
        return result

    def _look(self, feed: Feed | None) -> dict[str, Any] | None:
        """What was seen before a failure is reported with it. None if the feed has been closed."""
        seconds, look, ending = self.arguments["seconds"], None, {}
        try:
            with deadline.within(seconds, lambda: feed is None or feed.is_open):
                look = Look.at_machine(self.host, self.project, seconds)
                look.read_root()
        except deadline.TimeIsUp:
            if feed and not feed.is_open:
                return None
            silent = f"the root on {self.host.name}" if look else self.host.name
            late = GpurigError(f"{silent} did not answer within {seconds:g} s", hint="--timeout waits longer")
            ending = {"failed": True, "msg": str(late)}
        except AnsibleConnectionFailure as error:
            ending = {"unreachable": True, "msg": plain_text(str(error))}
        except (GpurigError, AnsibleError) as error:
            if isinstance(error, InputError) and not look:
                raise
            ending = {"failed": True, "msg": plain_text(str(error))}
        groups = [each for each in self.variable("group_names") if each != "ungrouped"]
        report = {"groups": groups, "ephemeral": self.project.settings.ephemeral}
        report.update({**look.status, "notes": look.notes} if look else {})
        return {"changed": False, "gpurig": report, **ending}

    def _explain(self, result: dict[str, Any]) -> None:
        """The doctor would ask the host again, with no time limit."""
