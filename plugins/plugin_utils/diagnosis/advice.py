"""The part of a fix that depends on the host. A cause names these functions under `advice`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from ...module_utils.base.files import human_size
from .. import planner
from ..planner.catalog import TorchRow, load_catalog
from ..planner.model import Plan, Refusal, TorchBuild
from ..planner.releases import COMPANIONS
from ..planner.versions import allows, cuda_tag, cuda_version, parse
from ..stack.data import COMPONENT_KEYS
from ..stack.mends import for_missing_modules
from ..stack.modules import package_for
from ..stack.schema import Stack
from .caches import largest_caches
from .catalogue import load_catalogue
from .host_context import HostContext

Advice = Callable[[HostContext, str], "str | None"]
"""From a setting and a finding's evidence, to the rest of a sentence that begins "On HOST:"."""

_ENGINES = {"vllm": "vllm", "sglang": "sglang|sgl_kernel"}
_BYTES_PER_JOB = 5 << 30


def _wishes(setting: HostContext, evidence: str) -> Iterator[dict[str, str | dict[str, str]]]:
    """Stacks that keep what the environment has, and then less and less of it."""
    versions = {name: version.partition("+")[0] for name, version in setting.versions.items()}
    python = ".".join(versions.get("python", "auto").split(".")[:2])
    named = (name for name, words in _ENGINES.items() if name in versions or re.search(words, evidence))
    engine = {name: versions.get(name, "auto") for name in list(named)[:1]}
    torch = {"version": versions.get("torch", "auto")}
    if build := re.search(r"\+(cu\d{3})$", setting.versions.get("torch", "")):
        yield {"python": python, "torch": torch | {"cuda": build[1]}, **engine}
    yield {"python": python, "torch": torch, **engine}
    yield {"python": python, "torch": "auto", **engine}


def _plan(setting: HostContext, evidence: str, **more: Any) -> tuple[Plan, str] | None:
    """The plan nearest to the environment, and why it had to leave out or change an engine, if it did."""
    if not setting.hardware or not setting.hardware.cards:
        return None
    verdict = None
    for wish in _wishes(setting, evidence):
        try:
            verdict = planner.plan(Stack.model_validate({"name": "fix", **wish, **more}), setting.hardware)
        except ValidationError:
            continue
        if isinstance(verdict, Plan):
            return verdict, ""
        # Where only torch is pinned, the nearest torch is better than the planner's favourite.
        if "cuda" not in wish["torch"] and not wish.keys() & _ENGINES:
            break
    if isinstance(verdict, Refusal) and verdict.nearest:
        other = planner.plan(Stack.model_validate(verdict.nearest), setting.hardware)
        return (other, verdict.message) if isinstance(other, Plan) else None
    return None


def _torch(setting: HostContext, evidence: str) -> str | None:
    plan, why = _plan(setting, evidence, packages=["torchvision", "torchaudio"]) or (None, "")
    if not plan or not plan.torch:
        return None
    names = ("torch==", "torchvision==", "torchaudio==")
    pins = " ".join(each for each in plan.requirements if each.startswith(names))
    folder = plan.torch.index.partition("/")[2]
    words = f"torch {plan.torch.version} for {plan.torch.cuda} fits"
    if not setting.managed:
        words += f": `pip install {pins}" + (
            f" --index-url https://download.pytorch.org/whl/{folder}`" if folder else "`"
        )
    for name in _ENGINES:
        if engine := getattr(plan, name):
            origin = f" (its {engine.cuda} wheel from the GitHub release)" if engine.assets else ""
            bound = plan.constraints.get("transformers")
            words += f", with {name} {engine.version}{origin}" + (f" and transformers{bound}" if bound else "")
    if not setting.versions.get("python", plan.python).startswith(plan.python):
        words += f", on Python {plan.python}"
    return f"{words}. What you have does not: {why}" if why else words


def _for_torch(torch: TorchBuild, setting: HostContext) -> str:
    build, known = f"{torch.version}+{torch.cuda}", setting.versions.get("torch")
    if known in (build, torch.version):
        return f"for torch {build}"
    return f"for torch {build} ({f'in place of {known}' if known else 'yours is not known'})"


def _native_cuda(setting: HostContext, evidence: str) -> str | None:
    """The planner accepts a newer CUDA of the driver's major, which is just what fails with PTX."""
    if not setting.hardware or not (driver := setting.hardware.driver):
        return None
    catalog = load_catalog()
    native = [row.version for row in catalog.cuda if row.driver and parse(row.driver) <= parse(driver)]
    if not native:
        return None
    words = f"driver {driver} compiles PTX up to CUDA {native[-1]}"
    for cuda in reversed(native):
        wish = Stack.model_validate({"name": "fix", "torch": {"version": "latest", "cuda": cuda_tag(cuda)}})
        if isinstance(plan := planner.plan(wish, setting.hardware), Plan) and plan.torch:
            return f"{words}; torch {plan.torch.version}+{plan.torch.cuda} is within that, and engines must be too"
    return words


def _flash_attn(setting: HostContext, evidence: str) -> str | None:
    if not re.search("flash.attn", evidence):
        return None
    # pip installs a wheel as it is.
    plan, why = _plan(setting, evidence, flash_attn={"adapt": False}) or (None, "")
    if not plan or not plan.torch or not (flash := plan.flash_attn):
        return f"flash-attn cannot run, since {why}" if why else None
    start = _for_torch(plan.torch, setting)
    if flash.install == "wheel":
        return f"{start}, install {flash.wheel} from flash-attn's GitHub release"
    variables = f"FLASH_ATTENTION_FORCE_BUILD=TRUE FLASH_ATTN_CUDA_ARCHS='{flash.archs}'"
    command = f"`{variables} pip install --no-build-isolation --no-cache-dir flash-attn=={flash.version}`"
    tools = f" with CUDA {plan.toolchain.cuda} and gcc {plan.toolchain.gcc}" if plan.toolchain else ""
    return f"{start}, no flash-attn wheel fits; compile {flash.version}{tools}" + (
        "" if setting.managed else f": {command}"
    )


def _toolchain(setting: HostContext, evidence: str) -> str | None:
    # These messages name torch's CUDA, which the toolkit has to follow whatever the planner would have chosen.
    stated = re.search(r"(?:PyTorch \(|torch was compiled with |binaries were compiled with Cuda )(\d+\.\d)", evidence)
    if stated and setting.hardware:
        row = load_catalog().cuda_row(stated[1])
        cuda, gcc, origin = stated[1], str(min(row.gcc, load_catalog().preferences.gcc)), row.origin
        start = f"for a torch with CUDA {cuda}"
    else:
        plan, __ = _plan(setting, evidence, cuda_toolkit="auto") or (None, "")
        if not plan or not plan.torch or not plan.toolchain:
            return None
        cuda, gcc, origin = (
            plan.toolchain.cuda or cuda_version(plan.torch.cuda),
            plan.toolchain.gcc,
            plan.toolchain.origin,
        )
        start = _for_torch(plan.torch, setting)
    words = f"{start}, CUDA {cuda} and gcc {gcc} fit"
    if setting.managed or origin != "conda-forge":
        return words
    packages = " ".join(
        each for each in load_catalog().toolkit.packages if each not in load_catalog().cuda_row(cuda).lacks
    )
    return f"{words}: `conda install -c conda-forge cuda-version={cuda} {packages} gcc={gcc} gxx={gcc}`"


def _torch_row(version: str) -> TorchRow | None:
    return next((row for row in load_catalog().torch if version.partition("+")[0] in row.versions), None)


def _companions(setting: HostContext, evidence: str) -> str | None:
    """torch stays, so that nothing else that was built for it breaks."""
    row = _torch_row(version := setting.versions.get("torch", ""))
    if not row or setting.managed:
        return None
    (public, __, build), names = version.partition("+"), [each for each in COMPANIONS if each in evidence]
    fitting = {name: getattr(row, name) for name in names or COMPANIONS[:1] if getattr(row, name)}
    pins = [f"{name}=={each[min(row.versions.index(public), len(each) - 1)]}" for name, each in fitting.items()]
    index = f" --index-url https://download.pytorch.org/whl/{build}" * (build not in ("", row.default))
    command = f"pip install --force-reinstall --no-deps {' '.join(pins)}{index}"
    return f"to keep torch {version}, run `{command}`" if pins else None


def _rebuild(setting: HostContext, evidence: str) -> str | None:
    """An inspection puts the package on the first line. flash-attn and the engines have advice of their own."""
    inspected, folder = re.match(r"([\w.-]+)\n", evidence), re.search(r"-packages/(\w+)", evidence)
    name = inspected[1] if inspected else folder and package_for(folder[1])
    if not name or setting.managed or name in (*COMPONENT_KEYS, *COMPANIONS) or name.startswith("nvidia-"):
        return None
    options = f"--no-build-isolation --no-cache-dir --no-deps --force-reinstall --no-binary {name}"
    return f"to compile {name} for this torch, run `pip install {options} {name}`, with its folder if it is a checkout"


def _platform(setting: HostContext, evidence: str) -> str | None:
    if not (asked := re.search(r"requirement (torch|vllm|sglang)(?:\[\w+\])?==([\w.]+)", evidence)):
        return None
    rows = [row for row in getattr(load_catalog(), asked[1]) if asked[2] in row.versions]
    glibc = (setting.hardware and setting.hardware.glibc) or (setting.facts and setting.facts["glibc"])
    has = f"; the glibc here is {glibc}" * bool(glibc)
    return f"{asked[1]} {asked[2]} needs Python{rows[0].python} and glibc {rows[0].glibc}{has}" if rows else None


def _package(setting: HostContext, evidence: str) -> str | None:
    names = [each.requirement for each in for_missing_modules(evidence)]
    if not names or set(names) & COMPONENT_KEYS.keys():
        return None
    return f"`{'gpurig add' if setting.managed else 'python -m pip install'} {' '.join(names)}`"


def _arch_list(setting: HostContext, evidence: str) -> str | None:
    cards = setting.hardware.cards if setting.hardware else []
    capabilities = sorted({card.compute_capability for card in cards}, key=parse)
    return f"`export TORCH_CUDA_ARCH_LIST='{';'.join(capabilities)}'`" if capabilities else None


def _jobs(setting: HostContext, evidence: str) -> str | None:
    if not setting.facts or not (memory := setting.facts["memory_available_bytes"]):
        return None
    jobs = max(1, min(memory // _BYTES_PER_JOB, int(setting.facts["cpus"] or 1)))
    return f"{human_size(memory)} of memory is free, so use `MAX_JOBS={jobs} NVCC_THREADS=1`"


def _cpus(setting: HostContext, evidence: str) -> str | None:
    cpus = setting.facts and setting.facts["cpus"]
    return f"this login may use {cpus:g} CPUs, so `num_cpus={max(1, int(cpus))}` at most" if cpus else None


def _memory(setting: HostContext, evidence: str) -> str | None:
    memory = setting.facts and setting.facts["memory_bytes"]
    return f"this login may use {human_size(memory)} of memory" if memory else None


def _shm(setting: HostContext, evidence: str) -> str | None:
    size = setting.facts and setting.facts["shm_bytes"]
    return f"/dev/shm holds {human_size(size)}" if size else None


def _idle_gpus(setting: HostContext, evidence: str) -> str | None:
    # Imported here, since it brings all the checks along, and every command would wait for them.
    from ...module_utils.checks.gpu_leases import in_use

    if not setting.facts or not (gpus := [gpu for gpu in setting.facts["gpus"] if not gpu["error"]]):
        return None
    idle = ",".join(str(gpu["index"]) for gpu in gpus if not in_use(gpu))
    return f"idle right now: `CUDA_VISIBLE_DEVICES={idle}`" if idle else "no GPU is idle right now"


def _caches(setting: HostContext, evidence: str) -> str | None:
    if not setting.shell:
        return None
    root = setting.facts and setting.facts["root"]
    blamed = re.search(
        r"(?:device|exceeded): '(/[^']+)|[ '\"`](/[^\s'\"`:]+)['\"`]?:? .{0,20}(?:No space|Disk quota)", evidence
    )
    return largest_caches(setting.shell, root["path"] if root else "", (blamed[1] or blamed[2]) if blamed else "")


ADVICE: dict[str, Advice] = {
    function.__name__[1:]: function
    for function in (
        _torch,
        _native_cuda,
        _flash_attn,
        _toolchain,
        _companions,
        _rebuild,
        _platform,
        _package,
        _arch_list,
        _jobs,
        _cpus,
        _memory,
        _shm,
        _idle_gpus,
        _caches,
    )
}


def advise(code: str, evidence: Sequence[str], setting: HostContext) -> list[str]:
    said = (ADVICE[name](setting, "\n".join(evidence)) for name in load_catalogue().causes[code].advice)
    return [text for text in said if text]


def known_bounds(versions: Mapping[str, str], evidence: Sequence[str]) -> list[str]:
    """What the planner's tables say that the packages in a log need of those in its evidence."""
    text = "\n".join(evidence).lower().replace("tokenizer", "transformers")
    return [
        f"{row.package} {version} needs `{name}{bound}`."
        for row in load_catalog().packages
        if (version := versions.get(row.package)) and allows(row.span, version.partition("+")[0])
        for name, bound in row.requires.items()
        if name in text
    ]
