"""Who holds each card, with real processes behind a stand-in nvidia-smi."""

import getpass
import json
import os
import subprocess
import sys

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.secret_text import command_without_secrets
from ansible_collections.gpurig.lab.plugins.module_utils.runs import control, holders
from tests.support.extensions import until
from tests.support.runs import Cards, Rig

ME = getpass.getuser()
TOKEN = "hf_" + "aB3" * 11


@pytest.fixture
def cards(tmp_path, monkeypatch):
    cards = Cards(tmp_path / "smi", 2)
    monkeypatch.setenv("PATH", f"{cards.program.parent}:{os.environ['PATH']}")
    cards.uuids = [card["uuid"] for card in json.loads(cards.state.read_text())]
    return cards


def held_by(cards, *words):
    with subprocess.Popen(["sh", "-c", "read _", *words], stdin=subprocess.PIPE) as process:
        exec("import pathlib; " + cards.occupying(1, f"[{process.pid}]"))
        found = holders.on_this_host(None)
    [holder] = found.pop(cards.uuids[1])
    assert (found, holder["pid"], holder["user"], holder["run"]) == ({}, process.pid, ME, None)
    return holder["command"]


def test_a_command_line_stays_text_and_loses_its_secrets(cards):
    forged = "\n@gpurig 0\n@gpurig process.1 user root\n"
    command = held_by(cards, "\x1b]0;x\x07", forged, "$(id)", b"\xff", "训练", "--api-key", "a b&c", TOKEN)
    assert command == (
        r"sh -c 'read _' '\x1b]0;x\x07' '\n@gpurig 0\n@gpurig process.1 user root\n' '$(id)' '\xff' '训练' "
        "--api-key **** ****"
    )


def test_a_long_command_line_is_not_cut_inside_a_token(cards):
    assert held_by(cards, "x" * 1775, TOKEN) == f"sh -c 'read _' {'x' * 1775} ..."


def test_a_process_of_another_namespace_is_said_to_be_hidden(cards):
    exec("import pathlib; " + cards.occupying(0, "[9999999]"))
    [(uuid, held)] = holders.on_this_host(None).items()
    assert (uuid, holders.in_words(held)) == (cards.uuids[0], "process 9999999, which cannot be seen from here")


@pytest.mark.parametrize("computes", [True, False])
@pytest.mark.slow
def test_a_run_is_named_by_its_process_or_by_its_lease(cards, tmp_path, computes):
    rig, ready = Rig(tmp_path / "root"), tmp_path / "ready"
    occupy = cards.occupying(0, "[subprocess.Popen(['sleep', '60'], env={}).pid]") if computes else "pass"
    code = f"import pathlib, subprocess, time; {occupy}; open({str(ready)!r}, 'w'); time.sleep(60)"
    folder = rig.start(command=[sys.executable, "-c", code], gpus="1")
    try:
        until(ready.exists, 60)
        # Somebody else's root is not read, and their run is named all the same.
        [holder] = holders.on_this_host(None if computes else rig.context.root)[cards.uuids[0]]
    finally:
        control.stop(folder, False)
    assert (holder["pid"] is not None) == computes
    assert holders.in_words([holder, holder]).startswith(f"{ME}'s run {folder.path.name} (")
    assert holders.in_words([holder, holder]).count(folder.path.name) == 1


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("--password x --lr 1", "--password **** --lr 1"),
        ("--NotebookApp.token=a'b --key=k +wandb.api_key=k", "--NotebookApp.token=**** --key=**** +wandb.api_key=****"),
        ("--use-auth-token --fp16", "--use-auth-token --fp16"),
        ("--max_tokens 5 --tokenizer t monkey=1 token x", "--max_tokens 5 --tokenizer t monkey=1 token x"),
        ("https://me:pw@example.org/a?sig=1", "https://example.org/a?****"),
    ],
)
def test_options_with_a_secrets_name_lose_their_values(given, shown):
    assert command_without_secrets(given.split()) == shown.split()
