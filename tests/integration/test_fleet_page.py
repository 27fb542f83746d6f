"""The page of the fleet, in real Chromium."""

import datetime
import shutil

import pytest

from ansible_collections.gpurig.lab.plugins.plugin_utils.drift.findings import finding
from gpurig._fleet import page, summary
from gpurig._nightly import history
from scripts.fleet_picture import NOW, absent, chromium, host, sample_report
from tests.support.hosts import lacking

MARKUP = """</td></title></script>"'><img src=x onerror="document.title='ran'">{{ 7 * 7 }}"""


@pytest.fixture(scope="module")
def tab():
    if not shutil.which("chromium"):
        lacking("the page is tested in Chromium, which .ci/run installs")
    with chromium() as browser:
        tab = browser.new_page()
        tab.set_default_timeout(120_000)
        yield tab


@pytest.fixture
def show(tab, tmp_path):
    """Whatever a test shows must need no other file, and log no error."""
    path, requests, errors = tmp_path / "fleet.html", [], []
    listeners = {"request": lambda each: requests.append(each.url), "console": lambda each: errors.append(each.text)}
    listeners["pageerror"] = lambda each: errors.append(str(each))

    def show(report, now=NOW, width=1280):
        page.write(report, path)
        tab.set_viewport_size({"width": width, "height": 800})
        tab.clock.set_fixed_time(now)
        tab.goto(path.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert (set(requests), errors) == ({path.as_uri()}, [])


def report_of(*nights):
    records = []
    for back, hosts in zip(range(len(nights) - 1, -1, -1), nights, strict=True):
        records.insert(0, history.new_record(hosts, None, records, NOW - datetime.timedelta(days=back)))
    return summary.summarise(records, NOW)


def test_it_shows_the_fleet_in_words_and_knows_its_own_age(show):
    tab = show(sample_report())
    assert tab.locator("thead th").all_inner_texts()[1:4] == ["verl-vllm", "easyr1", "verl-p40"]
    cells = [" ".join(each.split()) for each in tab.locator("tr:has-text('node3') td").all_inner_texts()]
    assert cells[:5] == ["✓ clean", "✕ broken", "", "8 × RTX 3090 driver 550.54.15", "/data 64% 2.5 TiB free"]
    assert "clean" not in tab.inner_text("tr:has-text('node5')")
    changes = tab.inner_text("#changes")
    assert all(each in changes for each in ("model_damaged", "node5 cannot be reached", "cleared", "transformers"))
    heights = tab.eval_on_selector_all("tr:has-text('node3') .strip i", "all => all.map(each => each.offsetHeight)")
    assert len(heights) == 30 and heights[8] < heights[0] < heights[-1]
    assert "5 hours ago" in tab.inner_text("#age") and not tab.is_visible("#stale")

    show(sample_report(), NOW + datetime.timedelta(days=3))
    assert tab.is_visible("#stale") and "3 days ago" in tab.inner_text("#stale")


def test_names_that_hold_html_stay_text(show):
    found = finding("package_added", MARKUP, MARKUP, MARKUP, f"`{MARKUP}` {MARKUP}")
    odd = host({MARKUP: [found]}, group=MARKUP, cards=(1, MARKUP, MARKUP), generation=MARKUP, busy=MARKUP)
    odd["activity"] = host({MARKUP: []}, cards=(1, MARKUP, MARKUP), users=[(MARKUP, MARKUP, MARKUP)])["activity"]
    odd["activity"]["runs"][0]["label"] = MARKUP + "\n\x1b"
    odd["facts"]["disks"][0]["mount"] = MARKUP + "\udcff"
    report = report_of({MARKUP: host({MARKUP: []})}, {MARKUP: odd, "lost": {**absent(), "error": MARKUP}})
    tab = show({**report, "error": MARKUP})
    assert tab.locator("img").count() == 0 and tab.locator("script").count() == 1 and tab.title() != "ran"
    assert tab.locator(".host th a").all_inner_texts().count(MARKUP) == 1
    assert tab.inner_text("thead .stack") == tab.inner_text("#host-0 code") == MARKUP
    assert MARKUP in tab.inner_text("#changes")
    assert tab.inner_text(".holders strong") == tab.get_attribute(".holders code", "title") == MARKUP
    assert f"label {MARKUP}\\n\\x1b" in tab.inner_text("#activity")


def test_it_shows_who_is_on_the_cards_and_opens_a_night_that_has_no_word_of_that(show):
    report = sample_report()
    cards = [
        " ".join(each.split()) for each in show(report).locator(".machine:has-text('node1') .card").all_inner_texts()
    ]
    assert cards[4].endswith("busy lab2 process 48214, 6.2 GiB python serve.py --port 8000 --api-key ****")
    assert "lab run easyr1-geo3k" in cards[0] and cards[5] == "5 RTX 3090 0.0 of 24 GiB 0% free"
    for each in report["hosts"].values():
        each.pop("activity", None)
    tab = show(report)
    assert tab.locator("#activity").count() == 0 and "free." not in tab.inner_text("#age")


def test_the_page_of_status_calls_no_host_clean(tab, tmp_path):
    seen = {"status": "ok", "error": None, **host({"easyr1": []})["activity"]}
    page.write_status({"hosts": {"node1": seen, "lost": absent()}}, path := tmp_path / "now.html")
    tab.clock.set_fixed_time(datetime.datetime.now())
    tab.goto(path.as_uri())
    text = tab.inner_text("body")
    assert "2 hosts, 8 GPUs seen, 8 free" in text and "No route to host" in text and "generation 0003-5be1" in text
    assert "clean" not in text and "STALE" not in text


def test_a_hundred_hosts_fit_a_phone(show):
    edited = finding("file_edited", "lib/python3.10/site-packages/" + "long_name" * 20, "as installed", "edited", "-")
    clean = {f"node{number}": host({"easyr1": [], "verl-vllm": []}) for number in range(100)}
    drifted = clean | {f"node{number}": host({"easyr1": [edited]}) for number in range(0, 100, 5)}
    tab = show(report_of(clean, drifted), width=360)
    assert tab.evaluate(
        "[document.documentElement.scrollWidth, document.querySelector('.frame').scrollWidth <= 336]"
    ) == [360, True]
    assert [each.split()[1] for each in tab.locator(".host th").all_inner_texts()] == list(clean)
    assert tab.inner_text("#changes summary") == "12 more"
    tab.check("#only")
    assert tab.locator(".host:visible").count() == 20
