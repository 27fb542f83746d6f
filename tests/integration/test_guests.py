"""A second Unix user in the first one's environment. tests/full/test_guests.py has the whole of it."""

from tests.support.guests import guest_lab, log_in
from tests.support.lab import ROOT, in_stack, snapshot

SAVE = "mktemp >made && touch $GPURIG_RUN_DIR/checkpoints/1 && python -c 'import demo' && exit 3"


def test_a_guest_works_in_a_folder_of_their_own(lab, server, index, tmp_path):
    index.publish("demo", "1")
    lab.stack("lent", packages=["demo"], **index.keys())
    prefix = lab.apply().entry["prefix"]
    bob = log_in(server, "bob")
    theirs, before = guest_lab(tmp_path / "bob", bob), snapshot(server.path(prefix))

    made = in_stack(bob, "lent", "mktemp").stdout
    place = made.partition("/tmp/")[0]
    assert place.startswith("/data/bob/gpurig-guest/") and server.path(place).stat().st_mode & 0o777 == 0o700
    show = "import os, tempfile; print(tempfile.gettempdir(), os.environ['HF_HUB_CACHE'], os.environ['HF_TOKEN_PATH'])"
    direct = bob.run(f'HF_HOME=/data/bob/hf {ROOT}/envs/lent/bin/python -c "{show}"').stdout
    assert direct.split() == [f"{place}/tmp", "/data/bob/hf/hub", "/data/bob/hf/token"]

    code = theirs.write("code/empty.py", "").parent
    failed = theirs.gpurig("submit", "lent", "--code", code, "--cards", "0", "--wait", "--", "sh", "-c", SAVE, code=1)
    [run] = failed.hosts["node1"]["runs"]
    assert run["detail"].startswith("it ended with status 3") and run["folder"].startswith(f"{place}/runs/")
    assert server.path(f"{run['folder']}/code/made").read_text().startswith(f"{place}/tmp/")
    assert snapshot(server.path(prefix)) == before

    # Without its link, nothing but bob's run keeps the generation.
    server.run(f"rm {ROOT}/envs/lent")
    kept = lab.gpurig("clean", "lent").hosts["node1"]["clean"]["kept"]
    assert {each["path"]: each["reason"] for each in kept}[
        prefix
    ] == f"bob's waiting, live or resumable run {run['id']} uses it"
