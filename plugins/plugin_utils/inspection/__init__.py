"""Inspects an existing environment, and names what is wrong with it. docs/reference/findings.md lists the checks."""

from __future__ import annotations

import re
import signal
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypedDict

from ...module_utils.checks.scripts.verdict import misses_gpu
from ...module_utils.contract.results import CheckResult
from ...module_utils.inspection.report import Attempt, InspectionReport
from ..config.settings import Settings
from ..diagnosis import Finding, HostContext, diagnose_text, finding
from ..transport.remote import Shell
from . import builds, pairs, surroundings
from .gathering import gather
from .subject import CannotInspect, InspectedEnvironment, InspectionFault

IMPORT_SECONDS = 180
# Each comes before those whose findings it may have caused.
_CHECKS = {
    "user_site": surroundings.user_site,
    "library_path": surroundings.library_path,
    "torch_build": builds.torch_build,
    "glibc": builds.glibc,
    "driver": builds.driver,
    "kernels": builds.kernels,
    "cuda_majors": builds.cuda_majors,
    "abi": builds.abi,
    "pairs": pairs.pairs,
    "compilers": surroundings.compilers,
    "nvcc": builds.nvcc,
}
_VERSIONS = ("vllm", "sglang", "flash-attn", "transformers")
_MOST_EVIDENCE = 8


class Inspection(TypedDict):
    findings: list[Finding]
    checks: list[CheckResult]
    environment: dict[str, str]
    notes: list[str]


def _unanswered(what: str, package: str, attempt: Attempt, seconds: float) -> Iterator[InspectionFault]:
    # gpurig's own frames lie in /nowhere.
    frames = [line.strip() for line in attempt["output"].splitlines() if re.match(r'\s*File "/(?!nowhere/)', line)]
    if attempt["status"] == "hung":
        yield InspectionFault("import-hang", package, [f"{what} did not end within {seconds:g} s", *frames[:2]])
        return
    known = [each for each in diagnose_text(attempt["output"])["findings"] if each["code"] != "import-crash"]
    if known:
        yield InspectionFault(
            known[0]["code"], package, [f"{what} fails", *known[0]["evidence"]], pair=known[0].get("pair")
        )
    elif attempt["status"] == "crashed":
        code = attempt["code"] or 0
        how = f"by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"with status {code}"
        lines = frames[:2] or list(filter(None, [surroundings.last_line(attempt)]))
        yield InspectionFault("import-crash", package, [f"{what} ended Python {how}", *lines])
    else:
        yield InspectionFault(
            "import-failed", package, [f"{what} fails", *frames[-1:], surroundings.last_line(attempt)]
        )


def _placed(fault: InspectionFault, subject: InspectedEnvironment) -> InspectionFault:
    """The pins are those of the project in the current folder, and the packages those of the whole path."""
    if not fault.pair:
        return fault
    sites = list(dict.fromkeys(each["folder"] for each in subject.packages.values()))
    return replace(fault, pair={**fault.pair, "sites": sites, "project": "."})


def _imports(subject: InspectedEnvironment, faults: list[InspectionFault]) -> tuple[list[InspectionFault], CheckResult]:
    """An import that fails in a package which is already blamed adds nothing."""
    attempts, blamed = subject.report["imports"], {fault.package for fault in faults}
    folders = [
        f"/{module}/"
        for name in blamed & subject.packages.keys() - {"torch"}
        for module in subject.packages[name]["modules"]
    ]
    broken = [each for each in attempts if each["status"] != "ok"]
    hidden = [each for each in broken if misses_gpu(Exception(surroundings.last_line(each))) and "cured_by" not in each]
    found: list[InspectionFault] = []
    for each in (each for each in broken if each not in hidden and "cured_by" not in each):
        is_explained = each["package"] in blamed or any(folder in each["output"] for folder in folders)
        what = f"import {each['module']}"
        for fault in _unanswered(what, each["package"], each, subject.report["seconds"]):
            if not is_explained or fault.code in ("import-hang", "missing-module", "missing-system-lib"):
                found.append(_placed(fault, subject))
    failed = [each["module"] for each in broken if each not in hidden]
    if failed:
        return found, {"name": "imports", "status": "failed", "detail": f"cannot import {', '.join(failed)}"}
    if hidden or not attempts:
        reason = f"{', '.join(each['module'] for each in hidden)} cannot be imported without a card"
        return found, {
            "name": "imports",
            "status": "not_run",
            "detail": reason if hidden else "no training package is installed",
        }
    return found, {
        "name": "imports",
        "status": "passed",
        "detail": f"imported {', '.join(each['module'] for each in attempts)}",
    }


def _findings(faults: Iterable[InspectionFault], setting: HostContext) -> list[Finding]:
    """One for each code and fix, with one fault of each package as its evidence."""
    groups: dict[tuple[str, str], dict[str, InspectionFault]] = {}
    for fault in faults:
        groups.setdefault((fault.code, fault.pair["name"] if fault.pair else fault.fix), {}).setdefault(
            fault.package, fault
        )
    findings = []
    for first, *others in (group.values() for group in groups.values()):
        lines = list(dict.fromkeys(line for fault in (first, *others) for line in fault.evidence))
        more = [f"and {len(lines) - _MOST_EVIDENCE} more"] * (len(lines) > _MOST_EVIDENCE)
        evidence = lines[:_MOST_EVIDENCE] + more
        findings.append(finding(first.code, evidence, setting, fix=first.fix, package=first.package, pair=first.pair))
    return findings


def _driver_faults(setting: HostContext) -> list[InspectionFault]:
    facts = setting.facts
    if not facts or facts["gpu_status"] not in ("broken", "hung"):
        return []
    said = facts["gpu_error"] or "nvidia-smi does not answer"
    codes = [each["code"] for each in diagnose_text(said)["findings"]]
    return [InspectionFault([*codes, "no-gpu"][0], "driver", said.splitlines()[:2])]


def _environment(report: InspectionReport, setting: HostContext) -> dict[str, str]:
    hardware, torch = setting.hardware, report.get("torch")
    shown = {"interpreter": report["executable"], **setting.versions, "torch's CUDA": torch["cuda"] if torch else None}
    shown["nvcc"] = report["nvcc"]["version"] if "nvcc" in report else None
    if hardware:
        cards = dict.fromkeys(f"{card.name} ({card.compute_capability})" for card in hardware.cards)
        shown.update(gpu=", ".join(cards), driver=hardware.driver, glibc=hardware.glibc)
    return {name: value for name, value in shown.items() if value}


def _versions(report: InspectionReport) -> dict[str, str]:
    versions = {name: report["packages"][name]["version"] for name in _VERSIONS if name in report["packages"]}
    torch = report["torch"]["version"] if report["torch"] else None
    return {"python": ".".join(report["python"].split(".")[:2]), **({"torch": torch} if torch else {}), **versions}


def judge(report: InspectionReport, setting: HostContext) -> Inspection:
    faults, checks = _driver_faults(setting), list[CheckResult]()
    notes = ["the login shell did not answer, so its variables were not inspected"] * report["login_failed"]
    if "start" in report:
        faults += _unanswered("the start of Python", "python", report["start"], report["seconds"])
        checks = [
            {"name": name, "status": "not_run", "detail": "Python does not start"} for name in (*_CHECKS, "imports")
        ]
    else:
        setting = replace(setting, versions=_versions(report), managed=report["managed"])
        subject = InspectedEnvironment(report, setting)
        for name, check in _CHECKS.items():
            try:
                found = list(check(subject))
            except CannotInspect as reason:
                checks.append({"name": name, "status": "not_run", "detail": str(reason)})
                continue
            faults += found
            detail = ", ".join(dict.fromkeys(fault.code for fault in found))
            checks.append({"name": name, "status": "failed" if found else "passed", "detail": detail})
        found, outcome = _imports(subject, faults)
        faults += found
        checks.append(outcome)
    skipped: dict[str, list[str]] = {}
    for each in (each for each in checks if each["status"] == "not_run"):
        skipped.setdefault(each["detail"], []).append(each["name"])
    notes += [f"not checked ({', '.join(names)}): {reason}" for reason, names in skipped.items()]
    environment = _environment(report, setting)
    return {"findings": _findings(faults, setting), "checks": checks, "environment": environment, "notes": notes}


def inspect(host: Shell, settings: Settings, python: str, seconds: float | None = None) -> dict[str, object]:
    host.say(f"inspecting {python}")
    return dict(judge(gather(host, python, seconds or IMPORT_SECONDS), HostContext.of(host, settings)))
