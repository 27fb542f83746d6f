"""Gives test hosts a network of their own: an address each on one switch, and no route to anywhere else."""

import contextlib
import shlex

from tests.support.hosts import _ENV, _call, _Keeper, _require, ssh_config

INTERFACE = "eth7"
_HOLD = ["unshare", "--net", "sh", "-ec", "ip link set lo up; echo $$; read -r _"]


class Lan:
    """`with Lan(folder, *hosts) as lan:`. Sessions through `lan.config` are on it, and a host's other ones are not.

    So a host is installed from the package indexes as usual, while Ray, which looks around, reaches only its peers.
    """

    def __init__(self, folder, *hosts):
        self.folder, self.hosts = folder / "lan", hosts
        self.addresses = {host.name: f"10.77.0.{number}" for number, host in enumerate(hosts, 1)}
        self.networks = {}

    def _network(self, cleanup):
        keeper = _Keeper(_HOLD, self.folder)
        cleanup.callback(keeper.end)
        return keeper.pid

    @staticmethod
    def _in(pid, script):
        _call(["nsenter", f"--target={pid}", "--net", "sh", "-ec", script], env=_ENV)

    def __enter__(self):
        _require("ip")
        self.folder.mkdir()
        with contextlib.ExitStack() as cleanup:
            self._switch, lines = self._network(cleanup), []
            self._in(self._switch, "ip link add name switch up type bridge")
            for host in self.hosts:
                pid = self._network(cleanup)
                cable = f"ip link add name {host.name} up master switch type veth peer name {INTERFACE} netns {pid}"
                self._in(self._switch, cable)
                self._in(pid, f"ip addr add {self.addresses[host.name]}/24 dev {INTERFACE}; ip link set {INTERFACE} up")
                self.networks[host.name] = f"--net=/proc/{pid}/ns/net"
                sshd = [*host.enter, self.networks[host.name], "/usr/sbin/sshd", "-i", "-E", "/var/log/lan.log"]
                lines += [f"Host {host.name}", f"  ProxyCommand {shlex.join(sshd)}"]
            self.config = ssh_config(self.hosts, self.folder / "ssh_config")
            self.config.write_text("\n".join([*lines, self.config.read_text()]))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error):
        self._cleanup.close()

    def plug(self, host, plugged):
        """Unplugged, a host keeps its address and its SSH, as behind a firewall."""
        self._in(self._switch, f"ip link set {host.name} {'master switch' if plugged else 'nomaster'}")

    def run(self, host, command, check=True):
        return _call(["ssh", "-F", self.config, "-o", "BatchMode=yes", host.name, command], check=check, timeout=600)

    def carry(self, lab):
        """Let the lab's commands reach the hosts through this network."""
        # A ProxyCommand ends with the client that started it, so no connection is shared.
        lab.variables["ansible_ssh_args"] = f"-F {self.config} -o ControlMaster=no"
