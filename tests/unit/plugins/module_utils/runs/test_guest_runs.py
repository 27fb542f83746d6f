from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_file
from ansible_collections.gpurig.lab.plugins.module_utils.runs import guest_runs, outputs


def test_a_working_copy_links_what_is_large_and_leaves_keys_behind(tmp_path):
    tree, run = tmp_path / "source", tmp_path / "run"
    files = {
        "a/train.py": "code",
        "a/__pycache__/x.pyc": "",
        ".env": "KEY=1",
        ".git/HEAD": "",
        "big.pt": "x" * (2 << 20),
    }
    for path, text in files.items():
        write_file(tree / path, text)
    guest_runs.copy_tree(tree, copy := run / "work/source", run)
    found = {str(path.relative_to(copy)): path.is_symlink() for path in copy.rglob("*")}
    assert found == {"a": False, "a/train.py": False, ".git": True, "big.pt": True}
    write_file(copy / "a/result.txt", "1")
    chosen = outputs.choose(run, {}, [], [])
    assert [each["path"] for each in chosen["files"]] == ["work/source/a/result.txt"] and not chosen["left"]
