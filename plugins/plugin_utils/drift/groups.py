"""Findings about hosts of one group that differ from each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from .findings import DriftFinding, ExaminedHost, finding


def examine(name: str, hosts: Mapping[str, ExaminedHost]) -> list[DriftFinding]:
    """Where host `name` is not with the majority of a group. Without a majority, every host differs."""
    found, own = [], hosts[name]
    for group in own["groups"]:
        for trait, value in own["traits"].items():
            having = defaultdict(list)
            for other, host in sorted(hosts.items()):
                if other != name and group in host["groups"] and trait in host["traits"]:
                    having[host["traits"][trait]].append(other)
            alike = len(having.pop(value, ())) + 1
            usual = max(having, key=lambda each: len(having[each]), default=None)
            if usual is not None and len(having[usual]) >= alike:
                peers = having[usual]
                expected = f"{usual}, as on {peers[0]}" + (f" and {len(peers) - 1} more" if peers[1:] else "")
                fix = "`gpurig apply` to the whole group" if trait.startswith("stack ") else "ask the administrator"
                if own["trees"].get(trait) != hosts[peers[0]]["trees"].get(trait):
                    fix = f"give its `path` sources the requirement files that they have on {peers[0]}, then {fix}"
                fix += "; if they are meant to differ, give them separate groups or set `gpurig_drift_groups`"
                found.append(finding("group", f"{group}: {trait}", expected, value, fix))
    return found
