"""`import --apply`: installs an imported stack, and tries again after each failure that can be mended."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ansible_collections.gpurig.lab.plugins.module_utils.base.files import write_file

from .._ansible.call import Options
from .._results import HostResult, Result
from . import install

if TYPE_CHECKING:
    from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.mends import Mend

MAX_RETRIES = 5


def mends_for(host: HostResult, stack: str) -> list[Mend]:
    """The apply's own findings saw the traceback and the environment. The failed checks' words serve for the rest."""
    from ansible_collections.gpurig.lab.plugins.plugin_utils.config.values import requirement_name
    from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis import diagnose_text
    from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.data import COMPONENT_KEYS
    from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.mends import Mend, for_missing_modules

    failed = [each for each in host["stacks"].get(stack, {}).get("checks", ()) if each["status"] == "failed"]
    failure = "\n".join(each["detail"] for each in failed)
    moves = [each["move"] for each in host.get("findings", ()) if "move" in each and failed]
    moves = moves or [each["move"] for each in diagnose_text(failure)["findings"] if "move" in each]
    mends = [Mend(**each) for each in moves if requirement_name(each["requirement"]) not in COMPONENT_KEYS]
    return mends + for_missing_modules(failure)


def apply_and_mend(imported: Result, options: Options) -> Result:
    """`imported` has one host with one stack, whose file has just been written."""
    from ansible_collections.gpurig.lab.plugins.plugin_utils.interchange.mending import mended, said

    [(name, host)] = imported["hosts"].items()
    [(stack, entry)] = host["stacks"].items()
    path, progress = Path(entry["file"]), options.get("progress") or (lambda host, line: None)
    text = path.read_text(encoding="utf-8")
    for retries_left in reversed(range(MAX_RETRIES + 1)):
        result = install.apply(path, **options)
        host, before = result["hosts"][name], text
        # An edit that a person has made meanwhile is theirs.
        if host["status"] == "ok" or not retries_left or path.read_text(encoding="utf-8") != text:
            break
        for mend in mends_for(host, stack):
            if (edited := mended(text, mend)) != text:
                text = edited
                progress(name, f"trying again: {said(mend)}")
                entry["changes"].append(said(mend))
                entry["remarks"].append(f"changed: {said(mend)}")
        if text == before:
            break
        write_file(path, text, path.stat().st_mode & 0o777)
    applied = host["stacks"].get(stack, {})
    host["stacks"][stack] = {**entry, **applied, "checks": [*entry["checks"], *applied.get("checks", ())]}
    return result
