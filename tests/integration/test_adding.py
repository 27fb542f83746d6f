"""A generation that starts from the one before is what the installers make, and its checks are carried over."""

import os
import re

import pytest

# Each names a time or a scratch folder, or holds hashes of files that name the prefix.
_VARYING = re.compile(r"^\.gpurig/|^conda-meta/history$|\.pyc$|/RECORD$|^conda-meta/.*json$|^\.lock$")


def tree(host, entry):
    top, prefix, found = host.path(entry["prefix"]), os.fsencode(entry["prefix"]), {}
    for parent, folders, files in os.walk(top):
        for path in (top / parent / name for name in (*folders, *files)):
            name, data = str(path.relative_to(top)), None
            if path.is_symlink():
                data = os.fsencode(path.readlink())
            elif path.is_file() and path.stat().st_nlink == 1 and not _VARYING.search(name):
                data = path.read_bytes()
            if not name.startswith((".gpurig/", ".lock")):
                found[name] = path.lstat().st_mode & ~0o022, data and hash(data.replace(prefix, b"")), path.is_file()
    return found


@pytest.mark.full
def test_an_add_ends_like_a_new_install(lab, server):
    keys = {"packages": ["tabulate==0.9.0"], "conda_packages": ["tqdm"]}
    lab.stack("adding-a", **keys)
    lab.apply()
    added = lab.gpurig("add", "humanize==4.12.3").entry
    inherited = tree(server, added)
    log = server.path(added["prefix"].replace("generations", "logs") + "/install.log").read_text()
    assert "humanize" in log and "tabulate" not in log and "micromamba" not in log
    assert server.run(f"{added['prefix']}/bin/tabulate", input="a b\n").stdout.split() == [*"--ab--"]
    assert not lab.gpurig("drift", "--deep").entry["drift"]

    lab.stack("adding-b", **{**keys, "packages": ["tabulate==0.9.0", "humanize==4.12.3"]})
    assert inherited == tree(server, fresh := lab.apply().entry)

    lab.stack("adding-b", **{**keys, "packages": ["tabulate==0.9.0", "humanize==4.12.3"]}, constraints=["pip<25"])
    carried = {check["name"]: check.get("carried_from") for check in lab.apply().entry["checks"]}
    assert carried == {"python": None, "requirements": None, "imports": fresh["generation"]}
    assert not any("carried_from" in check for check in lab.gpurig("verify").entry["checks"])
