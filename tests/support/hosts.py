"""Real SSH hosts on this machine: Debian 11 with glibc 2.31, an ordinary user, and no Python, gcc or CA certificates.

A host is two processes. One keeps its mounts, and the other is its init, with sshd below it. Each ends when its stdin
closes, so nothing stays mounted or running even when the test run is killed.
"""

import contextlib
import hashlib
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from pathlib import Path, PurePosixPath

import certifi
import pytest
from filelock import FileLock

USER = "lab"
UID = 41000
_ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}

_BUILD_IMAGE = f"""
debootstrap --variant=minbase --include=openssh-server,procps,zsh bullseye "$1"
chroot "$1" useradd --uid {UID} --user-group --no-create-home --shell /bin/bash {USER}
cd "$1"
rm -rf var/cache/apt/archives/*.deb var/lib/apt/lists/* usr/share/doc usr/share/locale etc/ssh/ssh_host_*
"""

_MOUNT = f"""
image=$1 data=$2
shift 2
mkdir upper work rootfs
mount -t overlay overlay -o "lowerdir=$image,upperdir=$PWD/upper,workdir=$PWD/work" rootfs ||
    {{ cp -a "$image/." rootfs && mount --bind rootfs rootfs; }}
cd rootfs
mount -t tmpfs -o mode=755,size=1m tmpfs dev
mkdir -p dev/pts dev/shm data run/sshd
for device in null zero full random urandom tty; do
    touch dev/$device
    mount --bind /dev/$device dev/$device
done
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
mount -t tmpfs -o size=2g tmpfs dev/shm
ln -s pts/ptmx /proc/self/fd dev/
ln -s fd/0 dev/stdin; ln -s fd/1 dev/stdout; ln -s fd/2 dev/stderr
mount --rbind /sys sys
mount --bind "$data" data
while [ $# -gt 0 ]; do
    mkdir -p ".$1"
    mount -t tmpfs -o "uid={UID},gid={UID},mode=755,$2" tmpfs ".$1"
    shift 2
done
echo $$
read -r _
"""

# `wait` is what reaps orphans, as an init must.
_BOOT = """
read -r outer_pid _ </proc/self/stat
cd "$1/rootfs"
mount -t proc proc proc
cat /proc/sys/kernel/random/uuid >run/boot_id
mount --bind run/boot_id proc/sys/kernel/random/boot_id
pivot_root . mnt
exec /bin/sh -ec '
cd /
umount -l /mnt
hostname "$1"
/usr/sbin/sshd -E /var/log/sshd.log >/dev/null
echo $2
exec 3<&0
head -n 1 <&3 >/dev/null &
wait $!
' init "$2" "$outer_pid"
"""

_SSHD_CONFIG = """\
ListenAddress 127.0.0.1:{port}
HostKey /etc/ssh/host_key
AllowUsers {user}
PasswordAuthentication yes
ChallengeResponseAuthentication no
UsePAM no
PrintMotd no
MaxStartups 100
MaxSessions 100
LogLevel VERBOSE
Subsystem sftp /usr/lib/openssh/sftp-server
"""


def state_dir():
    """Where tests keep what is slow to make, from run to run."""
    own = f"/var/tmp/gpurig-tests-{os.geteuid()}" if os.geteuid() else "/var/tmp/gpurig-tests"
    folder = Path(os.environ.get("GPURIG_TEST_DIR") or own).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def _call(argv, *, check=True, **options):
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    done = subprocess.run(
        [str(word) for word in argv], capture_output=True, text=True, errors="replace", check=False, **options
    )
    if check and done.returncode:
        raise RuntimeError(f"{argv[-1]!r} ended with {done.returncode}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}")
    return done


def lacking(prerequisite):
    """In CI nothing may be skipped."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(prerequisite)


def _require(*programs):
    if sys.platform != "linux" or os.geteuid() != 0:
        lacking("test hosts need Linux and root, for their namespaces: run these tests with sudo")
    if missing := [program for program in programs if not shutil.which(program, path=_ENV["PATH"])]:
        lacking(f"test hosts need {missing}, which .ci/run installs")


def image():
    folder = state_dir() / f"bullseye-{hashlib.sha256(_BUILD_IMAGE.encode()).hexdigest()[:8]}"
    with FileLock(state_dir() / "image.lock"):
        if not folder.exists():
            _require("debootstrap")
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            # In a mount namespace, so that an interrupted debootstrap leaves nothing mounted.
            _call(["unshare", "--mount", "sh", "-ec", _BUILD_IMAGE, "sh", partial], env=os.environ | _ENV, umask=0o022)
            partial.rename(folder)
    return folder


def _new_folder():
    """Also removes the folders of runs that were killed."""
    parent = state_dir() / "hosts"
    parent.mkdir(exist_ok=True)
    for folder in parent.iterdir():
        if not Path("/proc", folder.name.split("-")[0]).exists():
            shutil.rmtree(folder, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=parent))


class _Keeper:
    """A process that prints a pid when it is ready, and then lives until it reads a line."""

    def __init__(self, argv, folder):
        log = folder / "keeper.log"
        with log.open("a") as errors:
            self._process = subprocess.Popen(
                [str(word) for word in argv],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=folder,
                env=_ENV,
                umask=0o022,
                start_new_session=True,
            )
        line = self._process.stdout.readline()
        if not line:
            self.end()
            raise RuntimeError(f"cannot start a test host:\n{log.read_text()}")
        self.pid = int(line)

    def end(self):
        if self._process.returncode is None:
            self._process.communicate(b"\n", timeout=120)


class Host:
    """`with Host("node1") as host:` gives a running sshd, with the user `lab`, a 64 MB home and the folder /data/lab.

    `data` is a lasting folder to mount at /data. `disks` adds tmpfs mounts that the user owns, as {path: options}.
    """

    user = USER
    home = f"/home/{USER}"

    def __init__(self, name, *, data=None, disks=None):
        self.name = name
        self.password = secrets.token_hex(12)
        self._given_data = data
        self._disks = {self.home: "size=64m", **(disks or {})}

    def __enter__(self):
        _require("unshare", "nsenter", "ssh", "ssh-keygen")
        base = image()
        with contextlib.ExitStack() as cleanup:
            self._folder = _new_folder()
            cleanup.callback(shutil.rmtree, self._folder)
            self.data = Path(self._given_data or self._folder / "data").absolute()
            (self.data / USER).mkdir(parents=True, exist_ok=True)
            self.data.chmod(0o755)
            os.chown(self.data / USER, UID, UID)
            disks = [word for disk in self._disks.items() for word in disk]
            self._mounts = _Keeper(
                ["unshare", "--mount", "sh", "-ec", _MOUNT, "sh", base, self.data, *disks], self._folder
            )
            cleanup.callback(self._mounts.end)
            self._rootfs = Path(f"/proc/{self._mounts.pid}/root{self._folder.resolve()}/rootfs")
            self._furnish()
            self._boot_on_free_port()
            cleanup.callback(self._halt)
            self.as_root("chpasswd -c SHA512", input=f"{USER}:{self.password}\n")
            self.config = ssh_config([self], self._folder / "ssh_config")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error):
        self._cleanup.close()

    def _halt(self):
        self._init.end()

    def _furnish(self):
        self.key = self._folder / "user_key"
        for key in (self.key, self._folder / "host_key"):
            _call(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key])
        self.host_key = (self._folder / "host_key.pub").read_text().strip()
        self.write("/etc/ssh/host_key", (self._folder / "host_key").read_text(), 0o600, "root")
        self.write(f"{self.home}/.ssh/authorized_keys", self.key.with_suffix(".pub").read_text(), 0o600)
        for skeleton in self.path("/etc/skel").iterdir():
            self.write(f"{self.home}/{skeleton.name}", skeleton.read_text())
        self.write("/etc/resolv.conf", Path("/etc/resolv.conf").read_text(), owner="root")
        self.write("/etc/hosts", f"{Path('/etc/hosts').read_text()}\n127.0.0.1 {self.name}\n", owner="root")
        self.write("/etc/hostname", f"{self.name}\n", owner="root")
        self.write("/etc/machine-id", f"{secrets.token_hex(16)}\n", owner="root")
        # Not at a path where TLS clients look by themselves.
        self.ca_file = "/opt/site-ca.pem"
        self.write(
            self.ca_file, Path(ssl.get_default_verify_paths().cafile or certifi.where()).read_bytes(), owner="root"
        )

    def _boot_on_free_port(self):
        # Another process can take the port between our look and sshd's bind.
        for __ in range(3):
            self.port = free_port()
            self.write("/etc/ssh/sshd_config", _SSHD_CONFIG.format(port=self.port, user=USER), owner="root")
            if self._boot():
                return
        raise RuntimeError(f"sshd did not start on {self.name}:\n{self.sshd_log()}")

    def _boot(self):
        seen = len(self.sshd_log())
        enter = ["nsenter", f"--target={self._mounts.pid}", "--mount"]
        unshare = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"]
        self._init = _Keeper([*enter, *unshare, "sh", "-ec", _BOOT, "sh", self._folder, self.name], self._folder)
        deadline = time.monotonic() + 60
        while "Server listening" not in (news := self.sshd_log()[seen:]):
            if "Cannot bind" in news or time.monotonic() > deadline:
                self._init.end()
                return False
            time.sleep(0.02)
        return True

    def sshd_log(self):
        log = self.path("/var/log/sshd.log")
        return log.read_text() if log.exists() else ""

    def path(self, path):
        """Where the host's `path` lies on this machine. Links among its parents are followed as the host would."""
        path = PurePosixPath(os.path.normpath(path))
        for parent in reversed(path.parents):
            if (here := self._outside(parent)).is_symlink():
                return self.path(parent.parent / here.readlink() / path.relative_to(parent))
        return self._outside(path)

    def _outside(self, path):
        if path.is_relative_to("/data") and not any(path.is_relative_to(disk) for disk in self._disks):
            return self.data / path.relative_to("/data")
        return self._rootfs / path.relative_to("/")

    def write(self, path, text, mode=0o644, owner=USER):
        """Write text or bytes. Folders that are missing get the same owner, which is `lab` or `root`."""
        uid = {USER: UID, "root": 0}[owner]
        target = self.path(path)
        for folder in reversed(target.parents):
            if not folder.exists():
                folder.mkdir()
                folder.chmod(0o755)
                os.chown(folder, uid, uid)
        target.write_bytes(text.encode() if isinstance(text, str) else text)
        os.chown(target, uid, uid)
        target.chmod(mode)

    def _ssh(self, command):
        return ["ssh", "-F", str(self.config), "-o", "BatchMode=yes", self.name, command]

    def run(self, command, check=True, timeout=600, **options):
        """Run a shell command as `lab`, over SSH. `input=` feeds it text."""
        return _call(self._ssh(command), check=check, timeout=timeout, **options)

    def popen(self, command):
        """Start a shell command as `lab`, over SSH, with text pipes for stdin and for stdout with stderr."""
        pipe = subprocess.PIPE
        return subprocess.Popen(self._ssh(command), stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True)

    @property
    def pid(self):
        """Its init, by this machine's number. Every process of the host lies below it."""
        return self._init.pid

    @property
    def enter(self):
        """The start of a command line that runs as root on the host."""
        return ["nsenter", f"--target={self._init.pid}", "--mount", "--uts", "--ipc", "--pid"]

    def as_root(self, command, check=True, timeout=600, **options):
        """Do what the host's administrator would, without SSH."""
        return _call(
            [*self.enter, "sh", "-ec", command], check=check, timeout=timeout, env=_ENV, umask=0o022, **options
        )

    def drop_connections(self):
        """End every SSH connection, as a network fault would. sshd keeps listening, and detached jobs go on."""
        self.as_root(
            'for monitor in $(pgrep -P "$(cat /run/sshd.pid)"); do'
            '  kill -9 $(pgrep -P "$monitor") "$monitor" || true; '
            "done"
        )

    def reboot(self, meanwhile=None):
        """End every process of the host at once, and start it again with a new boot id. Files and the port stay.

        `meanwhile` is a command for root, in the host's top folder. What it mounts outlasts later reboots.
        """
        self._init.end()
        if meanwhile:
            script = f'cd "$1/rootfs" && {{ {meanwhile}; }}'
            enter = ["nsenter", f"--target={self._mounts.pid}", "--mount"]
            _call([*enter, "sh", "-c", script, "sh", self._folder], env=_ENV, timeout=120)
        if not self._boot():
            raise RuntimeError(f"sshd did not come back on {self.name}:\n{self.sshd_log()}")


def ssh_config(hosts, path, jump=None, *, keys=True):
    """Write an SSH config with an alias per host, and its known_hosts beside it.

    `jump` maps a host's name to that of its jump host. With `keys=False`, only the password gets in.
    """
    path = Path(path).absolute()
    known_hosts = path.with_name(path.name + ".known_hosts")
    known_hosts.write_text("".join(f"[127.0.0.1]:{host.port} {host.host_key}\n" for host in hosts))
    lines = []
    for host in hosts:
        lines += [f"Host {host.name}", "  HostName 127.0.0.1", f"  Port {host.port}", f"  User {USER}"]
        lines.append(f'  IdentityFile "{host.key}"' if keys else "  PubkeyAuthentication no")
        if host.name in (jump or {}):
            lines.append(f"  ProxyJump {jump[host.name]}")
    lines += [
        "Host *",
        "  IdentitiesOnly yes",
        "  IdentityAgent none",
        "  StrictHostKeyChecking yes",
        "  UpdateHostKeys no",
        f'  UserKnownHostsFile "{known_hosts}"',
        "  GlobalKnownHostsFile /dev/null",
    ]
    path.write_text("\n".join(lines) + "\n")
    return path
