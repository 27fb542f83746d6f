"""A root with Chinese characters works, and one with a space is refused before anything is written."""

import pytest

from tests.support.faults import Trial
from tests.support.hosts import Host
from tests.support.lab import Lab, snapshot
from tests.support.mirrors import make_sdist
from tests.support.runs import TRAINER


def test_a_space_is_refused_wherever_it_comes_from(tmp_path):
    with Host("node1") as given, Host("node2") as tilde, Host("node3") as default:
        lab = Lab(tmp_path, given, tilde, default)
        lab.stack("spaces")
        lab.host_variables.update(node1={"gpurig_root": "/data/lab/my envs"}, node2={"gpurig_root": "~/gpurig"})
        for host, home in ((tilde, "/home/li ming"), (default, "/home/han mei")):
            host.as_root(f"cp -a /home/lab '{home}' && usermod --home '{home}' lab")
        default.as_root("chown root /data/lab")
        places = [host.path(place) for host in lab.hosts for place in ("/home", "/data")]
        before = list(map(snapshot, places))
        refused = lab.apply(code=2).stderr
        # A bad variable ends the run before any host is looked at.
        del lab.host_variables["node1"]
        refused += lab.apply(code=2).stderr
        for root in ("/data/lab/my envs", "/home/li ming/gpurig", "/home/han mei/gpurig"):
            assert f"'{root}' cannot be a root" in refused
        assert "conda cannot take spaces" in refused and list(map(snapshot, places)) == before
        assert not lab.locks("spaces")


@pytest.mark.full
def test_chinese_characters_work(tmp_path):
    with Host("node1") as host, Trial(tmp_path, "/data/lab/李明/实验环境", host) as trial:
        run = {"framework": "trl", "command": ["python", "-c", TRAINER], "gpus": 0, "steps": 10}
        trial.keys["runs"] = {"smoke": {**run, "params": {"out": "{run}/checkpoints"}}}
        trial.edit_stack()
        trial.judge(trial.lab.apply())
        [ended] = trial.lab.gpurig("run", "smoke", "--wait").hosts["node1"]["runs"]
        assert ended["state"] == "passed" and ended["log"].startswith(trial.root)

        show = "python -c 'import os, sys; print(sys.prefix, os.path.isdir(os.environ[\"TMPDIR\"]))'"
        prefix = host.run(f"readlink -f {trial.env}").stdout.strip()
        for locale in ("C", "C.UTF-8"):
            for shell in ("bash", "zsh"):
                script = f". {trial.env}/activate.sh && {show} && pip check -q"
                assert host.run(f"LC_ALL={locale} {shell}", input=script).stdout == f"{prefix} True\n"
            assert host.run(f"LC_ALL={locale} {trial.env}/bin/{show}").stdout == f"{prefix} True\n"

        source = make_sdist(tmp_path / "sdists", "byhand", "1")
        host.write(f"/data/lab/{source.name}", source.read_bytes())
        host.run(f". {trial.env}/activate.sh && pip install --no-index --no-build-isolation /data/lab/{source.name}")
        found = trial.lab.gpurig("drift", code=3).entry["drift"]
        assert ("package_added", "byhand") in [(each["kind"], each["subject"]) for each in found]
        trial.edit_stack()
        trial.judge(trial.lab.apply("--repair"))
