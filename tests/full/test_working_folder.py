"""A root that is someone's working folder, with real installers. Its first generations are an earlier release's."""

import hashlib
import shutil
import subprocess
import sys

import pytest
import yaml

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_file
from tests.support.lab import CHECKOUT, call, environment, snapshot
from tests.support.mirrors import Static, make_git_repo

pytestmark = pytest.mark.full
THEIRS = ["tools/bootstrap/file", "cache/code/my-project/file", "tmp/step-00001000/file"]
PROJECT = {"pyproject.toml": '[project]\nname = "trainer"\nversion = "1"\n'}


@pytest.mark.parametrize("release", [None, "f58583d"])
def test_apply_repair_and_clean_take_only_what_is_gpurigs(tmp_path, needs_network, release):
    root, env = tmp_path / "root", environment(tmp_path, GPURIG_CACHE_DIR=str(tmp_path / "cache"))
    first = env
    if release:
        (old := tmp_path / "old").mkdir()
        archive = subprocess.check_output(["git", "archive", release], cwd=CHECKOUT)
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        first = {**env, "PYTHONPATH": f"{old}/src:{old}/collections"}

    def plant():
        for path in THEIRS:
            write_file(root / path, "my only copy")
            subprocess.run(["touch", "-d", "40 days ago", (root / path).parent], check=True)

    def gpurig(*words, env=env):
        return call([sys.executable, "-m", "gpurig", *words, "--root", root, "--json"], tmp_path, env)

    def apply(version, env=env, **keys):
        write_file(tmp_path / "www" / version / "pytorch_model.bin", version)
        model = {"repo": "lab/m", "url": f"{server.url}/{version}/pytorch_model.bin"}
        model["sha256"] = hashlib.sha256(version.encode()).hexdigest()
        stack = {"name": "s", "python": "3.11", "packages": [f"idna=={version}"], "models": [model], **keys}
        write_file(tmp_path / "s.yml", yaml.safe_dump(stack))
        return gpurig("apply", "s.yml", env=env)

    with Static(tmp_path / "www") as server:
        release or plant()
        commit = make_git_repo(tmp_path / "trainer", {**PROJECT, "trainer.py": "A = 1\n"})
        apply(
            "3.6",
            first,
            conda_packages=["tree"],
            sources={"trainer": {"git": str(tmp_path / "trainer"), "ref": commit}},
        )
        release and plant()
        apply("3.7")
        apply("3.8")
        [package] = root.glob("envs/s/lib/python3.11/site-packages/idna")
        tree = shutil.copytree(package, tmp_path / "code/idna", copy_function=shutil.copyfile)
        shutil.rmtree(package)
        package.symlink_to(tree)
        for name in ("core.py", "my_new_module.py"):
            with (tree / name).open("a") as stream:
                stream.write("MY_WORK = 1\n")
        call([root / "envs/s/bin/python", "-B", "-m", "pip", "install", "-q", "six"], tmp_path, env)
        before = snapshot(tree)
        gpurig("apply", "s.yml", "--repair")

    outcome = gpurig("clean", "--yes").hosts["localhost"]["clean"]
    assert snapshot(tree) == before and all((root / path).read_text() == "my only copy" for path in THEIRS)
    assert [path.name[:4] for path in sorted(root.glob("generations/s/*"))] == ["0002", "0004"], outcome["kept"]
    assert sorted(path.read_text() for path in root.glob("models/lab/m@*/*.bin")) == ["3.7", "3.8"]
    assert sorted(path.name for path in root.glob("cache/uv/archive-v*/*/idna-*")) == [
        f"idna-{version}.dist-info" for version in ("3.7", "3.8")
    ]
    for pattern in (
        "src/s/*",
        "cache/conda/**/tree-*",
        "cache/*/conda-tree-*",
        "cache/uv/*/*/trainer-*",
        "logs/s/0001-*",
    ):
        assert not list(root.glob(pattern)), outcome["kept"]
    assert len(list(root.glob("cache/bytecode/python-idna-*"))) == 2
    assert not gpurig("clean").hosts["localhost"]["clean"]["items"]
    assert not gpurig("apply", "s.yml").entry["changed"]
