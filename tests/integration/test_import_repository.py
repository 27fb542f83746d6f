"""A real resolver mends an imported repository, and a real install is mended until its check passes."""

import datetime
import json

import pytest
import yaml

from tests.support.builders import make_git_repo, make_wheel
from tests.support.lab import BIN, ROOT, call, environment, in_stack
from tests.support.mirrors import PythonIndex

pytestmark = pytest.mark.usefixtures("needs_network")


def imported(tmp_path, files, *more, code=0, **mirrors):
    make_git_repo(tmp_path / "github/lab/paper.git", {".python-version": "3.10\n", **files})
    settings = json.dumps({"gpurig_mirrors": {"github": (tmp_path / "github").as_uri(), **mirrors}})
    argv = [BIN / "gpurig", "import", "lab/paper", "-e", settings, "--json", *more]
    done = call(argv, tmp_path, environment(tmp_path), code)
    return done, yaml.safe_load((tmp_path / "paper.yml").read_text())


def test_the_trial_takes_what_can_be_imported(tmp_path):
    releases = {"av": ["14.2.0", "15.0.0"], "tokenizers": ["0.19.1", "0.21.0"], "labcore": ["1.0", "2.0"]}
    releases |= {name: ["1.0"] for name in ("pip", "setuptools", "wheel", "einops", "tqdm")}
    wheels = [make_wheel(tmp_path, name, version) for name, versions in releases.items() for version in versions]
    wheels += [make_wheel(tmp_path, "transformers", "4.44.2", requires=["tokenizers>=0.19,<0.20", "tqdm"])]
    wheels += [make_wheel(tmp_path, "labtool", "1.0", requires=["labcore>=2"])]
    pins = ["av==14.2.1", "transformers==4.44.2", "tokenizers==0.21.0", "labtool==1.0", "labcore==1.0"]
    script = "import einops\nimport tqdm\n\nif __name__ == '__main__':\n    pass\n"
    with PythonIndex(wheels) as index:
        done, stack = imported(tmp_path, {"requirements.txt": "\n".join(pins), "train.py": script}, pypi=index.url)
    assert done.statuses == {"lock": "passed"}
    moved = {"av==14.2.0", "tokenizers<0.20,>=0.19", "labcore<2.1,>=2", "einops"}
    assert set(stack["packages"]) == {"transformers==4.44.2", "labtool==1.0", *moved}
    assert "overrides" not in stack
    assert "# requirements.txt:1; from the trial, see above" in (tmp_path / "paper.yml").read_text()


def test_a_repository_that_is_gone_gives_way_to_a_release(tmp_path):
    wheels = [make_wheel(tmp_path, name, "1.0") for name in ("pip", "setuptools", "wheel", "einops")]
    wheels += [make_wheel(tmp_path, "einops", each, uploaded=datetime.date(2025, 1, 1)) for each in ("2.0", "3.0")]
    with PythonIndex(wheels) as index:
        files = {"requirements.txt": "einops @ git+https://github.com/gone/einops.git"}
        done, stack = imported(tmp_path, files, pypi=index.url)
    assert done.statuses == {"lock": "passed"}
    assert (stack["packages"], list(stack["sources"])) == (["einops==2.0"], ["paper"])
    assert any("gone/einops" in each for each in done.entry["changes"])


@pytest.mark.parametrize(
    ("module", "code"), [("toml", 0), pytest.param("their_lost_module", 1, marks=pytest.mark.full)]
)
def test_apply_mends_a_known_failure_and_ends_with_any_other(tmp_path, module, code):
    files = {"requirements.txt": "six\n", "paper/__init__.py": f"import six\n__import__({module!r})\n"}
    done, stack = imported(tmp_path, files, "--apply", "--root", tmp_path / "root", code=code)
    assert (done.statuses["lock"], done.statuses["project"]) == ("passed", "failed" if code else "passed")
    assert stack["packages"] == ["six"] + [module] * (not code)
    if code:
        assert f"No module named '{module}'" in done.hosts["localhost"]["error"]
    else:
        call([tmp_path / "root/envs/paper/bin/python", "-B", "-c", "import paper"], "/", environment(tmp_path))


@pytest.mark.full
def test_apply_moves_the_package_that_asks_and_keeps_the_pin_of_the_one_that_lacks(tmp_path):
    wheels = [make_wheel(tmp_path, name, "1.0", uploaded="2021-01-01") for name in ("pip", "setuptools", "wheel")]
    for major in (1, 2, 3):
        base, user = "Fresh = 1" * (major > 1), "from labcore import Fresh" * (major > 1)
        wheels += [make_wheel(tmp_path, "labcore", str(major), {"labcore.py": base}, uploaded=f"202{major}-06-01")]
        wheels += [make_wheel(tmp_path, "labtool", str(major), {"labtool.py": user}, uploaded=f"202{major}-07-01")]
    files = {"requirements.txt": "labcore==1\nlabtool\n", "paper/__init__.py": "import labtool\n"}
    with PythonIndex(wheels) as index:
        __, stack = imported(tmp_path, files, "--apply", "--root", tmp_path / "root", pypi=index.url)
    assert stack["packages"] == ["labcore==1", "labtool==1"]


@pytest.mark.full
def test_a_repository_is_imported_and_installed_over_ssh(lab, server, tmp_path):
    files = {".python-version": "3.10", "requirements.txt": "six\n", "paper/__init__.py": "__import__('toml')\n"}
    make_git_repo(tmp_path / "github/lab/paper.git", files)
    # The host cannot see this folder, so the controller brings it the repository.
    lab.mirrors["github"] = (tmp_path / "github").as_uri()
    lab.variables["gpurig_root"] = ROOT
    done = lab.gpurig("import", "lab/paper", "--apply")
    assert (done.statuses["lock"], done.statuses["project"]) == ("passed", "passed")
    assert in_stack(server, "paper", "python -c 'import paper, toml; print(paper.__file__)'").stdout.startswith(ROOT)
