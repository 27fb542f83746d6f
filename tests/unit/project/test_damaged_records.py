"""Each record of a real root and of a nightly check is spoilt in every simple way, and all listings must still come."""

import copy
import datetime
import gzip
import json
import os
import shutil

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils import root_contents
from ansible_collections.gpurig.lab.plugins.module_utils.base.root_paths import Root
from ansible_collections.gpurig.lab.plugins.module_utils.base.shapes import made_to_fit
from ansible_collections.gpurig.lab.plugins.module_utils.contract.context import Context
from ansible_collections.gpurig.lab.plugins.module_utils.contract.status import HostStatus
from ansible_collections.gpurig.lab.plugins.module_utils.generations import rollback
from ansible_collections.gpurig.lab.plugins.module_utils.root_state import host_records, running_applies
from ansible_collections.gpurig.lab.plugins.module_utils.runs import control, results
from ansible_collections.gpurig.lab.plugins.module_utils.runs.folder import RunFolder
from ansible_collections.gpurig.lab.plugins.module_utils.wheel_build import workspace
from gpurig._fleet import activity, page, summary
from gpurig._nightly import api, crontab, history, notify
from gpurig._nightly.job import NightlyFolder, NightlyJob
from tests.unit.project.test_formats import SAMPLES

FOREIGN = [b"", b"\0" * 99, b'{"sta', b"[1]", b"{}", b'{"format": "pt"}', b'{"format": 1}', b"[" * 100_000]
GENERATION = "generations/kept/0001-60f473b9/.gpurig"
RUN = "runs/kept-full-20261229-145642/run.json"
WRITTEN = {
    "cache/builds/a-1/status.json": {"name": "a", "started": 1.0, "jobs": 2, "unit_seconds": 9, "error": None},
    "cache/builds/a-1/count.json": {"units": 4},
    "cache/builds/a-1/objects/x.json": {"unit": "x", "seconds": 1.0, "cpu_seconds": 1.0},
    "hosts/applying/x.json": {"name": "n", "hostname": "n", "stacks": {"kept": {"lock": "a", "variant": "b"}}},
}


def places(value, depth, above=()):
    """Of a list only the first item, since the others are like it."""
    keys = value if isinstance(value, dict) else range(len(value[:1])) if isinstance(value, list) else ()
    for key in keys if depth else ():
        yield (*above, key)
        yield from places(value[key], depth - 1, (*above, key))


def spoilt(record, depth):
    yield from FOREIGN
    for *way, last in places(record, depth):
        for wrong in (..., None, "x", 7, [[]]):
            holder = changed = copy.deepcopy(record)
            for key in way:
                holder = holder[key]
            if wrong is ...:
                del holder[last]
            else:
                holder[last] = wrong
            if (last, wrong) != ("format", 7):
                yield json.dumps(changed).encode()


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "node1")
    root = Root(shutil.copytree(SAMPLES / "root-1", tmp_path / "root"))
    for name, record in WRITTEN.items():
        (root.path / name).parent.mkdir(parents=True, exist_ok=True)
        (root.path / name).write_text(json.dumps(record))
    shutil.copytree((root.path / RUN).parent, root.runs / "sound")
    shutil.copytree((root.path / GENERATION).parent, root.generations("kept") / "0002-60f473b9")
    root.env("kept").parent.mkdir(exist_ok=True)
    root.env("kept").symlink_to(root.generations("kept") / "0001-60f473b9")
    return root


def status(root):
    host = {"seen_at": 2e9, "hostname": "node1", "user": "lab", "root": str(root.path), "gpu_status": "none"}
    host |= {"gpus": [], "disks": [], **dict.fromkeys(("gpu_error", "driver", "cpus", "load"))}
    found = root_contents.read(str(root.path))
    return {**host, **found, "stacks": {name: {**each, "listed": None} for name, each in found["stacks"].items()}}


def runs(root):
    assert results.answer(root, {"topic": "reports"})["runs"] and activity.of(status(root)).lines
    return [os.path.basename(control.describe(each)["folder"]) for each in RunFolder.all(root)]


def generations(root):
    assert root_contents.read(str(root.path))["stacks"]["kept"]["generation"]
    return [row["name"] for row in rollback.listing(Context(root, {}, {}, root.path, {}), "kept")]


def builds(root):
    return [each["key"] for each in workspace.jobs(root)]


def hosts(root):
    found = [*host_records.hosts(root), *running_applies.applies(root)]
    return [each["name"] + "".join(claim["lock"][:0] for claim in each["stacks"].values()) for each in found]


@pytest.mark.parametrize(
    ("name", "listing", "kept"),
    [
        (RUN, runs, "sound"),
        *(
            (f"{GENERATION}/{name}.json", generations, "0002-60f473b9")
            for name in ("generation", "lock", "checks/node1")
        ),
        *((name, builds, "a-1") for name in WRITTEN if "builds" in name),
        ("hosts/node1.json", hosts, "n"),
        ("hosts/applying/x.json", hosts, "node1"),
    ],
)
@pytest.mark.slow
def test_a_listing_on_a_host_shows_the_rest(root, name, listing, kept):
    path = root.path / name
    for data in spoilt(json.loads(path.read_bytes()), 1 if name.endswith("lock.json") else 2):
        path.write_bytes(data)
        assert kept in listing(root), data


def test_a_newer_gpurigs_run_and_a_folder_do_not_hide_the_other_runs(root):
    (root.path / RUN).write_text('{"format": 2}')
    (root.runs / "odd/run.json").mkdir(parents=True)
    assert runs(root) == ["sound"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = NightlyFolder.of("default", tmp_path)
    home.create()
    home.save(NightlyJob(str(tmp_path), "03:17", 5, 1, None, {}))
    home.urls.write_text("json://a\n")
    home.night = json.loads((SAMPLES / "history-1/00000001.json").read_bytes())
    history.append(home.history, home.night, 5)
    home.now = datetime.datetime.fromisoformat(home.night["time"])
    monkeypatch.setattr(api, "_now", lambda: home.now)
    monkeypatch.setattr(crontab, "installed", lambda name: "an entry")
    monkeypatch.setattr(crontab, "daemon_is_missing", lambda: False)
    return home


def test_a_spoilt_night_spoils_no_report_no_page_and_no_later_night(home, monkeypatch):
    import jinja2

    monkeypatch.setattr(jinja2.Environment, "from_string", once(jinja2.Environment.from_string))
    for data in spoilt(home.night, int(os.environ.get("GPURIG_DAMAGE_DEPTH", 3))):
        (home.history / "00000002.json.gz").write_bytes(gzip.compress(data, 1))
        report = api.report(state=home.path.parent)
        assert report["checked_at"] == home.night["time"] and summary.report_code(report) in (0, 1, 3), data
        assert "</html>" in page.render(report)
        assert history.new_record({}, None, list(history.read(home.history)), home.now)["previous"]


def test_a_night_with_the_hosts_activity_is_read_back_and_drawn(home, root):
    for host in home.night["hosts"].values():
        host["activity"] = status(root)
    history.append(home.history, home.night, 5)
    [night, __] = history.read(home.history)
    assert "step 10" in page.render(summary.summarise([night], home.now))
    for data in spoilt(status(root), 4):
        if data not in FOREIGN and made_to_fit(shown := json.loads(data), HostStatus):
            assert activity.of(shown).summary, data


def once(compile_template):
    """Compiling the page takes far longer than filling it."""
    made = {}
    return lambda templates, text: made.get(text) or made.setdefault(text, compile_template(templates, text))


def test_spoilt_settings_of_a_check_do_not_crash_its_status(home):
    box = {"told": {"a": "b"}, "waiting": [{"new": 1, "cleared": 0, "text": "x"}]}
    home.outbox.write_text(json.dumps({"format": 1, "addresses": {notify.digest("json://a"): box}}))
    for path in (home.outbox, home.job_file):
        for data in spoilt(json.loads(path.read_bytes()), 3):
            path.write_bytes(data)
            assert api.nightly_status(state=home.path.parent)["last_run"] == home.night["time"]


@pytest.mark.parametrize(("ahead", "said"), [(120, "just now"), (3 * 86400, "3 days in the future")])
def test_a_report_from_the_future_is_not_fresh(home, ahead, said):
    home.now -= datetime.timedelta(seconds=ahead)
    report, status = api.report(state=home.path.parent), api.nightly_status(state=home.path.parent)
    is_wrong = ahead > summary.SKEW_SECONDS
    assert (summary.ago(report["age_seconds"]), report["stale"], status["ok"]) == (said, is_wrong, not is_wrong)
    assert ('<body class="stale">' in page.render(report)) == is_wrong
