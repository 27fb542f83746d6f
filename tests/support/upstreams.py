"""Local git repositories that stand in for the GitHub projects of the shipped stacks.

A project that PyPI carries gets its released code. The others, and what a release leaves out, come from
tests/data/upstreams: each has the project's requirements, and modules that import what the project's own import.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).parents[1] / "data" / "upstreams"


@dataclass(frozen=True)
class Upstream:
    repository: str
    release: str | None = None
    files: str | None = None
    tag: str | None = None


VERL_0_4 = Upstream("verl-project/verl", release="verl==0.4.1", files="verl-0.4.1", tag="v0.4.1")
QWEN35 = {
    "verl": Upstream("verl-project/verl", release="verl==0.8.0", tag="v0.8.0"),
    "mbridge": Upstream("ISEEKYAN/mbridge", release="mbridge==0.15.1"),
}
SOURCES = {
    "easyr1": {"easyr1": Upstream("hiyouga/EasyR1", files="EasyR1")},
    "vlm-r1": {"vlm-r1": Upstream("om-ai-lab/VLM-R1", files="VLM-R1")},
    "open-r1": {"open-r1": Upstream("huggingface/open-r1", files="open-r1")},
    "verl-vllm": {"verl": VERL_0_4},
    "verl-p40": {"verl": VERL_0_4},
    "qwen35-sglang": QWEN35,
    "qwen35-vllm": QWEN35,
}
GIT_EXTENSIONS = {"qwen35-sglang": ["flash-attn-3"], "qwen35-vllm": ["flash-attn-3"]}

# With a fixed author and date, equal files give equal commits, and so equal locks.
_GIT_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull} | {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in {"NAME": "gpurig", "EMAIL": "tests@gpurig.invalid", "DATE": "2026-01-01T00:00:00Z"}.items()
}


def stand_ins(folder: Path, stack: str) -> dict:
    """Make FOLDER/OWNER/NAME.git for each source of a shipped stack. Returns the keys to add over `extends`.

    Stacks may share a folder: the releases of one project are tags of one repository.
    """
    keys = {"sources": {}, "extensions": dict.fromkeys(GIT_EXTENSIONS.get(stack, []))}
    for name, upstream in SOURCES[stack].items():
        commit = _publish(upstream, folder.resolve() / f"{upstream.repository}.git")
        keys["sources"][name] = {"ref": upstream.tag or commit}
    return keys


def checkout(upstream: Upstream, folder: Path) -> Path:
    """Put the stand-in's files under `folder`, and return their top."""
    folder.mkdir(exist_ok=True)
    tree = _released_code(upstream.release, folder) if upstream.release else folder
    if upstream.files:
        shutil.copytree(DATA / upstream.files, tree, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    return tree


def _publish(upstream, bare):
    with tempfile.TemporaryDirectory() as scratch:
        tree = checkout(upstream, Path(scratch))
        _git(tree, "init", "--initial-branch=main")
        _git(tree, "add", "--all")
        _git(tree, "commit", "--message", f"Stand in for {upstream.repository}")
        _git(tree, "init", "--bare", "--initial-branch=main", bare)
        tags = [f"HEAD:refs/tags/{upstream.tag}"] if upstream.tag else []
        _git(tree, "push", "--force", bare, "main", *tags)
        return _git(tree, "rev-parse", "HEAD")


def _released_code(release, scratch):
    name = release.partition("==")[0]
    download = ["download", "--no-deps", "--no-binary", name, "--dest", scratch, release]
    _run([sys.executable, "-m", "pip", *download], scratch, os.environ)
    (archive,) = scratch.glob("*.tar.gz")
    with tarfile.open(archive) as sdist:
        sdist.extractall(scratch, filter="data")
    tree = scratch / archive.name.removesuffix(".tar.gz")
    # A repository has no ready-made metadata, so gpurig must get it from the build script.
    (tree / "PKG-INFO").unlink()
    for metadata in tree.glob("*.egg-info"):
        shutil.rmtree(metadata)
    return tree


def _git(tree, *arguments):
    return _run(["git", *arguments], tree, {"PATH": os.environ["PATH"], **_GIT_ENV})


def _run(argv, cwd, env):
    result = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"{argv} failed:\n{result.stdout}{result.stderr}"
    return result.stdout.strip()
