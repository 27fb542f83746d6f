import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.module_utils.runs import command, rules
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs.narration import Narrator, dashboard
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.runs import Run, definition

VALUES = {"run": "/数据/run", "gpus": 4, "models": {"a/b": "/m/a/b@12"}, "datasets": {"d": "/数据/d"}, "sources": {}}


def line(style, params, *arguments):
    run = Run(command=["train", "-n", "{gpus}"], style=style, params=params)
    return command.argv(definition({"a": run}, "a"), VALUES, arguments)[3:]


def test_hydra_gets_quoted_paths_and_the_users_value_under_the_stacks_spelling():
    params = {"+a.b": "1", "out": "{run}/c", "files": ["{datasets[d]}/x", "y"], "m": "{models[a/b]}", "e": "${run}"}
    assert line("hydra", params, "a.b=2", "~gone", "k={x:1}") == [
        *("out='/数据/run/c'", "files=['/数据/d/x',y]", "m=/m/a/b@12", "e=${run}"),
        *("+a.b=2", "~gone", "k={x:1}"),
    ]


def test_flags_take_lists_bare_switches_and_either_spelling():
    params = {"funcs": ["accuracy", "format"], "bf16": "", "max_steps": "5", "json": '["a","b"]', "gone": None}
    assert line("flags", params, "--max-steps", "7", "-x") == [
        *("--funcs", "accuracy", "format", "--bf16", "--json", '["a","b"]'),
        *("--max-steps", "7", "-x"),
    ]


def test_like_inherits_and_merges():
    full = Run(command=["t"], framework="verl", ray=True, params={"+a": "1", "b": "2", "c": "3"})
    found = definition({"full": full, "smoke": Run(like="full", steps=10, params={"a": "5", "b": None})}, "smoke")
    assert (found["params"], found["ray"], found["timeout"]) == ({"+a": "5", "c": "3"}, True, 14400)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"like": "a"}, "like itself"),
        ({"like": "b"}, "no run b"),
        ({}, "has no command"),
        ({"command": "t", "steps": 10}, "log cannot be read"),
        ({"command": "{model[a/b]}"}, r"write \{models"),
        ({"command": "t", "params": {"n": "{steps}"}}, "has no `steps`"),
    ],
)
def test_a_broken_run_is_bad_input(keys, said):
    with pytest.raises(InputError, match=said):
        definition({"a": Run(**keys)}, "a")


@pytest.mark.parametrize("rule", ["__import__('os')", "a ** b", "a[0]", "min(a).b", "a ==", "(" * 300, "min(a, b=1)"])
def test_a_rule_is_arithmetic_and_nothing_else(rule):
    with pytest.raises(ValidationError, match="is not a rule"):
        Run(rules=[rule])


def test_a_rule_that_cannot_be_worked_out_is_reported_and_not_passed():
    listed = [{"holds": text, "reason": ""} for text in ("a % b == 0", "auto * 2 > 1", "absent > 1", "not on or a > 9")]
    verdict = rules.check(listed, {"a": "4", "b": "0", "auto": "${x}", "on": "False"}, 1)
    assert verdict.broken == ["`a % b == 0` does not hold: a is 4, b is 0"]
    assert [text.split(": ")[1] for text in verdict.unchecked] == ["auto is ${x}", "absent is not set"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*"ab()+-*%,", "a.b", "gpus", "0", "2", "//", "==", "<", " not ", " or ", "min", "'x'"]))
)
def test_any_text_is_refused_or_gets_a_verdict(parts):
    try:
        rules.names(text := "".join(parts))
    except ValueError as error:
        assert "is not a rule" in str(error)
    else:
        verdict = rules.check([{"holds": text, "reason": ""}], {"a": "3", "a.b": "word"}, 2)
        assert len(verdict.broken + verdict.unchecked) <= 1


def test_following_tells_each_thing_once_and_keeps_control_codes_out():
    said = []
    progress = {
        "step": 2,
        "total": 10,
        "seconds_left": 600,
        "gpu_memory_mib": [1024, 20480],
        "gpu_total_mib": [24576] * 2,
    }
    run = {"progress": progress, "trying": None, "dashboard_port": 8265, "ended": None, "started": 0}
    run["state"] = "running"
    run["samples"] = [{"response": "\x1b[2Jforty\n\x07two", "score": "1"}]
    narrator = Narrator(said.append, ["-p", "2222", "root@gpu box"])
    narrator.tell(run, {"steps": [{"step": 2, "loss": -0.0, "reward": "nan", "grad_norm": 1.5}]})
    narrator.tell(run, {})
    assert said == [
        "Ray's dashboard: run `ssh -N -L 8265:127.0.0.1:8265 -p 2222 'root@gpu box'`, then open http://127.0.0.1:8265",
        "step 2 of 10, loss ~0, reward nan, gradient norm 1.5, GPU memory 20.0 of 24 GiB, 10 min left",
        "  response: forty two",
        "  score: 1",
    ]
    assert dashboard(1, None, {}) == "Ray's dashboard: http://127.0.0.1:1"
