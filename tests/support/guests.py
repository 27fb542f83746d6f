"""More Unix users on a test host, each with a controller of their own."""

import copy
import itertools

from tests.support.extensions import until
from tests.support.hosts import UID, USER
from tests.support.lab import ROOT, Lab

UIDS = dict(zip(("bob", "carol"), itertools.count(UID + 1)))


def log_in(host, name, *, folder=True):
    """`host` as this user reaches it, who is made first. With `folder`, they have one under /data."""
    if f"\n{name}:" not in host.path("/etc/passwd").read_text():
        starts = host.sshd_log().count("Server listening")
        host.as_root(
            f"useradd --uid {UIDS[name]} --user-group --create-home --shell /bin/bash --password '*' {name}\n"
            f"cp -r {host.home}/.ssh /home/{name} && chown -R {name}: /home/{name} && chmod 700 /home/{name}\n"
            + f"install -d -m 700 -o {name} -g {name} /data/{name}\n" * folder
            + f"echo AllowUsers {name} >>/etc/ssh/sshd_config && kill -HUP $(cat /run/sshd.pid)"
        )
        until(lambda: host.sshd_log().count("Server listening") > starts, 60)
    seen = copy.copy(host)
    seen.user, seen.home, seen.config = name, f"/home/{name}", host.config.with_name(f"ssh_config_{name}")
    seen.config.write_text(host.config.read_text().replace(f"User {USER}\n", f"User {name}\n"))
    return seen


def guest_lab(folder, *hosts, root=ROOT):
    """An inventory that names the root, and no stack."""
    folder.mkdir()
    lab = Lab(folder, *hosts)
    lab.variables.update(ansible_user=hosts[0].user, gpurig_root=root)
    return lab
