"""A dropped connection, a host that hangs, and mirrors that stall, truncate or serve wrong bytes."""

import os
import signal

import pytest

from tests.support.hub import Hub
from tests.support.mirrors import PythonIndex, Relay
from tests.support.strikes import (
    CONDA,
    MODELS,
    SWITCH,
    WHEELS,
    Point,
    chance,
    drop_connections,
    hold,
    kill,
    send,
    sessions,
)

pytestmark = pytest.mark.full
CAUSES = {
    "stall": "stalled|timed out|[Tt]imeout|too slow",
    "truncate": "ended early|broke off",
    "wrong_bytes": "other bytes than the lock names",
}
# An upgrade links the packages that stay, so only a new one is downloaded.
NEW_FROM_CONDA = dict(zip(CAUSES, ("tree", "which", "sed"), strict=True))


def test_a_connection_drops_or_goes_dead_without_a_word(trial):
    draw, hosts = chance("drop"), trial.use(4)
    trial.start_upgrade()
    blows = [(Point(step, draw.random()), drop_connections) for step in (CONDA, MODELS, WHEELS)]
    failed = trial.struck([*blows, (Point(WHEELS, draw.random()), lambda host: send(signal.SIGSTOP, sessions(host)))])
    # A drop just as a command ends does no harm.
    assert [each["status"] for each in failed.hosts.values()].count("unreachable") >= 2
    trial.judge(failed, r"connection to node\d was lost", lambda: kill(sessions(hosts[-1])))


def test_a_host_that_hangs_does_not_hold_the_others(trial):
    hosts = trial.use(2)
    trial.start_upgrade()
    before = os.readlink(link := hosts[1].path(trial.env))
    trial.judge(trial.struck([(Point(CONDA, 0), hold), (Point(SWITCH, 0), lambda host: os.readlink(link) != before)]))


@pytest.mark.parametrize("fault", CAUSES)
def test_faulty_mirrors(trial, monkeypatch, fault):
    """One host has a faulty index, one a faulty Hub and one a faulty conda channel."""
    lab, hosts = trial.lab, trial.use(3)
    patience = {"UV_HTTP_TIMEOUT": "5", "UV_HTTP_RETRIES": "1", "HF_HUB_DOWNLOAD_TIMEOUT": "5"}
    patience["MAMBA_REMOTE_MAX_RETRIES"] = "0"
    monkeypatch.setitem(lab.variables, "gpurig_env", patience)
    monkeypatch.setitem(lab.variables, "gpurig_controller_mirrors", {"huggingface": trial.hub.url})
    monkeypatch.setitem(trial.keys, "conda_packages", [new := NEW_FROM_CONDA[fault]])
    trial.start_upgrade()
    with PythonIndex(trial.index.files) as index, Hub(trial.hub.files) as hub, Relay("conda") as conda:
        faulty = {"indexes": {"lab": index.url}}, {"huggingface": hub.url}, {"conda": conda.url}
        for host, mirrors in zip(hosts, faulty, strict=True):
            lab.host_variables[host.name]["gpurig_mirrors"] = lab.mirrors | mirrors
        for mirror, pattern in ((index, "*/demo-*.whl"), (hub, "*.safetensors"), (conda, f"*/{new}-*")):
            mirror.fault(pattern, fault)
        failed = lab.apply(code=1)
        errors = [each["error"] or "" for each in failed.hosts.values()]
        assert index.url in errors[0] and conda.url in errors[2]
        # A model's download goes on from where it broke off, so it may well arrive.
        assert hub.url in errors[1] or (fault != "wrong_bytes" and len(hub.paths("*.safetensors")) > 1)
        trial.judge(failed, CAUSES[fault], lambda: [mirror.heal() for mirror in (index, hub, conda)])
