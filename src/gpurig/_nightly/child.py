"""The other side of `unattended.call`: `python -m gpurig._nightly.child FOLDER`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from .. import GpurigError, InputError
from .._api.drift import drift
from .._runs import endings
from . import chat


def _answer(step: str, arguments: dict[str, Any]) -> Any:
    if step == "notify":
        return chat.deliver(**arguments)
    if step == "runs":
        return endings.asked_for(**arguments)
    return drift(**arguments, progress=lambda host, line: print(f"{host}: {line}", flush=True))


def main(folder: Path) -> None:
    request = json.loads((folder / "request").read_text())
    # It holds secrets, and a kill would leave it behind.
    (folder / "request").unlink()
    try:
        answer = {"value": _answer(**request)}
    except GpurigError as error:
        answer = {"error": error.as_dict(), "bad_input": isinstance(error, InputError)}
    (folder / "answer").write_text(json.dumps(answer))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
