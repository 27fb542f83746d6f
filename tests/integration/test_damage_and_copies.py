"""One small stack in a root that is copied to a Chinese path, used under GBK, and damaged as a power cut does it."""

import subprocess

import pytest

from tests.support.damage import start_up_file
from tests.support.datasets import published
from tests.support.hosts import lacking
from tests.support.lab import ROOT, Lab, snapshot
from tests.support.mirrors import PythonIndex, make_wheel, project_files

# Three characters are nine bytes, which are no text in GBK.
FIRST, COPY = "/data/lab/first", "/data/lab/实验室"
ENV = f"{COPY}/envs/small"
SITE = f"{ENV}/lib/python3.10/site-packages"
WORKS = f"{ENV}/bin/python -c 'import demo.core, demo.data; demo.core.step299(demo.data.A)'"
CORE = "".join(f"def step{number}(x):\n    return x + {number}\n" for number in range(300))


@pytest.fixture(scope="module")
def copied(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("copied")
    files = {"demo/__init__.py": "", "demo/core.py": CORE, "demo/data.py": "A = 1\n"}
    with PythonIndex([make_wheel(folder / "wheels", "demo", "1", files)]) as index:
        lab = Lab(folder, server)
        lab.stack("small", packages=["demo"], indexes={"lab": {"url": index.url, "packages": ["demo"]}})
        # Only to save time.
        for part in (".gpurig-root", "tools", "cache/code", "cache/conda", "cache/hashes", "cache/bytecode"):
            server.run(
                f"mkdir -p {FIRST}/cache && if [ -e {ROOT}/{part} ]; then cp -al {ROOT}/{part} {FIRST}/{part}; fi"
            )
        lab.variables["gpurig_root"] = FIRST
        assert "damaged" not in lab.apply().stderr
        server.run(f"cp -a {FIRST} {COPY}")
        before, lab.variables["gpurig_root"] = snapshot(server.path(FIRST)), COPY
        lab.seen, lab.verified = lab.gpurig("drift", code=3).entry, lab.gpurig("verify", code=1)
        lab.applied = lab.apply().entry
        lab.is_original_untouched = snapshot(server.path(FIRST)) == before
        server.run(f"chmod -R u+w $(find {FIRST} -type d ! -writable) {FIRST}/tmp && rm -rf {FIRST}")
        yield lab
    server.as_root(f"rm -rf {COPY}")


def found(lab, *options):
    drift = lab.gpurig("drift", *options, code=None).entry["drift"]
    return [(each["kind"], each["subject"].rpartition("/")[2]) for each in drift if each["kind"] != "disk"]


def cut(host, path, size=0):
    host.run(f"for file in {path}; do chmod u+w $file && truncate -s {size} $file && chmod u-w $file; done")
    assert host.run(WORKS, check=False).returncode


def test_a_copied_root_is_recognised_and_then_stands_alone(copied, server):
    assert [each["kind"] for each in copied.seen["drift"]] == ["stack_moved"] and copied.seen["verified"] != "full"
    assert "was copied or moved" in copied.verified.stderr
    assert copied.is_original_untouched and (copied.applied["changed"], copied.applied["verified"]) == (True, "full")
    assert f"{COPY}/generations/small/0002" in server.run(f"{ENV}/bin/pip --version").stdout


@pytest.fixture(scope="module")
def gbk(server, tmp_path_factory):
    """The start of a command under that locale."""
    locale = tmp_path_factory.mktemp("locales") / "zh_CN.GBK"
    if (
        subprocess.run(["localedef", "-i", "POSIX", "-f", "GBK", locale], capture_output=True, check=False).returncode
        > 1
    ):
        lacking("this test needs the package locales, which .ci/run installs")
    server.write("/data/lab/locales/zh_CN.GBK/LC_CTYPE", (locale / "LC_CTYPE").read_bytes())
    return "export LOCPATH=/data/lab/locales LC_CTYPE=zh_CN.GBK;"


@pytest.mark.parametrize(
    ("start", "encoding"),
    [("{}/bin/python", "utf-8"), (". {}/activate.sh && python", "utf-8"), ("{}/bin/python -I", "gbk")],
    ids=["direct", "activated", "isolated"],
)
def test_a_chinese_root_works_under_gbk(copied, server, gbk, start, encoding):
    code = """import demo.core, locale, os, subprocess, sys
places = sys.prefix, os.environ["TMPDIR"], os.environ["TRITON_HOME"].rsplit("/", 4)[0]
print(locale.nl_langinfo(locale.CODESET), sys.getfilesystemencoding(), all(map(os.path.isdir, places)))
subprocess.run([sys.executable, "-m", "pip", "check", "--quiet"], check=True)"""
    assert server.run(f"{gbk} {start.format(ENV)} -", input=code).stdout == f"GBK {encoding} True\n"


def test_a_terminal_keeps_its_encoding(copied, server, gbk):
    inner = "import sys; print(sys.stdout.encoding)"
    code = f"import pty, sys; pty.spawn([sys.executable, '-c', {inner!r}])"
    server.write("/data/lab/terminal.py", code)
    assert server.run(f"{gbk} {ENV}/bin/python /data/lab/terminal.py").stdout.strip() == "GBK"


def test_bytecode_that_was_cut_short_is_mended_in_place(copied, server):
    cut(server, f"{SITE}/demo/__pycache__/core.*.pyc", 4096)
    assert found(copied) == [("file_damaged", "core.cpython-310.pyc")]
    mended = copied.apply().entry
    assert (mended["changed"], mended["generation"]) == (True, copied.applied["generation"])
    server.run(WORKS)


def test_emptied_modules_and_tools_are_damage_and_no_edit(copied, server):
    cut(server, f"{SITE}/demo/core.py")
    # By a copy, since other tests share these files.
    server.run(f"cd {COPY}/tools && for tool in uv-*; do head -c 40960 $tool >part && mv -f part $tool; done")
    mended = copied.apply()
    assert mended.entry["verified"] == "full" and "holds changes" not in mended.output
    server.run(WORKS)


def test_a_file_that_was_empty_before_its_first_record_is_not_believed(copied, server):
    cut(server, f"{SITE}/demo/data.py")
    server.run(f"rm -r {COPY}/cache/*/python-demo-* {ENV}/.gpurig/units/python-demo.json {ENV}/.gpurig/checks {ENV}")
    copied.apply()
    server.run(WORKS)


@pytest.mark.full
@pytest.mark.parametrize(
    "pattern", ["python-1", "runtime-*/lib/python3.12/json/__pycache__/*", "runtime-*/bin/python3.12"]
)
def test_gpurigs_own_python_is_mended(copied, server, pattern):
    each = "cp -p $file part && truncate -s 40 part && mv -f part $file"
    server.run(f"cd {COPY}/tools && for file in {pattern}; do {each}; done")
    assert "are damaged" in copied.apply().stderr and not found(copied, "--deep")


@pytest.mark.full
def test_a_login_under_gbk_installs_and_finds_a_source_in_a_chinese_folder(copied, server, gbk):
    for path, text in project_files("own", "1").items():
        server.write(f"{COPY}/我的代/{path}", text)
    server.write(f"{COPY}/脚本夹/loose.py", "")
    loose = {"path": f"{COPY}/脚本夹", "install": False, "import_paths": ["."]}
    sources = {"own": {"path": f"{COPY}/我的代"}, "loose": loose}
    with published({"config.json": "{}"}, rows=4) as hub, start_up_file(server, gbk[:-1] + "\n"):
        copied.mirrors["huggingface"] = hub.url
        datasets = [{"repo": "openai/gsm8k", "prepare": "gsm8k"}]
        copied.stack("small", packages=["pyarrow"], sources=sources, datasets=datasets)
        assert copied.apply().entry["verified"] == "full"
        code = "import own, loose, sys; print(sys.getfilesystemencoding())"
        assert server.run(f"{ENV}/bin/python -I -c '{code}'").stdout == "gbk\n"
