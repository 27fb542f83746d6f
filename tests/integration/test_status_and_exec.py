"""`gpurig status` and `gpurig exec` over real SSH: on a host with a stack, and on one that has not even a Python."""

import json
import signal
import subprocess

import pytest

from tests.support.busy_card import busy_card
from tests.support.extensions import until
from tests.support.hosts import Host, free_port
from tests.support.lab import BIN, ROOT, Lab, call, snapshot, stand_in_gpu
from tests.support.terminal import answer, ending, terminal

ODD = 'it\'s $(id) "<b>"\n{{ 7 * 7 }}'
BY_HAND = "/data/lab/by-hand"


@pytest.fixture(scope="module")
def bare():
    with Host("bare") as host:
        host.write(f"{BY_HAND}/generations/rl/0001-00000000/activate.sh", "export STACK=rl\n")
        host.run(f"mkdir {BY_HAND}/envs && ln -s ../generations/rl/0001-00000000 {BY_HAND}/envs/rl")
        host.write(f"{host.home}/.bashrc", "echo noise; echo noise >&2\n" + host.run("cat .bashrc").stdout)
        yield host


@pytest.fixture(scope="module")
def pair(tmp_path_factory, server, bare):
    lab = Lab(tmp_path_factory.mktemp("pair"), server, bare)
    lab.stack("daily")
    lab.apply("-l", "node1")
    return lab


def gpurig(lab, command, *arguments):
    return [BIN / "gpurig", command, *lab.save(), *arguments]


def started(lab, *arguments, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen(gpurig(lab, *arguments), env=lab.env, text=True, **pipes)


def sleepers(host):
    return host.as_root("pgrep -fx 'sleep 987'", check=False).stdout.split()


def test_status_shows_each_host_as_it_answers_and_writes_nothing(pair, server, bare, tmp_path):
    lab = Lab(tmp_path, server, bare)
    # `slow` is the bare host again, and its ssh never connects.
    lab.host_variables["slow"] = {"ansible_host": "bare", "ansible_ssh_common_args": "-o ProxyCommand='sleep 987'"}
    lab.host_variables["slow"]["ansible_ssh_args"] = f"-F {lab.ssh_config} -o ConnectTimeout=900"
    lab.host_variables["dead"] = {"ansible_host": "bare", "ansible_port": free_port()}
    lab.host_variables["bare"]["gpurig_root"] = "/data/lab/none"
    stranger = "setpriv --reuid=65534 sh -c 'sleep 60; :' x --api-key s3cret '\033[2J' >/dev/null 2>&1 & echo $!"
    with busy_card(bare, pid := bare.as_root(stranger).stdout.strip()):
        before = [snapshot(host.path(folder)) for host in (server, bare) for folder in (host.home, "/data", "/tmp")]
        done = call(gpurig(lab, "status", "--timeout", "8"), tmp_path, lab.env, 1)
    assert before == [snapshot(host.path(folder)) for host in (server, bare) for folder in (host.home, "/data", "/tmp")]
    assert f"nobody  process {pid}, 2.0 GiB  sh -c 'sleep 60; :' x --api-key **** '\\x1b[2J'" in done.stdout
    [daily] = [line for line in done.stdout.splitlines() if " daily " in line]
    assert daily.endswith("verified: full, not in the inventory")
    assert done.stdout.splitlines()[-1] == "slow  slow did not answer within 8 s"
    assert "cannot reach dead" in done.stderr
    assert subprocess.run(["pgrep", "-fx", "sleep 987"], check=False).returncode == 1


def test_exec_on_several_hosts_names_each_and_keeps_the_status(pair):
    pair.host_variables["bare"]["gpurig_root"] = BY_HAND
    pair.host_variables["bare"]["gpurig_stacks"] = []
    script = 'echo "${STACK:-$(python -V | cut -c-11)}"; printf %s "$0" >&2; [ -z "$STACK" ] || exit 9'
    done = call(gpurig(pair, "exec", "--", "sh", "-c", script, ODD), pair.folder, pair.env, 9)
    assert sorted(done.stdout.splitlines()) == ["bare: rl", "node1: Python 3.10"]
    for host in ("bare", "node1"):
        assert [line.partition(": ")[2] for line in done.stderr.splitlines() if line.startswith(host)] == ODD.split(
            "\n"
        )
    assert done.stderr.endswith("error: the command ended with status 9 on bare\n")


@pytest.mark.parametrize(
    ("how", "code"),
    [(signal.SIGINT, 130), pytest.param(signal.SIGTERM, 143, marks=pytest.mark.full), (signal.SIGKILL, -9)],
)
def test_a_command_ends_with_gpurig(pair, bare, how, code):
    words = ["-l", "bare", "--root", BY_HAND, "rl", "--", "sh", "-c", "read word; echo $word; sleep 987; :"]
    with started(pair, "exec", *words, stdin=subprocess.PIPE) as running:
        print("hello", file=running.stdin, flush=True)
        assert running.stdout.readline() == "hello\n"
        until(lambda: sleepers(bare), 30)
        running.send_signal(how)
        assert running.wait(60) == code
        until(lambda: not sleepers(bare), 60)


@pytest.mark.parametrize("login", ["bash", pytest.param("zsh", marks=pytest.mark.full)])
def test_the_shell_has_the_stack_in_its_prompt(pair, server, login):
    server.as_root(f"usermod -s /bin/{login} lab")
    try:
        with terminal(gpurig(pair, "exec", "-l", "node1"), pair.env) as shell:
            shell.expect_exact("(daily) ")
            python = answer(shell, "command -v python", "(daily) ")
            assert python.startswith(f"{ROOT}/generations/daily/")
            assert answer(shell, "stty size; echo $0; ls /tmp | grep zsh", "(daily) ").endswith(login)
            shell.sendline("sleep 987")
            until(lambda: sleepers(server), 30)
            shell.sendintr()
            shell.expect_exact("(daily) ")
            shell.sendline("exit 5")
            assert ending(shell) == 5
    finally:
        server.as_root("usermod -s /bin/bash lab")


@pytest.mark.full
def test_exec_says_what_is_wrong(pair, bare):
    assert "choose one, as with `-l bare`" in call(gpurig(pair, "exec"), pair.folder, pair.env, 2).stderr
    assert "put `--` before" in call(gpurig(pair, "exec", "daily", "python"), pair.folder, pair.env, 2).stderr
    hosts = pair.gpurig("exec", "daily", "--", "sh", "-c", 'echo "$0"; exit 255', ODD, code=255).hosts
    assert (hosts["node1"]["exit_code"], hosts["node1"]["stdout"]) == (255, ODD + "\n")
    assert hosts["bare"]["exit_code"] is None and "stack daily is not installed" in hosts["bare"]["error"]
    with started(pair, "exec", "--json", "-l", "bare", "--root", BY_HAND, "rl", "--", "sleep", "987") as running:
        until(lambda: sleepers(bare), 60)
        bare.drop_connections()
        lost = json.load(running.stdout)["hosts"]["bare"]
    assert (running.returncode, lost["status"], lost["exit_code"]) == (1, "unreachable", None)
    until(lambda: not sleepers(bare), 60)


@pytest.mark.full
def test_watch_on_a_terminal_outlasts_a_reboot(pair, bare):
    pair.host_variables["bare"]["gpurig_root"] = "/data/lab/none"
    with terminal(gpurig(pair, "status", "--watch", "-n", "0.5"), pair.env) as screen:
        screen.expect_exact("verified: full")
        bare.reboot()
        with stand_in_gpu(bare):
            screen.expect_exact("1 of 1 GPU free")
        screen.sendintr()
        assert ending(screen) == 0


@pytest.mark.full
def test_the_page_of_a_drift_check_shows_the_same(pair, server):
    with stand_in_gpu(server):
        host = pair.gpurig("drift", "-l", "node1", "--html", "fleet.html", code=None).hosts["node1"]
    assert host["activity"]["stacks"]["daily"]["listed"] is True
    assert "1 of 1 GPU free" in (pair.folder / "fleet.html").read_text()
