"""What the owner's `clean` makes of guests' claims. Real second users are in tests/full/test_guests.py."""

import dataclasses
import errno
import os
import subprocess
import time

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils import cleaning
from ansible_collections.gpurig.lab.plugins.module_utils.base import guests
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_file
from ansible_collections.gpurig.lab.plugins.module_utils.root_state import guest_claims
from tests.support.history import History

ME = guests.name_of(os.geteuid())


@pytest.fixture(params=["drop folder", "this host's folder"])
def history(tmp_path, monkeypatch, request):
    """Only a claim can keep generation 1."""
    monkeypatch.setattr(guests, "LOCAL_DROPS", str(tmp_path))
    monkeypatch.setattr(cleaning.usage, "_processes", list)  # The owner sees none of a guest's.
    made = History(tmp_path / "root")
    for version in "123":
        made.add(version)
    if request.param == "drop folder":
        (made.root.path / guests.DROP).mkdir()
    made.drop, made.first = guests.drop(str(made.root.path), made.root.key), guests.subject(str(made.prefixes[1]))
    return made


def reason(history, **request):
    outcome = cleaning.clean(dataclasses.replace(history.context, check_mode=True), cleaning.CleanRequest(**request))
    return {each["path"]: each["reason"] for each in outcome["kept"]}.get(str(history.prefixes[1]))


def test_a_claim_lasts_while_any_process_of_its_group_does(history):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=0) as shell:
        guests.claim_for_process(str(history.root.path), history.root.key, str(history.prefixes[1]), shell.pid)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=shell.pid):
            shell.communicate()
            assert reason(history) == f"{ME}'s process {shell.pid} uses it"
    assert reason(history) is None
    guests.forget_ended(str(history.root.path), history.root.key)
    assert os.listdir(history.drop) == []


def test_a_process_on_another_host_needs_that_hosts_word(history):
    claim = f"{history.drop}/7@{history.first}@node9@process@00000000-12"
    guests.put(claim)
    os.utime(claim, (started := time.time() - 3 * 86400,) * 2)
    assert reason(history).startswith(f"a job of {ME}'s on node9 may use it")
    assert reason(history, assume_ended_days=4) and not reason(history, assume_ended_days=2)

    def word(last_guest):
        use = {"last_use": None, "user": None, "last_guest": last_guest}
        return [{"hostname": "node9", "root": "", "prefixes": {str(history.prefixes[1]): use}}]

    assert reason(history, reports=word(started - 1)) and not reason(history, reports=word(started + 1))


def test_a_runs_claim_follows_its_record_and_never_lapses(history):
    root, run = history.root, history.root.runs / "train-full-20260101-000000"
    record = {"prefix": str(history.prefixes[1]), "arguments": ["/lab/models/a/b@0123456789ab"]}
    guest_claims.follow_runs(root, {run: record})
    assert reason(history, assume_ended_days=0) == f"{ME}'s waiting, live or resumable run {run.name} uses it"
    assert {claim.subject for claim in guest_claims.read(root)} == {history.first, "0123456789ab"}
    assert reason(history, ignored_users=[ME]) is None
    for ending in ({run: None}, {}):
        guest_claims.follow_runs(root, {run: record})
        guest_claims.follow_runs(root, ending)
        assert reason(history) is None


def test_nothing_that_a_guest_has_made_is_opened_or_followed(history, tmp_path):
    here = f"{history.drop}/7@{history.first}@{os.uname().nodename}"
    for detail in ("00000000-1", "x", f"{guests._boot()}-0", f"{guests._boot()}-{10**30}", f"{guests._boot()}-²"):
        os.mkfifo(f"{here}@process@{detail}")
    write_file(tmp_path / "elsewhere" / f"7@{history.first}@a@run@b-c", "")
    os.symlink(tmp_path / "elsewhere", guests.local_drop(history.root.key, 8))
    guests.put(f"{here}@run@a-\x1b[2J")
    assert reason(history) is None
    os.symlink("/nowhere", f"{here}@run@a-dangling")
    assert "run dangling" in reason(history)


@pytest.mark.parametrize("call", ["open", "lstat"])
def test_claims_that_cannot_be_read_are_not_taken_for_none(history, monkeypatch, call):
    real = getattr(os, call)

    def failing(path, *arguments, **options):
        if str(path) == str(history.drop):
            raise OSError(errno.EIO, "Input/output error", path)
        return real(path, *arguments, **options)

    monkeypatch.setattr(os, call, failing)
    if call == "open":
        assert reason(history) == f"{ME}'s unreadable folder {history.drop} may name a run that uses it"
    else:
        with pytest.raises(OSError, match="Input/output error"):
            reason(history)
