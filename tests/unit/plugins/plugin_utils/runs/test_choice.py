"""Which run an ID means."""

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.runs.folder import RunFolder
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs.choice import Known
from tests.support.past_runs import ODD, past_run


def entry(host, run_id, asked, label=None, machine=None):
    known = {"host": host, "id": run_id, "asked": asked, "started": asked, "label": label, "state": "finished"}
    return {**known, "machine": machine or host, "is_foreign": bool(machine)}


A = [entry("a", "rl-1", 1), entry("a", "rl-1-2", 2, "sweep"), entry("a", "smoke-5", 5), entry("a", "nfs", 3, None, "b")]
B = [entry("b", "rl-4", 4, "sweep"), entry("b", "smoke-5", 6), entry("b", "sft-7", 7, ODD), entry("b", "nfs", 3)]
KNOWN = Known({"a": A, "b": B}, ["a", "b", "down"])


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("rl-1", "a rl-1"),
        ("last", "b sft-7"),
        ("a:last", "a smoke-5"),
        ("b:smoke-5", "b smoke-5"),
        ("a:sweep", "a rl-1-2"),
        ("sf", "b sft-7"),
        (ODD, "b sft-7"),
        ("nfs", "b nfs"),
    ],
)
def test_one_run_is_found_on_any_host(word, meant):
    assert "{host} {id}".format(**KNOWN.one(word)) == meant


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("rl", "'rl' is ambiguous: it fits 3 runs.*a:rl-1 .*a:rl-1-2 .*b:rl-4 "),
        ("sweep", "is the label of 2 runs"),
        ("smoke-5", "a:smoke-5.*b:smoke-5"),
        ("x", "there is no run x on a, b.*down gave no answer"),
        ("a:", "there is no run"),
    ],
)
def test_an_id_that_fits_no_run_or_several_is_refused(word, said):
    with pytest.raises(InputError, match=f"(?s){said}"):
        KNOWN.one(word)


def test_a_comparison_takes_all_runs_of_a_label_once_and_no_ambiguous_prefix():
    assert [each["id"] for each in KNOWN.several(["last", "sweep", "rl-4"])] == ["sft-7", "rl-1-2", "rl-4"]
    with pytest.raises(InputError, match="ambiguous"):
        KNOWN.several(["rl"])


def test_a_host_knows_the_same_ids_by_itself(tmp_path):
    old, new = past_run(tmp_path, "rl-1", label="base", age=9), past_run(tmp_path, "rl-22", age=5)
    words = ["base", "last", "rl-2", "../runs", "x" * 300, ""]
    assert [RunFolder.find(Root(tmp_path), word) for word in words] == [old, new, new, None, None, None]
