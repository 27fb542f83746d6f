"""`gpurig clean`: finds what gpurig made under a root and nothing needs any more, and frees it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..base import guests, mutex
from ..contract.context import Context
from ..contract.results import CleanReport
from ..runs import guest_runs
from . import caches, environments, leftovers, models
from .plan import CleanPlan, CleanRequest
from .usage import Usage, report

__all__ = ["CleanRequest", "clean", "report"]

_INSTALLING = ("prefix-", "stack-", "conda-cache", "source-", "start-", "wheel-")
_DOWNLOADING = ("model-", "download-")


def _holder(context: Context, kinds: tuple[str, ...]) -> str | None:
    mutexes = (path for path in context.root.mutex("").glob("*") if path.name.startswith(kinds))
    return next(filter(None, map(mutex.holder, mutexes)), None)


@contextlib.contextmanager
def _alone(context: Context) -> Iterator[None]:
    """No step of an apply begins meanwhile. One that is running holds a mutex, and is seen."""
    with contextlib.nullcontext() if context.check_mode else mutex.hold(context.root.mutex(mutex.CLEANING)):
        yield


def _review_own(context: Context, owner: int, plan: CleanPlan) -> None:
    root = context.root
    plan.keep("root", root.path, f"it belongs to {guests.name_of(owner)}, and only they can clean it")
    plan.finish_earlier(root.cache())
    caches.review_snapshots(root, plan)
    leftovers.review_users_caches(root, plan)
    if not context.check_mode:
        guest_runs.follow(root)


def clean(context: Context, request: CleanRequest) -> CleanReport:
    """In check mode, it only reports. For a guest, it looks at their own folder alone."""
    plan = CleanPlan(request, context.root.own)
    with _alone(context):
        usage = Usage(
            context.root, request.reports, request.assume_ended_days, context.slurm is not None, request.ignored_users
        )
        if context.root.owner is not None:
            _review_own(context, context.root.owner, plan)
        elif request.shared:
            installer = _holder(context, _INSTALLING)
            locks = environments.review(context, usage, plan, installer)
            models.review(context.root, usage, locks, plan, _holder(context, _DOWNLOADING))
            if installer:
                plan.keep("cache", context.root.cache(), f"{installer} is installing or checking")
            else:
                caches.review(context, usage, locks, plan)
                leftovers.review_unfinished(context.root, usage, plan)
            leftovers.review_users_caches(context.root, plan)
        leftovers.review_jit(context, usage, plan)
        outcome = plan.report(freed=not context.check_mode)
        if not context.check_mode:
            plan.put_aside()
    if not context.check_mode:
        plan.erase()
    return outcome
