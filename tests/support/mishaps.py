"""What people and crashes do to a root between two commands. Each returns what it did, or None."""

import os
import shutil
from pathlib import Path

from tests.support.damage import DAMAGE
from tests.support.hosts import UID

MARK = "USERS-OWN"
SITE = "lib/python3.12/site-packages"
_OURS = f"{SITE}/part_*"
# A name that gpurig uses itself, or one like it, in each of its folders.
_PLACES = [
    *("notes/a.txt", "tmp/step-{hex}/model.pt", "tmp/repair-{hex}/a", "tools/bootstrap/{hex}.sh", "tools/{hex}"),
    *(
        "cache/code/{hex}/train.py",
        "cache/builds/{hex}/a",
        "cache/huggingface/{hex}",
        "cache/{hex}/a",
        "src/git/{hex}/a.py",
    ),
    *("logs/{stack}/{hex}.log", "envs/{hex}/a", "generations/{stack}/mine-{hex}/a", "edits/{hex}", "runs/{hex}/a"),
    *("models/lab/m@{hex}0000/model.safetensors", "models/lab/m/{hex}.json", "datasets/_stacks/{stack}/{hex}"),
    *(
        "datasets/_prepared/{hex}/a",
        "envs/{stack}/{hex}.ckpt",
        "envs/{stack}/etc/{hex}",
        f"envs/{{stack}}/{SITE}/n{{hex}}.py",
    ),
]
_RECORDS = [
    *(f"envs/*/.gpurig/{name}" for name in ("lock.json", "generation.json", "units/*.json", "checks/*.json")),
    *("generations/*/*/.gpurig/*.json", "models/lab/*/.gpurig-verified.json"),
    *("hosts/*.json", "hosts/*/*.json", "cache/hashes/*.json"),
]
_FILES = [
    *(f"envs/*/{_OURS}/{name}" for name in ("*.py", "__pycache__/*.pyc")),
    *(f"envs/*/{name}" for name in ("activate.sh", "lib/python3.12/ssl.py", "lib/python3.12/json/*.py")),
    *(f"generations/*/*/{_OURS}/*.py", "models/lab/*/model.safetensors"),
    *(
        "cache/uv/archive-v*/*/part_*/*.py",
        "cache/bytecode/**/*.pyc",
        "cache/conda/pkgs/**/python-3*/lib/python3.12/ssl.py",
    ),
    *("cache/code/**/generations/*.py*", "tools/ca.pem", "tools/uv-*"),
]


def _give(path, root):
    for each in (path, *(parent for parent in path.parents if parent.is_relative_to(root))):
        os.lchown(each, UID, UID)


def _token(draw):
    return f"{MARK}-{draw.randbytes(8).hex()}"


def _pick(world, draw, patterns):
    """A file of gpurig's that holds nothing of the user's."""
    found = sorted({path.resolve() for path in world.root.glob(draw.choice(patterns)) if path.is_file()})
    found = [path for path in found if path.is_relative_to(world.root)]
    path = draw.choice(found) if found else None
    return path if path and MARK.encode() not in path.read_bytes() else None


def _write(path, data, in_place):
    """In place, the change reaches every hard link."""
    mode = path.stat().st_mode
    if not in_place:
        path.unlink()
    path.write_bytes(data)
    path.chmod(mode)
    os.chown(path, UID, UID)


def _free_place(world, draw):
    path = world.root / draw.choice(_PLACES).format(hex=draw.randbytes(4).hex(), stack=world.name)
    dangles = any(os.path.lexists(parent) and not parent.is_dir() for parent in path.parents)
    # Without gpurig's link, the user would be making a folder in its place.
    lacks_link = any(link in path.parents and not link.is_symlink() for link in (world.env, world.model_link))
    if dangles or lacks_link or os.path.lexists(path):
        return None
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.parent.resolve() / path.name


def _own_tree(world, draw):
    tree = world.root.parent / f"own-{draw.randbytes(4).hex()}"
    tree.mkdir()
    for name in ("model.safetensors", "__init__.py"):
        (tree / name).write_text(f"# {_token(draw)}\n")
    return tree


def _keep_tree(world, tree):
    for path in (tree, *tree.rglob("*")):
        os.lchown(path, UID, UID)
        if path.is_file():
            world.files[path] = path.read_bytes()


def _link(world, link, target):
    link.symlink_to(os.path.relpath(target, link.parent))
    _give(link, world.root)
    # Inside a generation a link holds nothing, and may go with it.
    if not any(link.is_relative_to(each) for each in world.root.glob("generations/*/[0-9]*")):
        world.links[link] = os.readlink(link)


def plant_file(world, draw):
    if path := _free_place(world, draw):
        world.files[path] = _token(draw).encode()
        path.write_bytes(world.files[path])
        _give(path, world.root.parent)
    return path


def plant_link(world, draw):
    if link := _free_place(world, draw):
        _keep_tree(world, tree := _own_tree(world, draw))
        _link(world, link, tree)
    return link


def borrow_model_link(world, draw):
    """The user points the model's short name at weights of their own, and later gives it back."""
    link = world.model_link
    if not link.is_symlink():
        return None
    link.unlink()
    if world.links.pop(link, None):
        world.is_damaged = True
        return f"{link} given back"
    _keep_tree(world, tree := _own_tree(world, draw))
    _link(world, link, tree)
    return link


def _is_whole(path):
    return "WHOLE = True\n" in path.read_text()


def edit_module(world, draw):
    path = _pick(world, draw, [f"envs/*/{_OURS}/*.py"])
    if not path or not _is_whole(path):
        return None
    world.edits[token := _token(draw)] = path
    _write(path, path.read_bytes() + f"# {token}\n".encode(), in_place=draw.random() < 0.5)
    return path


def link_package_to_own_copy(world, draw):
    path = _pick(world, draw, [f"envs/*/{_OURS}/__init__.py"])
    modules = list(path.parent.glob("*.py")) if path else []
    if len(modules) != 3 or not all(_is_whole(each) and MARK not in each.read_text() for each in modules):
        return None
    tree = _own_tree(world, draw)
    for module in modules:
        (tree / module.name).write_text(f"{module.read_text()}# {_token(draw)}\n")
    _keep_tree(world, tree)
    shutil.rmtree(path.parent)
    _link(world, path.parent, tree)
    world.linked_packages.append(path.parent)
    return path.parent


def _spoil(world, draw, patterns, kinds):
    path, kind = _pick(world, draw, patterns), draw.choice(kinds)
    if not path or not path.stat().st_size:
        return None
    if kind == "deleted":
        path.unlink()
    else:
        time = path.stat().st_mtime_ns
        _write(path, DAMAGE[kind](path.read_bytes(), draw), in_place=draw.random() < 0.5)
        # As after a crash. With a new time, a shorter text may be a person's, and gpurig then leaves it alone.
        if kind == "cut":
            os.utime(path, ns=(time, time))
    world.is_damaged = True
    return f"{path} {kind}"


def damage_record(world, draw):
    return _spoil(world, draw, _RECORDS, [*DAMAGE, "deleted"])


def damage_file(world, draw):
    """Other bytes in a module would be an edit."""
    return _spoil(world, draw, _FILES, ["emptied", "cut", "deleted"])


def leave_dead_mutex(world, draw):
    link = Path(
        world.root, "mutex", draw.choice([f"stack-{world.name}", "conda-cache", "hosts", "clean", "model-lab--m"])
    )
    if os.path.lexists(link):
        return None
    link.symlink_to(f"{world.host.name} {draw.choice([1, 4000000])} 1")
    os.lchown(link, UID, UID)
    return link


WEIGHTS = {
    damage_file: 6,
    damage_record: 5,
    plant_file: 4,
    plant_link: 2,
    edit_module: 0.6,
    leave_dead_mutex: 1,
    borrow_model_link: 0.4,
    link_package_to_own_copy: 0.2,
}
