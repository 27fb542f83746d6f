"""Two applies at once, dead holders' locks, damaged state files, and shell start-up files."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.damage import DAMAGE, NOISE, OF_GENERATION, OF_ROOT, damage, leave_lock, start_up_file
from tests.support.extensions import until
from tests.support.faults import NAME
from tests.support.lab import BIN, ROOT, call, snapshot, users_conda
from tests.support.strikes import BOOTSTRAP, HOST_KILLS, KILLED, WHEELS, Point, at_work, chance, family, kill

pytestmark = pytest.mark.full
CACHES = [
    "cache/code/*/*/*/*/plugins/modules/stack_info.py",
    "cache/code/*/*/*/*/plugins/module_utils/**/*.py*",
    "cache/conda/pkgs/**/info/*.json",
    "cache/uv/[sw]*/**/*.*",
]


def test_two_applies_at_once(trial):
    """One host is bare, and the other is upgraded."""
    lab = trial.lab
    trial.use(1)
    trial.start_install(BOOTSTRAP)
    hosts = trial.use(2)
    command = [BIN / "gpurig", "apply", *lab.save(), "--json"]
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda __: call(command, lab.folder, lab.env), range(2)))
    for host in hosts:
        assert len({each.hosts[host.name]["stacks"][NAME]["generation"] for each in both}) == 1
    trial.judge(both[0])


def test_the_lock_of_a_dead_bootstrap(trial):
    """Another process has the holder's number by now; or the holder was a host that is gone."""
    for host, holder in zip(trial.use(2), ["node1 1 1", "another-host 7 1"], strict=True):
        host.run(f"rm {trial.root}/tools/uv-* {trial.root}/tools/python-1")
        leave_lock(host, f"{trial.root}/tools/bootstrap.lock", holder, 6 if host.name == "node2" else 0)
    trial.start_upgrade()
    trial.judge()


def test_a_killed_module_takes_its_tools_with_it(trial):
    """Its lock is free at once, so they would work beside the next apply's."""
    [host] = trial.use(1)
    trial.start_upgrade()
    trial.lab.gpurig("lock")
    trial.index.fault("*/demo-*.whl", "stall")

    def installers():
        return [each for each in at_work(host) if f"/generations/{NAME}/" in each.command and "/uv-" in each.command]

    def blow(host):
        # The role would wait for the job that downloads ahead.
        for job in (family(each.pid) for each in at_work(host) if "/tmp/download-" in each.command):
            kill(job if any("/uv-" in each.command for each in job) else [])
        return installers() and HOST_KILLS["module"](host)

    try:
        killed = trial.struck([(Point(WHEELS, 0), blow)])
        until(lambda: not installers(), 20)
    finally:
        trial.index.heal()
    trial.judge(killed, "killed")


def test_the_bootstraps_compilers_end_with_their_parent(trial):
    """They have the SSH command's output open, so the apply would wait for them."""
    hosts = trial.use(2)
    trial.start_install(BOOTSTRAP, BOOTSTRAP)

    def compilers(host):
        return [each for each in at_work(host) if "forkserver" in each.command]

    def kill_parent(host):
        return len(compilers(host)) > 1 and kill([each for each in at_work(host) if "compileall" in each.command])

    def kill_shell(host):
        return len(compilers(host)) > 1 and HOST_KILLS["module"](host)

    killed = trial.struck([(Point(BOOTSTRAP, 0), blow) for blow in (kill_parent, kill_shell)])
    assert not any(map(compilers, hosts))
    trial.judge(killed, KILLED)


def test_all_state_files_are_damaged_before_an_upgrade(trial):
    hosts = trial.use(len(DAMAGE))
    trial.start_upgrade()
    for host, kind in zip(hosts, DAMAGE, strict=True):
        damage(host, trial.root, [*OF_GENERATION, *OF_ROOT], kind, chance("state", kind))
    trial.judge()


def test_one_kind_of_state_file_is_damaged_on_each_converged_host(trial):
    trial.apply_undisturbed()
    for host, pattern in zip(trial.hosts, OF_GENERATION, strict=True):
        draw = chance("state", pattern)
        damage(host, trial.root, [pattern], draw.choice([*DAMAGE]), draw)
    trial.judge()


def test_caches_are_damaged(trial):
    hosts = trial.use(len(CACHES))
    trial.start_upgrade()
    for host, pattern in zip(hosts, CACHES, strict=True):
        damage(host, trial.root, [pattern], "emptied", chance())
    trial.judge()


def test_a_bare_host_whose_shell_prints_text_and_activates_another_conda(trial):
    [host] = trial.use(1)
    host.run(f"mkdir -p {ROOT}/tools && cp {trial.root}/tools/micromamba-1 {ROOT}/tools")
    conda = users_conda(host)
    trial.start_install(BOOTSTRAP)
    with start_up_file(host, f"{NOISE}{conda} && conda activate base\n"):
        assert host.run("command -v python").stdout.endswith("/data/lab/conda/bin/python\n")
        before = snapshot(host.path("/data/lab/conda"))
        trial.judge(trial.lab.apply())
        assert snapshot(host.path("/data/lab/conda")) == before
