"""What happens around a command, on a real host: edits and new locks meanwhile, changed data, and large results."""

import hashlib
import json
import shutil

import pytest

from tests.support.hosts import Host
from tests.support.lab import BIN, CHECKOUT, ROOT, Lab, in_stack
from tests.support.mirrors import Static, project_files

SHOW = "python -c 'import kept; print(kept.__version__)'"


def meanwhile(lab, command, line, action):
    """Runs a command that must end well, and `action` once, when it prints `line`."""
    actions = [action]
    output = lab.watch(
        [BIN / "gpurig", *command, *lab.save()], lambda said: line in said and actions and actions.pop()()
    )
    assert not actions, output
    return output


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.mark.full
def test_a_lock_that_is_replaced_during_an_apply_and_a_long_list_of_runs(lab, server, index):
    for version in "12":
        index.publish("kept", version)
    newer = lab.stack("one-lock", packages=["kept==2"], **index.keys()).read_text()
    lab.gpurig("lock")
    [lock] = lab.locks("one-lock")
    newer_lock = lock.read_text()
    stack = lab.stack("one-lock", packages=["kept==1"], **index.keys())
    generation = lab.apply().entry["generation"]

    # With only a setting changed, the apply works in the current generation.
    lab.variables["gpurig_env"] = {"A": "b"}

    def pull():
        stack.write_text(newer)
        lock.write_text(newer_lock)

    output = meanwhile(lab, ["apply"], "Start a new environment", pull)
    assert in_stack(server, "one-lock", f"{SHOW} && echo $A").stdout == "1\nb\n"
    assert generation in output and "changed during this apply" in output

    [sample] = CHECKOUT.glob("tests/data/formats/root-1/runs/*/run.json")
    record = {
        **json.loads(sample.read_text()),
        "samples": [{"prompt": "p" * 600, "response": "r" * 600, "score": "1"}] * 3,
    }
    names = {f"copy-{number}" for number in range(200)}
    try:
        for name in names:
            server.write(f"{ROOT}/runs/{name}/run.json", json.dumps({**record, "id": name}))
        listed = lab.gpurig("run", "--list")
        assert len(listed.stdout) > 700_000 and names <= {run["id"] for run in listed.hosts["node1"]["runs"]}
    finally:
        for name in names:
            shutil.rmtree(server.path(f"{ROOT}/runs/{name}"), ignore_errors=True)


@pytest.mark.full
def test_add_and_remove_keep_what_is_typed_meanwhile(lab, server, index):
    index.publish("kept", "1", requires=["six"])
    index.publish("typed", "1")
    stack = lab.write("stack.yml", f"name: meanwhile\npython: 3.10\nindexes: {json.dumps(index.keys()['indexes'])}\n")
    lab.variables["gpurig_stacks"] = [str(stack)]
    text = stack.read_text()
    with pytest.raises(AssertionError, match="kept==9"):
        meanwhile(lab, ["add", "kept==9"], "locking stack", lambda: append(stack, "env: {MINE: typed}\n"))
    assert stack.read_text() == (text := f"{text}env: {{MINE: typed}}\n") and not lab.locks("meanwhile")

    output = meanwhile(lab, ["add", "kept", "six"], "locking stack", lambda: append(stack, "packages: [typed]\n"))
    assert "so it is locked again" in output and stack.read_text() == f"{text}packages: [typed, kept, six]\n"
    in_stack(server, "meanwhile", "python -c 'import kept, six, typed'")

    assert "is not among the `packages`" in lab.gpurig("remove", "other", code=2).stderr
    assert "six stays installed" in lab.gpurig("remove", "six").stderr
    assert lab.gpurig("remove", "Kept").entry["changed"] and stack.read_text() == f"{text}packages: [typed]\n"
    assert lab.pins("meanwhile").keys() & {"kept", "six", "typed"} == {"typed"}
    assert "No module named 'six'" in in_stack(server, "meanwhile", "python -c 'import six'", check=False).stderr


@pytest.mark.full
def test_the_links_to_a_model_and_a_dataset_follow_an_upgrade_and_a_rollback(lab, server, tmp_path):
    read = f"cat {ROOT}/models/lab/linked/pytorch_model.bin {ROOT}/datasets/_stacks/linked/mine/a.jsonl"
    with Static(tmp_path / "www") as files:
        for text in ("old", "new"):
            lab.write(f"www/{text}/pytorch_model.bin", text)
            server.write(f"/data/lab/{text}-data/a.jsonl", text)
            model = {"repo": "lab/linked", "url": f"{files.url}/{text}/pytorch_model.bin"}
            model["sha256"] = hashlib.sha256(text.encode()).hexdigest()
            lab.stack("linked", models=[model], datasets=[{"name": "mine", "path": f"/data/lab/{text}-data"}])
            lab.apply()
            assert server.run(read).stdout == text * 2
    lab.gpurig("rollback")
    assert server.run(read).stdout == "oldold" and not lab.apply().entry["changed"]


@pytest.mark.full
def test_hosts_with_a_path_source_come_together_as_drift_advises(tmp_path, index, server):
    def write_tree(host, *requires):
        for name, text in project_files("mine", "1", requires=requires).items():
            host.write(f"/data/lab/shared-pins/{name}", text)

    def advice():
        found = lab.gpurig("drift", code=None).hosts["node2"]["drift"]
        return [each["fix"] for each in found if each["kind"] == "group" and "stack" in each["subject"]]

    with Host("node2") as second:
        lab = Lab(tmp_path, server, second)
        index.publish("kept", "1")
        lab.stack("pins", packages=["kept"], sources={"mine": {"path": "/data/lab/shared-pins"}}, **index.keys())
        write_tree(server)
        lab.apply("-l", "node1")
        index.publish("kept", "2")
        write_tree(second, "six")
        lab.apply("-l", "node2")
        assert in_stack(second, "pins", SHOW).stdout == "1\n"
        [fix] = advice()
        assert "the requirement files that they have on node1, then `gpurig apply`" in fix
        write_tree(second)
        lab.apply()
        assert advice() == []
