"""`doctor`: the cause of a failure, from its log or from the environment itself."""

from __future__ import annotations

import os
import zlib
from contextlib import nullcontext, suppress
from dataclasses import replace
from importlib import import_module
from typing import IO, Any, Unpack, overload

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.base.files import expanded
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis import Diagnosis, HostContext, diagnose
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis.advice import advise
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis.catalogue import load_catalogue
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis.findings import add_advice, add_answers
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis.pairs import Answer, answer
from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory import host_hardware
from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.remote import ThisMachine

from .._ansible.call import Call, Options, StrPath
from .._results import Result

_KEPT = ("status", "error", "stacks", "notes")


@overload
def doctor(log: StrPath | IO[bytes], **options: Unpack[Options]) -> Diagnosis: ...
@overload
def doctor(*, python: StrPath, **options: Unpack[Options]) -> Result: ...


def doctor(
    log: StrPath | IO[bytes] | None = None, *, python: StrPath | None = None, **options: Unpack[Options]
) -> Diagnosis | Result:
    """Diagnose a log, given by its path or as a binary stream. Or inspect the environment of an interpreter.

    A log's fixes are for the hosts of `inventory` and `limit`, or for `hardware`, or else for this machine.
    """
    if python is not None and log is None:
        return import_module(".inspection", __package__).inspect(python, **options)
    if log is None or python is not None:
        raise InputError("doctor needs either a log or an interpreter", hint="give --log FILE, or --python PATH")
    call = Call.of(None, options, local=True)
    result = _read(log)
    if any(load_catalogue().causes[each["code"]].advice or "pair" in each for each in result["findings"]):
        _advise_here(call, result) if call.is_local and not options.get("extra_vars") else _advise_hosts(call, result)
    return result


def _read(log: StrPath | IO[bytes]) -> Diagnosis:
    is_path = isinstance(log, str | os.PathLike)
    try:
        with expanded(log).open("rb") if isinstance(log, str | os.PathLike) else nullcontext(log) as stream:
            return diagnose(stream, may_guess=True)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise InputError(f"cannot read {log if is_path else 'the log'}", cause, "name one whole log file") from None


def _advise_here(call: Call, result: Diagnosis) -> None:
    settings = call.project.settings
    setting = HostContext("the declared hardware", host_hardware.declared_hardware(settings))
    machine = ThisMachine(lambda line: call.progress(ThisMachine.name, line))
    if not setting.hardware:
        with suppress(GpurigError):
            setting = replace(HostContext.of(machine, settings), name="this machine")
    setting = setting.knowing(result.get("versions", {}))
    for each in result["findings"]:
        if "pair" in each:
            add_answers(each, {setting.name: answer(each["pair"], setting.reaching(machine, call.project))})
        add_advice(each, {setting.name: advise(each["code"], each["evidence"], setting)})


def _advise_hosts(call: Call, result: Diagnosis) -> None:
    call.variables["__doctor"] = {"findings": result["findings"], "versions": result.get("versions", {})}
    hosts: dict[str, Any] = call.run("advise")["hosts"]
    for index, each in enumerate(result["findings"]):
        answers = {name: host["answers"][index] for name, host in hosts.items() if "answers" in host}
        if "pair" in each and answers:
            add_answers(each, {name: Answer(*parts) for name, parts in answers.items()})
        add_advice(each, {name: host["advice"][index] for name, host in hosts.items() if "advice" in host})
    result["hosts"] = {name: {key: host[key] for key in host if key in _KEPT} for name, host in hosts.items()}
