"""`gpurig runs`, `gpurig pull` and IDs, through Ansible. The two hosts are two roots on this machine."""

import json
import re

import pytest
import yaml

from ansible_collections.gpurig.lab.plugins.module_utils.runs import ingredients, results
from gpurig._commands.runs import drawn, show_comparison
from gpurig._runs.comparison import compare
from gpurig._runs.plots import Plot, stretches
from tests.support.lab import BIN, call, environment
from tests.support.past_runs import ODD, past_run, root_with_runtime, write


@pytest.fixture
def gpurig(tmp_path):
    roots = {name: root_with_runtime(tmp_path / name) for name in ("a", "b")}
    hosts = {name: {"ansible_connection": "local", "gpurig_root": str(root)} for name, root in roots.items()}
    write(tmp_path, {"hosts.yml": yaml.safe_dump({"all": {"hosts": hosts}})})
    code, log = {"train.py": "rate = 1\n", "same.py": ""}, "step=1 loss=4\nstep=2 loss=2 acc=0.5\n"
    past_run(roots["a"], "rl-1", log, code=code, packages={"torch": "2.8.0"}, arguments=["--lr", "1"], label="base")
    code = {**code, "train.py": "rate = 2\n", ODD.replace("/", ""): ""}
    odd = {"arguments": ["--lr=2", "--note", ODD], "label": ODD, "age": 9}
    last = past_run(
        roots["b"], "rl-2", "step=1 loss=3\nstep=2 loss=nan\n", code=code, packages={"torch": "2.9.0"}, **odd
    )
    write(last.checkpoints, {"step_2/w.bin": bytes(range(256))})

    def gpurig(command, *words, code=0):
        return call([BIN / "gpurig", command, "-i", "hosts.yml", *words], tmp_path, environment(tmp_path), code)

    return gpurig


@pytest.mark.slow
def test_runs_of_two_hosts_are_compared_and_odd_text_stays_text(gpurig, tmp_path, capsys):
    found = json.loads(gpurig("runs", "base", ODD, "--json", "--html", "runs.html").stdout)["comparison"]
    assert [(run["inventory_host"], run["label"]) for run in found["runs"]] == [("a", "base"), ("b", ODD)]
    assert found["parameters"] == {"lr": ["1", "2"], "note": [None, ODD]}
    assert found["lock"] == {"torch": ["2.8.0", "2.9.0"]}
    assert found["code"] == {"train.py": ["version 1", "version 2"], ODD.replace("/", ""): [None, "version 1"]}
    assert [diff["lines"][1:] for diff in found["diffs"]] == [["-rate = 1", "+rate = 2"]]
    assert "+rate = 2" in (tmp_path / "runs.html").read_text() and not (tmp_path / "x").exists()
    show_comparison(found)
    shown = capsys.readouterr().out
    assert "B: nan at step 2" in shown and "+rate = 2" in shown and "\x1b" not in shown


@pytest.mark.slow
def test_without_an_inventory_the_runs_are_this_machines_and_only_real_steps_are_named(tmp_path):
    past_run(root := root_with_runtime(tmp_path / "root"), "rl-1")
    done = call([BIN / "gpurig", "runs", "-e", f"gpurig_root={root}"], tmp_path, environment(tmp_path))
    assert "rl-1" in done.stdout and done.stderr == "localhost: Look for runs\n"


@pytest.mark.full
def test_an_inventory_that_cannot_be_read_does_not_mean_this_machine(tmp_path):
    write(tmp_path, {"ansible.cfg": "[defaults]\ninventory = gone.yml\n"})
    words = [BIN / "gpurig", "status", "-e", f"gpurig_root={tmp_path}/root"]
    assert "Unable to parse" in call(words, tmp_path, environment(tmp_path), 2).stderr


def test_a_run_that_was_stopped_in_the_queue_has_no_number_of_cards(tmp_path):
    assert ingredients.parameters(past_run(tmp_path, "ran").record)["(cards)"] == "0"
    assert "(cards)" not in ingredients.parameters(past_run(tmp_path, "waited", state="stopped", queued=1.0).record)


@pytest.mark.full
def test_the_last_run_of_all_hosts_is_pulled(gpurig, tmp_path):
    assert "rl-2 from b is in" in gpurig("pull", "last", "-o", "my $(runs)", "--checkpoint", "last").stdout
    assert (tmp_path / "my $(runs)/rl-2/checkpoints/step_2/w.bin").read_bytes() == bytes(range(256))


@pytest.mark.full
def test_runs_are_listed_and_every_command_takes_the_same_ids(gpurig):
    *__, first, second = gpurig("runs").stdout.splitlines()
    assert re.fullmatch(r"a rl-1 base finished .* ago 2 loss 2, acc 0.5 --lr 1", " ".join(first.split()))
    assert "loss nan" in second and "\x1b" not in second
    for words in (["--stop", "base"], ["--follow", "a:last"]):
        assert [run["id"] for run in gpurig("run", *words, "--json").hosts["a"]["runs"]] == ["rl-1"]
    assert list(gpurig("run", "--follow", "last", "--json").hosts) == ["b"]
    for words in (["run", "--stop", "rl"], ["pull", "rl"], ["runs", "rl"]):
        said = gpurig(*words, code=2).stderr
        assert said.count("is ambiguous") == 1 and "a:rl-1" in said and "b:rl-2" in said


@pytest.mark.parametrize(
    ("words", "command", "named"),
    [
        ("--lr 3e-4 --fast --layers 1 -2 --batch-size=8", "", {"lr": "3e-4", "fast": "(set)", "layers": "1 -2"}),
        ("data.seed=7 +model.rank=8 base.yaml", " base.yaml", {"data.seed": "7", "model.rank": "8"}),
        ("--nproc 2 sft.py --lr 1 --lr 2 --set a=b", " sft.py", {"nproc": "2", "lr": "2", "set": "a=b"}),
    ],
)
def test_arguments_are_compared_by_name(tmp_path, words, command, named):
    found = ingredients.parameters(past_run(tmp_path, "a", arguments=words.split()).record)
    assert found["(command)"] == f"python train.py{command}" and named.items() <= found.items()


def test_a_sources_commits_and_edits_are_compared(tmp_path):
    def with_source(name, commit, diff):
        run, source = past_run(tmp_path, name), {"verl": {"commit": commit, "diff": "diffs/verl.diff"}}
        write(run.path, {"sources.json": json.dumps(source), "diffs/verl.diff": diff})
        return run

    edit = 'diff --git "a/\\345\\245\\226 b.py" "b/\\345\\245\\226 b.py"\n--- a\n+++ b\n@@ -1 +1 @@\n-old\n+new\n'
    runs, path = [with_source("a", "1" * 40, ""), with_source("b", "2" * 40, edit)], ("verl", "奖 b.py")
    texts = {path: [next(ingredients.texts(run.path, run.record, [path])) for run in runs]}
    found = compare(["h", "h"], list(map(results.details, runs)), texts)
    assert found["code"] == {"verl: (commit)": ["1" * 12, "2" * 12], "verl: 奖 b.py": ["unedited", "edit 1"]}
    assert [(diff["after"], diff["lines"]) for diff in found["diffs"]] == [(["B"], ["@@ -1 +1 @@", "-old", "+new"])]


def plot(*curves):
    runs = [{"key": key, "curves": {"loss": {"points": points}}} for key, points in zip("AB", curves, strict=False)]
    return Plot.of("loss", runs)


def test_curves_are_drawn_in_letters():
    lines = drawn(plot([(0, 10, 1), (10, 0, 1)], [(0, 0, 1), (10, 10, 1)]), 11)
    assert (lines[0], lines[5], lines[10]) == (f"{10:>10} |A{'B':>10}", f"{5:>10} |     *", f"{0:>10} |B{'A':>10}")


@pytest.mark.parametrize("values", [[1], [0, 0], ["nan", "inf"], [-1.7e308, 1.7e308], [5e-324, 1.7e308], [0, 5e-324]])
def test_any_values_can_be_drawn(values):
    assert "A" in "".join(drawn(plot([(step, value, 1) for step, value in enumerate(values)])))


def test_a_line_breaks_at_a_nan_and_marks_what_a_resume_went_back_on():
    found = stretches([(1, 1, 1), (2, "nan", 1), (3, 1, 1), (4, 1, 1), (5, 1, 1), (4, 2, 2)])
    steps = [([step for step, __ in each.points], each.is_replaced) for each in found]
    assert steps == [([1], False), ([3], False), ([4, 5], True), ([4], False)]


@pytest.mark.full
def test_a_silent_host_is_named_and_no_guess_is_stopped(gpurig, tmp_path):
    write(tmp_path, {"ssh": "#!/bin/sh\necho 'No route to host' >&2; exit 255\n"}), (tmp_path / "ssh").chmod(0o755)
    write(tmp_path, {"more.ini": f"down ansible_ssh_executable={tmp_path}/ssh\n"})
    pulled = gpurig("pull", "base", "-i", "more.ini", code=1)
    assert "cannot reach down" in pulled.stderr and (tmp_path / "rl-1/log").exists()
    assert "cannot tell which run 'last' is" in gpurig("run", "--stop", "last", "-i", "more.ini", code=1).stderr
