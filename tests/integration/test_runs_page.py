"""The page that compares runs, in real Chromium."""

import math
import shutil

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.runs import ingredients, results
from gpurig import InputError
from gpurig._runs import page
from gpurig._runs.comparison import compare
from scripts.fleet_picture import chromium
from tests.support.hosts import lacking
from tests.support.past_runs import ODD, logged, past_run

ONE_LINE = ODD.partition("\x1b")[0]


def log(steps, rate, fails_at=None):
    loss = {step: "nan" if step == fails_at else f"{3 * math.exp(-rate * step) + step % 3 / 20:.3f}" for step in steps}
    accuracy = {step: f" val_acc={1 - math.exp(-rate * step):.2f}" for step in steps if step % 10 == 0}
    return "".join(f"step={step} loss={loss[step]}{accuracy.get(step, '')}\n" for step in steps)


def compared(*runs):
    path = (".", "train.py")
    texts = {path: [next(ingredients.texts(run.path, run.record, [path])) for run in runs]}
    return compare(["node1"] * len(runs), list(map(results.details, runs)), texts)


def sample(root):
    def run(label, rate, text, code, **more):
        sent = {"train.py": f"import torch\nscale = {code}\ntrain(scale)\n"}
        return past_run(root, f"rl-submit-{label}", text, code=sent, label=label, arguments=["--lr", rate], **more)

    base = run("base", "0.02", log(range(1, 61), 0.02), 1, packages={"torch": "2.8.0"})
    base.put_attempt_aside(), logged(base, log(range(41, 101), 0.025))
    fast = run("fast", "0.05", log(range(1, 101), 0.05), 2, packages={"torch": "2.9.0"})
    return compared(base, fast, run("wild", "0.1", log(range(1, 31), 0.1, 30), 2, state="failed", detail="loss is nan"))


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        lacking("the page is tested in Chromium, which .ci/run installs")
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Whatever a test shows must need no other file, and log no error."""
    tab, path, requests, errors = browser.new_page(), tmp_path / "runs.html", [], []
    tab.set_default_timeout(120_000)
    tab.on("request", lambda each: requests.append(each.url))
    tab.on("console", lambda each: errors.append(each.text))
    tab.on("pageerror", lambda each: errors.append(str(each)))

    def show(comparison, width, problems=()):
        page.write(comparison, list(problems), path)
        tab.set_viewport_size({"width": width, "height": 900})
        tab.goto(path.as_uri())
        return tab

    yield show
    assert (requests, errors) == ([path.as_uri()], [])


def test_it_shows_what_differs_and_answers_the_pointer(show, tmp_path):
    tab = show(sample(tmp_path), 1280)
    assert tab.inner_text("#parameters tbody").split() == ["lr", "0.02", "0.05", "0.1"]
    assert tab.inner_text("#lock tbody").split() == ["torch", "2.8.0", "2.9.0", "–"]
    assert tab.locator("pre .added").all_inner_texts() == ["+scale = 2"]
    loss = tab.locator("figure").first
    assert "C: nan at step 30" in loss.inner_text() and loss.locator(".replaced").count() == 1
    box, line = loss.locator("svg").bounding_box(), loss.locator(".line[data-run=B]").bounding_box()
    assert line["width"] == pytest.approx(box["width"], abs=10) and line["height"] > box["height"] * 0.8
    loss.locator("svg").hover(position={"x": box["width"] * 59 / 99, "y": 20})
    assert loss.locator(".at, output").all_inner_texts() == ["at step 60", "0.669", "0.149", "–"]
    tab.uncheck("#runs input[value=B]"), tab.fill("#filter", "ACC")
    assert tab.locator("[data-run=B]:visible").count() == 0
    assert tab.locator("figure:visible strong").all_inner_texts() == ["val_acc"]


def test_odd_text_stays_text_and_fits_a_phone(show, tmp_path):
    metric, file = ONE_LINE.replace('"', '\\"'), ONE_LINE.replace("/", "") + "\udcff"
    odd = {"label": ONE_LINE, "arguments": [f"--note={ONE_LINE}"], "state": "failed", "detail": ONE_LINE}
    code = {"train.py": ONE_LINE, file: ""}
    run = past_run(tmp_path, "b", f'{{"step": 1, "loss": 1, "{metric}": 2}}', "none", code, {ONE_LINE: "1"}, **odd)
    tab = show(compared(past_run(tmp_path, "a", code={"train.py": ""}), run), 360, [ONE_LINE])
    assert tab.locator("img").count() == 0 and tab.locator("script").count() == 1 and tab.title() != "ran"
    for part in (".banner", "#runs", "#parameters", "#curves", "#code pre", "#lock"):
        assert ONE_LINE in tab.inner_text(part)
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_only_a_page_of_gpurigs_is_replaced(tmp_path):
    for __ in range(2):
        page.write(compare([], [], {}), [], tmp_path / "runs.html")
    (tmp_path / "mine.html").write_text("<p>mine")
    with pytest.raises(InputError, match="left as it is"):
        page.write(compare([], [], {}), [], tmp_path / "mine.html")
