"""A test host's stand-in card, with a real process on it."""

import contextlib

from tests.support.lab import stand_in_gpu


@contextlib.contextmanager
def busy_card(host, pid):
    row = f"GPU-00000000-0000-0000-0000-{host.port:012d}, {pid}, 2048"
    with stand_in_gpu(host):
        with host.path("/usr/bin/nvidia-smi").open("a") as smi:
            smi.write(f"case $1 in --query-compute-apps*) echo {row}; esac")
        yield
