"""Choosing and pulling a run's files. The host is this machine's shell."""

import os
import random
import subprocess
import sys

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.runs import outputs, results
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs import pulling
from tests.support.past_runs import logged, past_run, write

WEIGHTS = random.Random(1).randbytes(3 << 20)
ODD_NAMES = ["a 'b' \"c\" $(touch x)\n<i>{{ 1 }}.txt", "-rf", "奖励.csv", os.fsdecode(b"latin\xe9.txt")]


def shell(command, data):
    done = subprocess.run(f"echo Welcome; {command}", shell=True, input=data, capture_output=True, check=False)
    return done.returncode, done.stdout, done.stderr


@pytest.fixture
def run(tmp_path):
    folder = past_run(tmp_path / "root", "rl-1", "loss=1\n", code={"train.py": "pass"})
    write(folder.checkpoints, {"step_9/w.bin": b"9", "step_10/w.bin": WEIGHTS, "train.log": "saved"})
    return folder


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home/rl-1"


def pull(run, home, *checkpoints, include=(), through=shell, errors=0):
    chosen = outputs.choose(run.path, run.record, checkpoints, include)
    done, failed = pulling.Puller(through, sys.executable, print).pull(results.report(run), chosen, home.parent)
    assert len(failed) == errors, failed
    return done


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and pulling.OWN not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in found if path.name != ".gitignore"}


def test_records_and_small_outputs_come_and_the_rest_when_asked(run, home, tmp_path):
    write(run.path / "code", {**dict.fromkeys(ODD_NAMES, "odd"), "empty": "", "big.npy": bytes(11 << 20)})
    write(tmp_path, {"private": "no"}), (run.path / "link").symlink_to(tmp_path / "private"), os.mkfifo(run.path / "p")
    done = pull(run, home)
    small = {
        "log",
        "metrics.jsonl",
        "run.json",
        "lock.json",
        "checkpoints/train.log",
        "code/empty",
        "manifests/code.json",
    }
    assert set(files(home)) == small | {f"code/{name}" for name in ODD_NAMES}
    assert all((run.path / name).read_bytes() == content for name, content in files(home).items())
    assert set(done["left"]) == {"link", "p", "code/big.npy"} and len(done["checkpoints"]) == 2

    done = pull(run, home, "last", include=["*.py"])
    assert (set(done["new"]), done["bytes"]) == ({"checkpoints/step_10/w.bin", "code/train.py"}, len(WEIGHTS) + 4)
    assert pull(run, home, "last", through=None)["bytes"] == 0


@pytest.mark.parametrize(
    ("saved", "word", "taken"),
    [
        (["checkpoints/checkpoint-10/a", "checkpoints/checkpoint-9/a"], "last", ["checkpoints/checkpoint-10"]),
        (["checkpoints/p/e/global_step_5/actor/a"], "5", ["checkpoints/p/e/global_step_5"]),
        (["checkpoints/best.pt", "code/out/model.pt"], "all", ["checkpoints/best.pt", "code/out/model.pt"]),
        (["checkpoints/best.pt", "checkpoints/epoch=1.ckpt"], "best*", ["checkpoints/best.pt"]),
        (["code/final/config.json", "code/final/model.safetensors"], "final", ["code/final"]),
    ],
)
def test_checkpoints_are_chosen_by_name_step_or_age(tmp_path, saved, word, taken):
    run = past_run(tmp_path, "a")
    write(run.path, dict.fromkeys(saved, "x"))
    assert sorted(outputs.choose(run.path, run.record, [word], [])["taken"]) == taken
    with pytest.raises(GpurigError, match=f"(?s)has no checkpoint 'other'.*{taken[0]}"):
        outputs.choose(run.path, run.record, ["other"], [])


def test_the_last_checkpoint_is_not_one_that_verl_is_still_writing(tmp_path):
    run = past_run(tmp_path, "a")
    write(run.checkpoints, {"global_step_5/a": "", "global_step_10/a": "", "latest_checkpointed_iteration.txt": "5"})
    assert outputs.choose(run.path, run.record, ["last"], [])["taken"] == ["checkpoints/global_step_5"]


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_cut_pull_leaves_no_half_file_and_goes_on(run, home, is_rewritten):
    calls = []

    def cut(command, data):
        calls.append(command)
        code, output, said = shell(command, data)
        return (code, output, said) if len(calls) == 1 else (255, output[:9999], b"Broken pipe")

    with pytest.raises(GpurigError, match="Broken pipe"):
        pull(run, home, "10", through=cut)
    assert not (home / "checkpoints/step_10/w.bin").exists()
    weights = WEIGHTS[::-1] if is_rewritten else WEIGHTS
    write(run.checkpoints, {"step_10/w.bin": weights})
    assert (pull(run, home, "10")["bytes"] < len(WEIGHTS) * 0.7) != is_rewritten
    assert files(home / "checkpoints/step_10") == {"w.bin": weights}


def test_a_later_pull_adds_to_a_log_and_loses_nothing_through_a_resume(run, home):
    pull(run, home)
    with run.log.open("a") as log:
        log.write("more\n")
    done = pull(run, home)
    assert (done["updated"], done["bytes"], (home / "log").read_text()) == (["log"], 5, "loss=1\nmore\n")
    record = (home / "run.json").read_bytes()
    run.put_attempt_aside(), logged(run, "loss=0.5\n")
    assert not pull(run, home)["beside"]
    assert [(home / name).read_text() for name in ("attempts/1/log", "log")] == ["loss=1\nmore\n", "loss=0.5\n"]
    assert (home / pulling.OWN / "earlier/run.json.1").read_bytes() == record != (home / "run.json").read_bytes()


def test_nothing_here_is_overwritten(run, home, tmp_path):
    write(home, {"log": "my notes"}), write(tmp_path, {"elsewhere": ""})
    (home / "lock.json").symlink_to(tmp_path / "elsewhere")
    pull(run, home, "9")
    write(home, {"run.json": "edited"}), write(run.checkpoints, {"step_9/w.bin": b"newer"})
    before = files(home)
    done = pull(run, home, "9")
    assert before.items() <= files(home).items() and (tmp_path / "elsewhere").read_text() == ""
    assert set(done["beside"]) == {"log", "lock.json", "run.json", "checkpoints/step_9/w.bin"}
    assert (home / "checkpoints/step_9/w.bin.from-host-1").read_bytes() == b"newer"
    assert (home / "log").read_text() == "my notes" and (home / "log.from-host-1").read_text() == "loss=1\n"
    assert pull(run, home, "9", through=None)["beside"] == done["beside"]


def test_a_file_that_goes_meanwhile_is_an_error_and_the_rest_comes(run, home):
    def deleting(command, data):
        (run.checkpoints / "step_9/w.bin").unlink(missing_ok=True)
        return shell(command, data)

    assert "log" in pull(run, home, "9", through=deleting, errors=1)["new"]
    assert not files(home / "checkpoints/step_9")


def test_a_file_that_is_rewritten_after_it_was_listed_comes_whole(run, home):
    def rewriting(command, data):
        run.job.update({"detail": "longer than it was"}), write(run.checkpoints, {"step_9/w.bin": WEIGHTS})
        return shell(command, data)

    pull(run, home, "9", through=rewriting)
    assert files(home)["checkpoints/step_9/w.bin"] == WEIGHTS
    assert files(home)["run.json"] == (run.path / "run.json").read_bytes()


def test_another_hosts_run_of_the_same_id_gets_its_own_folder(run, home, tmp_path):
    pull(run, home)
    assert pull(past_run(tmp_path / "other", "rl-1", host="node2"), home)["folder"] == f"{home}@node2"


def test_a_new_folder_is_private_until_its_owner_opens_it(run, home):
    pull(run, home)
    assert home.stat().st_mode & 0o777 == 0o700
    home.chmod(0o750)
    pull(run, home, "last")
    assert home.stat().st_mode & 0o777 == 0o750
