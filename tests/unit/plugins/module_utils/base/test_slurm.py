"""What other sites and versions of Slurm answer, from stand-ins for its commands."""

import json
import os
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base import slurm, slurm_partition
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.jobs import Job, wait_until
from ansible_collections.gpurig.lab.plugins.module_utils.checks import job_results, slurm_jobs
from ansible_collections.gpurig.lab.plugins.module_utils.root_state import slurm_nodes
from ansible_collections.gpurig.lab.plugins.module_utils.runs import launch, slurm_node, slurm_run
from ansible_collections.gpurig.lab.plugins.module_utils.runs.folder import RunFolder
from ansible_collections.gpurig.lab.plugins.module_utils.runs.nodes import allocation
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import read_settings
from ansible_collections.gpurig.lab.plugins.plugin_utils.runs import host_choice
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.runs import Run, definition
from tests.support.runs import Cards, Rig

STAND_IN = '#!/bin/sh\necho "${0##*/} $*" >>"${0%/*}/calls"; env >"$0.env"; cat "$0.says"; [ ! -e "$0.fails" ]\n'


def forget_answers():
    slurm._listings.clear()
    for cached in (slurm.client_environment, slurm_partition._listed, slurm_partition._limits):
        cached.cache_clear()


class Site:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name in ("sbatch", "squeue", "sacct", "scancel", "scontrol", "sinfo"):
            (folder / name).write_text(STAND_IN)
            (folder / name).chmod(0o755)
            self.says(name, "77\n" * (name == "sbatch"))

    def says(self, name, text, fails=False):
        (self.folder / f"{name}.says").write_text(text)
        (self.folder / f"{name}.fails").touch() if fails else (self.folder / f"{name}.fails").unlink(missing_ok=True)
        forget_answers()

    def calls(self, name):
        return [line for line in (self.folder / "calls").read_text().splitlines() if line.startswith(name)]


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    yield Site(tmp_path / "bin")
    forget_answers()


@pytest.fixture
def job(tmp_path, site, monkeypatch):
    monkeypatch.setattr("ansible_collections.gpurig.lab.plugins.module_utils.base.own_code.copy", lambda folder: None)
    return Job(tmp_path / "mutex", tmp_path / "100% of it", tmp_path / "log", tmp_path / "status.json")


def submitted(job):
    assert job.start(wait_until, {"token": "s3cret"}, {"HF_TOKEN": "s3cret"}, slurm.Request({}, "a run"))
    return job.submission.ticket["name"]


def asked(value, **request):
    settings = read_settings({"gpurig_slurm": value}, "campus").slurm.for_host()
    words = slurm.Request(settings, "run", **{"gpus": 2, "cpus": 8, "memory_mib": 900, **request}).options()
    return (
        " ".join(words)
        .replace("--nodes=1 --ntasks-per-node=1 ", "")
        .replace("--no-requeue ", "")
        .removesuffix(" --no-requeue")
    )


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (True, "--gres=gpu:2 --cpus-per-task=8 --mem=900M"),
        ("a100,v100", "--partition=a100,v100 --gres=gpu:2 --cpus-per-task=8 --mem=900M"),
        ({"Time": "2d", "gpu_type": 3090}, "--time=2880 --gres=gpu:3090:2 --cpus-per-task=8 --mem=900M"),
        ({"options": "-c4 --mem-per-cpu 2G"}, "--gres=gpu:2 --cpus-per-task=4 --mem-per-cpu=2G"),
        ({"options": ["--gpus=h100:1", "--mem=", "--cpus-per-task="]}, "--gpus=h100:1"),
        ({"options": {"gres": "tmp:9G", "mem": False}}, "--gres=gpu:2 --cpus-per-task=8 --gres=tmp:9G,gpu:2"),
    ],
)
def test_options_take_the_place_of_gpurigs_own(value, words):
    assert asked(value) == words


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ({"time": 43200}, "put it in quotes"),
        ({"time": "soon"}, "not a time limit"),
        ({"partition": "gpu; reboot"}, "not a name in Slurm"),
        ({"options": ["job.sh"]}, "not an option of sbatch"),
        ({"options": "-p gpu"}, "write it as `partition`"),
        ({"options": "--job-name=mine"}, "gpurig sets --job-name itself"),
        ({"options": "--comment='open"}, "quotation mark"),
        ({"acount": "lab"}, "account"),
        ({"requeue": -1}, "requeue"),
    ],
)
def test_a_wrong_setting_is_refused(value, said):
    with pytest.raises(InputError, match=said):
        asked(value)


def test_a_host_can_leave_its_groups_slurm():
    assert read_settings({"gpurig_slurm": False}, "campus").slurm is None


def test_times_are_read_in_all_of_slurms_forms():
    forms = ("90", "1:30", "2:00:00", "1-1", "1-0:30", "1-00:00:30", "UNLIMITED", "0")
    assert list(map(slurm.minutes, forms)) == [90, 1.5, 120, 1500, 1470, 1440.5, None, None]


def test_slurm_gets_no_secret_and_none_of_the_shells_wishes(site, job, monkeypatch):
    for name in ("HF_TOKEN", "SBATCH_ARRAY_INX", "SLURM_JOB_ID", "SQUEUE_PARTITION"):
        monkeypatch.setenv(name, "s3cret")
    submitted(job)
    [call] = site.calls("sbatch")
    assert "100%% of it/slurm.out" in call and "s3cret" not in call + (site.folder / "sbatch.env").read_text()
    holders = [path for path in job.code.iterdir() if "s3cret" in path.read_text()]
    assert [path.stat().st_mode & 0o777 for path in holders] == [0o600]


def test_sbatch_is_found_on_a_login_shells_path(site, tmp_path, monkeypatch):
    (tmp_path / ".profile").write_text(f"echo Welcome; export PATH={site.folder}:$PATH SLURM_CONF=/site.conf")
    (tmp_path / "few").mkdir()
    (tmp_path / "few/bash").symlink_to("/bin/bash")
    monkeypatch.setenv("PATH", str(tmp_path / "few"))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert slurm.ask("sbatch") == "77\n" and "SLURM_CONF=/site.conf" in (site.folder / "sbatch.env").read_text()


@pytest.mark.parametrize(
    ("said", "fix"),
    [
        ("Batch job submission failed: Invalid qos specification", "set `qos`"),
        ("QOSMaxWallDurationPerJobLimit\nsbatch: error: Job violates accounting/QOS policy", "set `time`"),
        ("QOSMaxSubmitJobPerUserLimit\nsbatch: error: Job violates accounting/QOS policy", "wait until some"),
        ("本分区每张卡最多 6 个核\nsbatch: error: Batch job submission failed: Unspecified error", "site's message"),
        ("Batch job submission failed: Socket timed out on send/recv operation", "try again later"),
    ],
)
def test_a_refusal_leaves_nothing(site, job, said, fix):
    site.says("sbatch", f"sbatch: error: {said}\n", fails=True)
    with pytest.raises(GpurigError) as refused:
        submitted(job)
    assert refused.value.cause.startswith(said.partition("\n")[0]) and fix in refused.value.hint
    assert not job.is_running() and not list(job.code.glob("*.orders"))
    assert bool(site.calls("scancel")) == ("timed out" in said)


def test_a_waiting_job_lives_and_slurm_is_seldom_asked(site, job):
    name = submitted(job)
    ticket = job.code / "slurm.json"
    ticket.write_text(json.dumps({**json.loads(ticket.read_text()), "submitted": time.time() - 600}))
    site.says("squeue", f"77|PENDING||QOSGrpGRES|N/A|gpu|{name}\n")
    assert all(job.is_running() for __ in range(50)) and len(site.calls("squeue")) == 1
    assert job.waits_for() == "Slurm job 77 is pending (QOSGrpGRES): a limit of your account or QOS is reached"
    site.says("squeue", "slurm_load_jobs error: Unable to contact slurm controller (connect failure)\n", fails=True)
    assert job.is_running() and "Unable to contact" in job.waits_for()


def test_a_number_that_is_another_jobs_now_is_not_taken_for_ours(site, job):
    name = submitted(job)
    site.says("squeue", "77|RUNNING|gpu3|None|2026-01-01T00:00:00|gpu|thesis\n")
    site.says("sacct", f"NODE_FAIL|gpu[1-2]|{name}\nRUNNING|gpu3|thesis\n")
    assert not job.is_running() and job.cause_of_death() == "Slurm job 77 lost its node gpu[1-2]"
    job.stop()
    assert site.calls("scancel") == [f"scancel --name={name} --user={os.getuid()}"]


def test_another_users_job_that_the_site_hides_is_not_dead(site, job):
    submitted(job)
    ticket = job.code / "slurm.json"
    ticket.write_text(json.dumps({**json.loads(ticket.read_text()), "user": "4242"}))
    assert not job.is_running()
    site.says("scontrol", "PrivateData             = jobs,usage\n")
    assert job.is_running()


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("slurmstepd: error: Detected 1 oom-kill event(s) in step 77.batch cgroup.", "ran out of memory"),
        ("slurmstepd: error: Detected 2 oom_kill events in StepId=77.batch.", "ran out of memory"),
        ("error: *** JOB 77 ON gpu1 CANCELLED AT 2026-01-01T00:00:00 DUE TO PREEMPTION ***", "was preempted"),
        ("*** JOB 77 ON gpu1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***", "reached its time limit"),
        ("CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***\ngpurig: the job starts", "no longer knows why"),
    ],
)
def test_without_accounts_the_jobs_output_names_its_end(site, job, output, cause):
    submitted(job)
    site.says("sacct", "Slurm accounting storage is disabled\n", fails=True)
    job.submission.output.write_text(output)
    assert not job.is_running() and cause in job.cause_of_death()


def test_a_job_gets_its_cards_share_of_a_node(site):
    nodes = ["gpu*|a1|mixed|64|500000|gpu:a100:8(S:0-1),shard:64|ib", "gpu*|v1|idle|24|100000|gpu:4|(null)"]
    site.says("sinfo", "\n".join([*nodes, "gpu*|v2|down*|24|100000|gpu:3090:4|ib,old", "cpu|c1|idle|128|1|(null)|ib"]))
    mixed, a100 = slurm_partition.of({}), slurm_partition.of({"gpu_type": "A100"})
    assert [node.gpus for node in mixed.nodes] == [8, 4, 4] and [node.gpus for node in a100.nodes] == [8, 0, 0]
    assert (mixed.cpus_for(2), a100.cpus_for(2), a100.cpus_for(2, least=20)) == (12, 16, 20)
    assert a100.memory_for(2, 16) == 118750 and slurm_partition.of({"partition": "cpu"}).memory_for(0, 4) is None
    assert [node.name for node in slurm_partition.of({"constraint": "ib&old"}).nodes] == ["v2"]
    assert mixed.free_gpus() == 4
    site.says("scontrol", "PartitionName=gpu MaxTime=1-00:00:00 JobDefaults=DefCpuPerGPU=6,DefMemPerGPU=60000\n")
    assert (slurm_partition.of({}).cpus_for(2), slurm_partition.of({}).memory_for(2, 12)) == (12, None)
    assert slurm_partition.of({}).cpus_for(8) == 48


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("9:memory:/slurm/uid_5/job_7/step_batch", "memory/slurm/uid_5/job_7/step_batch/memory.oom_control"),
        ("0::/a/slurmstepd.scope/job_7/step_batch/user/task_0", "a/slurmstepd.scope/job_7/memory.events"),
        ("0::/a/slurmstepd.scope/sEKNKTV3WPV500/step_batch", "a/slurmstepd.scope/sEKNKTV3WPV500/memory.events"),
    ],
)
def test_kills_for_memory_are_counted_in_the_jobs_own_cgroup(tmp_path, line, file):
    (tmp_path / "own").write_text(f"3:cpuset:/slurm/uid_5/job_7\n{line}\n")
    for path, kills in ((file, 2), ("a/slurmstepd.scope/memory.events", 9)):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"oom_kill_disable 0\noom 3\noom_kill {kills}\n")
    assert slurm_node.memory_kills(tmp_path / "own", tmp_path) == 2


def test_only_a_service_that_the_node_cannot_reach_is_turned_off():
    with socket.socket() as closed, HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        closed.bind(("127.0.0.1", 0))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        down, up = (f"http://127.0.0.1:{each.getsockname()[1]}" for each in (closed, server.socket))
        assert slurm_node._offline({"HF_ENDPOINT": up, "WANDB_BASE_URL": down}) == {"WANDB_MODE": "offline"}
        assert slurm_node._offline({"HF_ENDPOINT": down, "WANDB_BASE_URL": up}) == {"HF_HUB_OFFLINE": "1"}
        assert slurm_node._offline({"HF_ENDPOINT": down, "HF_HUB_OFFLINE": "0", "WANDB_MODE": "disabled"}) == {}
        server.shutdown()


@pytest.mark.full
@pytest.mark.parametrize(("shown", "visible"), [(2, "0,1"), (4, "2,3")], ids=["cgroup", "no cgroup"])
def test_a_run_takes_exactly_its_jobs_cards_and_cpus(site, tmp_path, monkeypatch, shown, visible):
    site.says("sinfo", "gpu*|a1|idle|64|500000|gpu:4|(null)\n")
    monkeypatch.setenv("PATH", f"{Cards(tmp_path / 'cards', shown).program.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    folder = Rig(tmp_path / "root", slurm={}).start(gpus="2", params={"steps": 1, "cpus": "{cpus}"})
    given = {"SLURM_JOB_ID": "77", "SLURM_JOB_GPUS": "2,3", "SLURM_CPUS_ON_NODE": "33", "CUDA_VISIBLE_DEVICES": visible}
    subprocess.run(["sh", folder.job.code / "job.sh"], env={"PATH": os.defpath, **given}, check=True)
    assert folder.standing()["state"] == "finished" and f"on cards '{visible}'" in folder.log.read_text()
    assert "'--cpus', '33'" in folder.log.read_text()


def test_among_full_hosts_a_cluster_takes_the_run():
    full = {"needs": [1], "cards": 4, "free": 0, "obstacle": "busy", "waiting": 0, "load": 0, "cpus": 8}
    rooms = {"box": full, "campus": {**full, "queues": True}}
    assert host_choice.assign(rooms, 1, may_wait=False) == ["campus"]
    assert host_choice.assign({**rooms, "idle": {**full, "free": 1}}, 1, may_wait=False) == ["idle"]


def test_a_refused_sweep_gives_the_sites_cause_and_leaves_no_run(site, tmp_path):
    site.says("sinfo", "gpu*|a1|idle|64|500000|gpu:4|(null)\n")
    site.says("sbatch", "sbatch: error: Invalid account\n", fails=True)
    wanted = definition({"test": Run(command=["true"], gpus="0")}, "test")
    requests = [launch.RunRequest("test", wanted, [value]) for value in "ab"]
    with pytest.raises(GpurigError, match="Slurm did not take the job"):
        launch.start_all(Rig(tmp_path / "root", slurm={}).context, requests)
    assert not list((tmp_path / "root/runs").glob("rl-*"))


@pytest.fixture
def queued(site, tmp_path):
    site.says("sinfo", "gpu*|a1|idle|64|500000|gpu:4|(null)\n")
    return RunFolder(Rig(tmp_path / "root", slurm={}).start().path)


def test_a_stopped_trainer_that_ends_with_0_has_not_finished(queued):
    queued.job.stop_file.touch()
    slurm_run._conclude(queued, slurm_run._Events(False, "", is_terminated=True, verdict=("finished", "", None)), False)
    assert queued.record["state"] == "stopped"


def test_a_kill_for_memory_on_another_node_is_named(queued, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    nodes = [{**allocation.named(name), "address": "127.0.0.1"} for name in ("a1", "a2")]
    queued.job.update({"nodes": nodes, "lost_node": "a2"})
    (log := queued.part(1).job.log).parent.mkdir(parents=True)
    log.write_text("slurmstepd: error: Detected 1 oom-kill event(s) in StepId=77.0.\n")
    slurm_run._conclude(queued, slurm_run._Events(False, "", verdict=("failed", "node a2 was lost", None)), False)
    assert queued.record["state"] == "failed" and "ran out of memory (RAM" in queued.record["detail"]


def test_a_job_without_a_card_leaves_the_known_cards_alone(tmp_path, monkeypatch):
    root, path = Rig(tmp_path / "root").context.root, os.environ["PATH"]
    monkeypatch.setenv("PATH", f"{Cards(tmp_path / 'cards', 1).program.parent}:{path}")
    slurm_jobs._remember_node(root, {}, {}, alone=True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    assert slurm_jobs._remember_node(root, {}, {}, alone=False)["differs"] == []
    assert [len(node["cards"]) for node in slurm_nodes.read(root, {})] == [1]


def test_the_hardwares_job_gets_no_token(site, tmp_path, monkeypatch):
    site.says("sinfo", "gpu*|a1|idle|64|500000|gpu:4|(null)\n")
    site.says("squeue", "no answer", fails=True)
    monkeypatch.setenv("HF_TOKEN", "s3cret" * 3)
    monkeypatch.setenv("https_proxy", "http://me:s3cret@127.0.0.1:1")
    slurm_jobs.learn(Rig(tmp_path / "root", slurm={}).context, None)
    [orders] = (tmp_path / "root").rglob("*.orders")
    assert "https_proxy" in orders.read_text() and "s3cret" not in orders.read_text()


def test_the_newest_generation_is_kept_for_results_that_are_not_yet_collected(tmp_path):
    old, new = (tmp_path / name for name in ("0001-a", "0002-b"))
    for prefix in (old, new):
        job = job_results.job_in(prefix / ".gpurig/jobs/key")
        job.update({"results": {"gpu": {"name": "gpu", "status": "passed", "detail": ""}}})
    assert (job_results.is_awaited(old), job_results.is_awaited(new)) == (False, True)
    job.update({"results": {}})
    assert not job_results.is_awaited(new)
