"""What the guests of a root use, by their claims. Whatever cannot be looked at from here stays."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from ..base import guests
from ..base.root_paths import Root
from ..root_state import guest_claims
from ..root_state.guest_claims import EVERYTHING, Claim


@dataclass
class GuestUse:
    root: Root
    ignored: Collection[str] = ()
    """Users whose claims do not count."""

    @cached_property
    def _claims(self) -> list[Claim]:
        found = guest_claims.read(self.root)
        names = {uid: {str(uid), guests.name_of(uid)} for uid in {claim.uid for claim in found}}
        return [claim for claim in found if names[claim.uid].isdisjoint(self.ignored)]

    def _on(self, subject: str) -> list[Claim]:
        return [claim for claim in self._claims if claim.subject in (subject, EVERYTHING)]

    def here(self, subject: str) -> str | None:
        """The runs on any host, and the processes on this one, such as "bob's run sft-0412"."""
        found: dict[int, str] = {}
        for claim in sorted(self._on(subject), key=lambda each: each.kind != guests.RUN):
            name = guests.name_of(claim.uid)
            if claim.subject == EVERYTHING:
                found.setdefault(claim.uid, f"{name}'s unreadable folder {claim.detail} may name a run that")
            elif claim.kind == guests.RUN:
                found.setdefault(claim.uid, f"{name}'s waiting, live or resumable run {guest_claims.run_of(claim)}")
            elif claim.host == os.uname().nodename and guests.lives(claim.detail, claim.uid):
                found.setdefault(claim.uid, f"{name}'s process {claim.detail.partition('-')[2]}")
        if not found:
            return None
        first, *more = found.values()
        return f"{first} (and {', '.join(more)})" if more else first

    def last_start(self, subject: str, host: str) -> float:
        return max((claim.renewed for claim in self._on(subject) if claim.host == host), default=0)

    def elsewhere(self, subject: str, has_ended: Callable[[str, float], bool]) -> str | None:
        """`has_ended` judges what was started on a host at a moment."""
        for claim in self._on(subject):
            is_unseen = claim.kind == guests.PROCESS and claim.host != os.uname().nodename
            if is_unseen and not has_ended(claim.host, claim.renewed):
                when = time.strftime("%Y-%m-%d %H:%M", time.localtime(min(max(claim.renewed, 0), time.time())))
                job = f"a job of {guests.name_of(claim.uid)}'s on {claim.host}"
                return f"{job} may use it: one started on {when}. Clean that host too, or see --assume-ended"
        return None
