"""A root and locks that each earlier release has really made, taken over by this one."""

import subprocess
import sys

import pytest

from tests.support.hosts import Host
from tests.support.hub import Hub
from tests.support.lab import CHECKOUT, Lab, call, in_stack

pytestmark = pytest.mark.full
RELEASES = {"0.1.0": "076c157"}


@pytest.mark.parametrize("release", RELEASES)
def test_nothing_changes_and_all_goes_on(tmp_path, release):
    (old := tmp_path / "old").mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASES[release]], cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
    with Host("node1") as host, Hub() as hub:
        lab = Lab(tmp_path, host)
        lab.mirrors["huggingface"] = hub.url
        lab.stack("kept", packages=["six"], models=["Lab/Tiny"])
        env = {**lab.env, "PYTHONPATH": f"{old}/src:{old}/collections"}
        assert str(old) in call([sys.executable, "-c", "import gpurig; print(gpurig.__file__)"], tmp_path, env).stdout
        before = call([sys.executable, "-m", "gpurig", "apply", *lab.save(), "--json"], tmp_path, env).entry
        lock = lab.lock("kept")

        now = lab.apply().entry
        assert (now["changed"], now["generation"], now["checks"]) == (False, before["generation"], before["checks"])
        assert lab.lock("kept") == lock
        assert [
            each for each in lab.gpurig("drift", "--deep", code=None).entry["drift"] if each["kind"] != "disk"
        ] == []
        assert lab.gpurig("add", "humanize").entry["verified"] == "full"
        in_stack(host, "kept", "python -c 'import six, humanize'")
        assert lab.gpurig("rollback").entry["generation"] == before["generation"]
