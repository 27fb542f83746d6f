"""How `gpurig exec` runs a command once it has its hosts. Here they are all this machine."""

import os
import signal
import subprocess
import sys

import pytest

import gpurig
from gpurig._api.exec import _by_line
from gpurig._exec.running import through_pipes
from gpurig._exec.scripts import Target
from tests.support.extensions import until
from tests.support.runs import is_alive
from tests.support.terminal import answer, ending, terminal

ODD = ["it's", '"$(id)" `id`', "a\nb\n", "", "*", "{{ 7 * 7 }} {0}", "<b>!", "-x", "\udcff训"]


@pytest.fixture
def target(tmp_path):
    (prefix := tmp_path / "it's a prefix").mkdir()
    (prefix / "activate.sh").write_text("export STACK=rl; echo noise; read _ || true\n")
    return Target("box", "rl", str(prefix), None, None)


def run(target, *words, stdin=None, then=lambda data: None):
    kept = {"stdout": b"", "stderr": b""}

    def sink(host, stream, data):
        kept[stream] += data
        then(data) if stream == "stdout" and data else None

    [command] = through_pipes([target], words, stdin, sink, 1)
    return command.code, kept["stdout"], kept["stderr"]


def test_words_stay_text_and_stdout_is_the_commands_alone(target):
    assert run(target, "printf", "%s\\0", *ODD) == (0, os.fsencode("\0".join(ODD) + "\0"), b"noise\n")


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill -9 $$"], 137),
        (["no such program"], 127),
        (["A=b c", "sh", "-c", '[ "$A $STACK" = "b c rl" ]'], 0),
    ],
)
def test_the_exit_status_is_kept(target, words, code):
    assert run(target, *words)[0] == code


def test_it_reads_stdin_and_sees_only_the_allowed_cards(target, tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    (tmp_path / "data").write_bytes(b"\0\xff\nx")
    target = Target("box", "rl", target.prefix, None, ["2", "3"])
    with (tmp_path / "data").open("rb") as data:
        assert run(target, "sh", "-c", "cat; echo $CUDA_VISIBLE_DEVICES", stdin=data)[1] == b"\0\xff\nx2,3\n"


def interrupt(data):
    raise KeyboardInterrupt


def test_ctrl_c_reaches_the_command_and_leaves_nothing_behind(target):
    waits = "import subprocess, time; print(subprocess.getoutput('sleep 99 >&- 2>&- & echo $!'), flush=True)"
    code, out, error = run(target, sys.executable, "-c", f"{waits}; time.sleep(99)", then=interrupt)
    assert code == 130 and b"KeyboardInterrupt" in error
    until(lambda: not is_alive(int(out)), 30)


def test_a_second_ctrl_c_kills(target):
    script = "trap 'echo no' INT; echo started; while :; do sleep 0.1; done"
    assert run(target, "sh", "-c", script, then=interrupt)[0] == 128 + signal.SIGKILL


def test_a_reader_that_has_gone_ends_the_command(target):
    pids = []

    def broken(data):
        pids.append(int(data))
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        run(target, "sh", "-c", "echo $$; exec sleep 99", then=broken)
    until(lambda: not is_alive(pids[0]), 30)


def test_a_daemon_of_a_command_that_has_ended_well_lives_on(target):
    pid = int(run(target, "sh", "-c", "sleep 99 >&- 2>&- & echo $!")[1])
    assert is_alive(pid)
    os.kill(pid, signal.SIGKILL)


def test_lines_of_several_hosts_do_not_mix():
    lines = []
    sink = _by_line(lambda host, stream, line: lines.append((host, line)))
    for host, data in [("a", b"o"), ("b", b"two\r"), ("a", b"ne\n\n\r1%\r2%"), ("b", b"\nend"), ("a", b""), ("b", b"")]:
        sink(host, "stdout", data)
    assert lines == [("a", b"one"), ("a", b""), ("a", b"1%"), ("b", b"two"), ("a", b"2%"), ("b", b"end")]


def test_the_shell_enters_the_environment_after_the_users_own_files(target, tmp_path):
    (tmp_path / ".bashrc").write_text("export STACK=base; alias mine='echo aliased'; PROMPT_COMMAND='PS1=\"own> \"'\n")
    subprocess.run(["sed", "-i", "s/; read.*//", f"{target.prefix}/activate.sh"], check=True)
    env = {"PATH": os.defpath, "HOME": str(tmp_path), "SHELL": "/usr/bin/fish"}
    with terminal(target.argv(target.shell()), env) as shell:
        shell.expect_exact("(rl) own> ")
        assert answer(shell, "mine $STACK", "(rl) own> ") == "aliased rl"
        shell.sendline("exit 7")
        assert ending(shell) == 7


@pytest.mark.parametrize("command", ["python -V", ["a\0b"], []])
def test_bad_input_is_refused_before_any_host_is_asked(command):
    with pytest.raises(gpurig.InputError):
        gpurig.exec(command=command)
    assert "exec" not in gpurig.__all__
