"""A real Slurm cluster of test hosts: a login node with slurmctld, and compute nodes with slurmd, each with munge.

The programs are this machine's, from Debian's packages. The hosts' glibc is older, so they bring their own libraries.
The daemons and all jobs are on a `Lan`, with no route to anywhere else. Sessions on the login node are not: they reach
the package sources, and slurmctld through a relay on loopback. Every process ends with its host.
"""

import contextlib
import hashlib
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from filelock import FileLock

from tests.support.hosts import _ENV, Host, _call, _new_folder, _require, state_dir
from tests.support.lan import Lan
from tests.support.runs import cards_on

_CLIENTS = ("sacct", "salloc", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")
_DAEMONS = ("munged", "slurmctld", "slurmd", "slurmstepd")

_CONFIG = {
    "ClusterName": "campus",
    "SlurmctldHost": "login",
    "SlurmUser": "root",
    "PluginDir": "/opt/slurm/lib",
    "StateSaveLocation": "/var/spool/slurmctld",
    "SlurmdSpoolDir": "/var/spool/slurmd",
    # Tests compare the lists of all jobs so far.
    "MinJobAge": 86400,
    "SlurmctldLogFile": "/var/log/slurm.log",
    "SlurmdLogFile": "/var/log/slurm.log",
    "MailProg": "/bin/true",
    "ProctrackType": "proctrack/linuxproc",
    "TaskPlugin": "task/none",
    "MpiDefault": "none",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_CPU_Memory",
    "DefMemPerCPU": 1000,
    "GresTypes": "gpu",
    "SlurmdParameters": "config_overrides",
    "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=2",
    "PreemptType": "preempt/partition_prio",
    "PreemptMode": "REQUEUE",
    "EnforcePartLimits": "ALL",
    "ReturnToService": 2,
    "KillWait": 10,
    "MessageTimeout": 60,
    # A requeued job waits this long before it may start again.
    "AuthInfo": "cred_expire=10",
}

_PARTITIONS = """\
PartitionName=gpu Nodes=ALL Default=YES MaxTime=2-0
PartitionName=short Nodes=ALL MaxTime=30
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
PartitionName=physics Nodes=ALL AllowAccounts=physics
"""

# Its stdin is a socket that listens outside the Lan.
_RELAY = """
import contextlib, select, socket, threading

def relay(client):
    with contextlib.suppress(OSError), client, socket.create_connection(listener.getsockname()) as server:
        other = {client: server, server: client}
        while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
            other[ready].sendall(data)

listener = socket.socket(fileno=0)
while True:
    threading.Thread(target=relay, args=listener.accept()[:1]).start()
"""


def _programs():
    """A folder that is /opt/slurm on the hosts. Made once."""
    _require(*_CLIENTS, *_DAEMONS)
    found = {name: Path(shutil.which(name, path=_ENV["PATH"])).resolve() for name in (*_CLIENTS, *_DAEMONS)}
    version = "".join(f"{path}{path.stat().st_mtime_ns}" for path in found.values())
    folder = state_dir() / f"slurm-{hashlib.sha256(version.encode()).hexdigest()[:8]}"
    with FileLock(state_dir() / "slurm.lock"):
        if not folder.exists():
            partial = Path(tempfile.mkdtemp(prefix="slurm-", dir=state_dir()))
            for part in ("bin", "lib", "loader"):
                (partial / part).mkdir()
            linked = _call(["ldd", *found.values()]).stdout
            plugins = Path(re.search(r"=> (\S+)/libslurmfull", linked)[1])
            linked += _call(["ldd", plugins / "auth_munge.so"]).stdout
            for library in {*plugins.glob("*.so"), *map(Path, re.findall(r"(/\S+) \(0x", linked))}:
                shutil.copy(library, partial / "lib")
            [loader] = (partial / "lib").glob("ld-linux*")
            for name, program in found.items():
                shutil.copy(program, partial / "bin" / name)
                # So that the process has the program's name.
                (partial / "loader" / name).symlink_to(f"../lib/{loader.name}")
            _call(["chmod", "-R", "a+rX", partial])
            partial.rename(folder)
    return folder


def _until(condition, failure, timeout=180):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, failure()
        time.sleep(0.2)
    return result


class Cluster:
    """`with Cluster() as slurm:` gives the hosts `slurm.login` and `slurm.nodes` (gpu1, gpu2), which share /data.

    Each node has `gpus` cards as far as Slurm knows, `cpus` CPUs, `memory` MB, and its own name as a feature. The
    partitions are `gpu` (the default), `short` (30 minutes), `urgent` (preempts the others) and `physics` (refuses
    every account). `data` is a lasting folder for /data. `settings` go to slurm.conf.
    """

    def __init__(self, nodes=2, gpus=2, cpus=8, memory=16000, data=None, **settings):
        self._data = data
        self.names, self.gpus = [f"gpu{number}" for number in range(1, nodes + 1)], gpus
        self._node = f"CPUs={cpus} RealMemory={memory}" + (f" Gres=gpu:{gpus}" if gpus else "")
        self._settings = _CONFIG | settings

    def __enter__(self):
        programs, key = _programs(), secrets.token_bytes(128)
        with contextlib.ExitStack() as cleanup:
            folder = _new_folder()
            cleanup.callback(shutil.rmtree, folder)
            listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
            self._settings["SlurmctldPort"] = listener.getsockname()[1]
            ending = cleanup.enter_context(contextlib.ExitStack())
            data = self._data or folder / "data"
            hosts = [cleanup.enter_context(Host(name, data=data)) for name in ("login", *self.names)]
            self.login, *self.nodes = hosts
            self.lan = cleanup.enter_context(Lan(folder, *hosts))
            for host in hosts:
                self._install(host, programs, key)
            inside = ["nsenter", f"--target={self.login.pid}", "--pid", self.lan.networks["login"]]
            relay = subprocess.Popen([*inside, sys.executable, "-IS", "-c", _RELAY], stdin=listener, env=_ENV)
            ending.callback(relay.wait)
            self._start(self.login, "slurmctld")
            self.start(*self.nodes)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error):
        self._cleanup.close()

    def _install(self, host, programs, key):
        shutil.copytree(programs, host.path("/opt/slurm"), symlinks=True)
        for name in (*_CLIENTS, *_DAEMONS):
            start = f'exec /opt/slurm/loader/{name} --library-path /opt/slurm/lib /opt/slurm/bin/{name} "$@"'
            host.write(f"/usr/{'sbin' if name in _DAEMONS else 'bin'}/{name}", f"#!/bin/sh\n{start}\n", 0o755, "root")
        lines = [f"{name}={value}\n" for name, value in self._settings.items()]
        lines += [f"NodeName={name} {self._node} Features={name}\n" for name in self.names]
        host.write("/etc/slurm/slurm.conf", "".join(lines) + _PARTITIONS, owner="root")
        # No cgroup is made, but the plugin for version 2 would look for systemd.
        host.write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n", owner="root")
        host.write("/etc/munge/munge.key", key, 0o600, "root")
        cards = [f"/dev/nvidia{index}" for index in range(self.gpus)]
        host.write("/etc/slurm/gres.conf", "".join(f"Name=gpu File={card}\n" for card in cards), owner="root")
        addresses = dict(self.lan.addresses)
        if host is self.login:
            addresses["login"] = "127.0.0.1"
        else:
            host.as_root("".join(f"mknod -m 666 {card} c 1 3; " for card in cards) + "true")
        known = host.path("/etc/hosts").read_text().removesuffix(f"127.0.0.1 {host.name}\n")
        host.write("/etc/hosts", known + "".join(f"{ip} {name}\n" for name, ip in addresses.items()), owner="root")

    def _start(self, host, daemon):
        folders = f"mkdir -p /run/munge /var/lib/munge /var/log/munge /var/spool/{daemon}"
        script = f"{folders}; rm -f /run/munge/* /run/{daemon}.pid; munged --force; {daemon}"
        _call([*host.enter, self.lan.networks[host.name], "sh", "-ec", script], env=_ENV, umask=0o022, timeout=120)

    def start(self, *nodes):
        """Start the nodes' slurmd, as after `kill`, and wait until they take jobs."""
        for node in nodes:
            self._start(node, "slurmd")
        asked = f"sinfo -h -N -p gpu -n {','.join(node.name for node in nodes)} -o %t"
        _until(lambda: set(self.admin(asked, check=False).split()) == {"idle"}, self.logs)

    def kill(self, node):
        """End every process of a node at once. Slurm is told, since by itself it takes minutes to notice."""
        node.reboot()
        self.admin(f"scontrol update NodeName={node.name} State=DOWN Reason='Not responding'")

    def revive(self, node):
        self.admin(f"scontrol update NodeName={node.name} State=RESUME")
        self.start(node)

    def admin(self, command, check=True):
        """Run a command as Slurm's administrator, and return what it prints."""
        return self.login.as_root(command, check=check).stdout

    def logs(self):
        logs = {host.name: host.path("/var/log/slurm.log") for host in (self.login, *self.nodes)}
        return "".join(f"== {name}\n{log.read_text()[-3000:]}" for name, log in logs.items() if log.exists())

    def jobs(self, states="PD,R,CG"):
        """The jobs in these states, or in `all`, oldest first."""
        fields = {"id": "%i", "state": "%T", "reason": "%r", "nodes": "%N", "cpus": "%C", "memory": "%m"}
        fields |= {"gres": "%b", "time": "%l", "partition": "%P", "name": "%j"}
        listed = self.admin(f"squeue -h -S i -t {states} -o '{'|'.join(fields.values())}'")
        return [dict(zip(fields, line.split("|", len(fields) - 1), strict=True)) for line in listed.splitlines()]

    def wait(self, condition, timeout=600):
        """Wait until `condition(jobs)` gives something true, and return that."""
        return _until(lambda: condition(self.jobs()), lambda: f"{self.jobs('all')}\n{self.logs()}", timeout)

    @contextlib.contextmanager
    def full(self, options=None):
        """Another user's job holds every card meanwhile, or what the sbatch `options` ask for."""
        options = options or f"--nodes={len(self.nodes)} --gres=gpu:{self.gpus}"
        job = self.admin(f"sbatch --parsable -J neighbour -o /dev/null {options} --wrap 'exec sleep 1d'").strip()
        try:
            self.wait(lambda jobs: any((each["id"], each["state"]) == (job, "RUNNING") for each in jobs))
            yield job
        finally:
            self.admin(f"scancel {job}")

    @contextlib.contextmanager
    def cards(self):
        """An nvidia-smi on each compute node, which shows all of that node's cards. The login node has none."""
        with contextlib.ExitStack() as stack:
            for node in self.nodes:
                stack.enter_context(cards_on(node, self.gpus))
            yield
