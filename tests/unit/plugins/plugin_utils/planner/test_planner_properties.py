"""Seeded random stacks on random hosts. Code that the planner does not share holds the plans against the tables."""

import json
import random

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ansible_collections.gpurig.lab.plugins.plugin_utils.planner import plan
from ansible_collections.gpurig.lab.plugins.plugin_utils.planner.catalog import load_catalog
from ansible_collections.gpurig.lab.plugins.plugin_utils.planner.model import Card, Hardware
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.schema import Stack

TABLES = load_catalog()
CAPABILITIES = ["6.1", "7.0", "7.5", "8.0", "8.0", "8.6", "8.9", "9.0", "9.0", "10.0", "12.0"]
DRIVERS = ["470.182.03", "525.105.17", "535.161.08", "550.54.15", "570.133.20", "580.95.05", "610.43"]
PACKAGES = ["transformers==4.51.3", "transformers>=5", "numpy<2", "torchvision", "torch<2.9", "verl", "verl==0.8.0"]
PACKAGES += ["verl[vllm]==0.4.1", "megatron-core==0.18.0", "vllm>=0.10", "flash-attn", "torchaudio==2.8.0"]
TRANSFORMERS = ["5.0.0rc0"] + [f"{a}.{b}.{c}" for a in (4, 5) for b in range(60) for c in range(4)]


def random_host(dice):
    cards = [
        Card(name="card", compute_capability=each) for each in dice.sample(CAPABILITIES, dice.choice([0, 1, 1, 1, 2]))
    ]
    glibc = dice.choice(["2.17", "2.28", "2.31", "2.31", "2.35", "2.35", "2.39"])
    return Hardware(cards=cards, driver=dice.choice(DRIVERS), glibc=glibc)


def random_stack(dice):
    def version(rows):
        return dice.choice(["auto", "latest", *(dice.choice(dice.choice(rows).versions) for __ in range(3))])

    def seldom(usual, *others):
        return dice.choice(others) if dice.random() < 0.25 else usual

    optional = dice.random() < 0.4
    keys = {
        "python": (0.4, dice.choice(["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"])),
        "torch": (0.4, {"version": version(TABLES.torch), "cuda": seldom("auto", "cpu", "cu118", "cu126", "cu130")}),
        "vllm": (0.4, {"version": version(TABLES.vllm), "wheel": seldom("auto", "pypi")}),
        "sglang": (0.15, version(TABLES.sglang)),
        "flash_attn": (
            0.4,
            {"version": version(TABLES.flash_attn), "install": seldom("auto", "wheel", "source"), "optional": optional},
        ),
        "cuda_toolkit": (0.2, dice.choice(["auto", "none", "11.8", "12.4", "12.8", "13.0"])),
        "extensions": (
            0.15,
            {dice.choice(["apex", "transformer-engine-torch"]): {"version": "2.16.0", "optional": optional}},
        ),
        "packages": (0.4, dice.sample(PACKAGES, dice.choice([1, 1, 2]))),
    }
    return Stack.model_validate(
        {"name": "s"} | {key: value for key, (odds, value) in keys.items() if dice.random() < odds}
    )


def row_of(rows, version):
    return next(row for row in rows if version in row.versions)


def contains(specifier, version):
    return SpecifierSet(specifier).contains(version, prereleases=True)


def assert_runs(sm, cuda_major, glibc, verdict, hardware):
    assert Version(glibc) <= Version(verdict.platform.glibc) <= Version(hardware.glibc)
    for card in hardware.cards:
        major, minor = map(int, card.compute_capability.split("."))
        assert any(major * 10 + lower in sm for lower in range(minor + 1))
        floor = next(row.floor for row in TABLES.cuda if row.version.startswith(f"{cuda_major}."))
        assert Version(hardware.driver) >= Version(floor)


def assert_torch(verdict, hardware):
    torch = verdict.torch
    row = row_of(TABLES.torch, torch.version)
    assert contains(row.python, f"{verdict.python}.0")
    assert (torch.index == "pypi") == (torch.cuda == row.default)
    assert verdict.constraints["torchvision"].removeprefix("==") in row.torchvision
    if torch.cuda != "cpu":
        assert torch.cuda in row.builds + row.unconfirmed
        builds = [each for each in TABLES.torch_builds if each.arch == "x86_64" and torch.cuda in each.cuda]
        build = next(each for each in builds if contains(each.torch, torch.version))
        assert_runs(build.sm, torch.cuda[2:4], build.glibc or row.glibc, verdict, hardware)
        assert torch.cxx11_abi == (build.cxx11_abi or row.cxx11_abi)


def assert_engine(name, engine, verdict, hardware):
    row = row_of(getattr(TABLES, name), engine.version)
    assert verdict.torch.version == row.torch
    assert verdict.torch.cuda[2:4] == engine.cuda[2:4]
    assert verdict.torch.cxx11_abi == row_of(TABLES.torch, row.torch).cxx11_abi
    assert contains(row.python, f"{verdict.python}.0")
    assert (engine.cuda == row.cuda) == (not engine.assets)
    assets = [each for each in TABLES.vllm_assets if contains(each.vllm, engine.version) and engine.cuda in each.cuda]
    assert_runs(row.sm, engine.cuda[2:4], assets[0].glibc if engine.assets else row.glibc, verdict, hardware)
    bounds = [row.requires["transformers"]]
    for each in TABLES.packages:
        if each.package == name and contains(each.span, engine.version):
            bounds.append(each.requires.get("transformers", ""))
    allowed = set(SpecifierSet(verdict.constraints["transformers"]).filter(TRANSFORMERS, prereleases=True))
    assert set() < allowed <= set(SpecifierSet(",".join(bounds)).filter(TRANSFORMERS, prereleases=True))


def assert_flash_attn(verdict, hardware):
    flash, torch = verdict.flash_attn, verdict.torch
    row = row_of(TABLES.flash_attn, flash.version)
    archs = [int(each) for each in flash.archs.split(";")]
    assert set(archs) <= set(row.sm)
    assert_runs(archs, torch.cuda[2:4], "2.17", verdict, hardware)
    if flash.install == "source":
        assert verdict.toolchain.cuda
        assert row.cxx_standard >= row_of(TABLES.torch, torch.version).cxx_standard
        return
    series = torch.version.rpartition(".")[0]
    wheels = next(each for each in row.wheels if series in each.torch and int(torch.cuda[2:4]) in each.cuda)
    assert f"{torch.version}+{torch.cuda}" not in row.broken_with
    assert contains(wheels.python, f"{verdict.python}.0")
    assert_runs(wheels.sm, torch.cuda[2:4], wheels.adapted_glibc or wheels.glibc, verdict, hardware)


def assert_toolkit(verdict, stack, hardware):
    toolchain = verdict.toolchain
    row = next(row for row in TABLES.cuda if row.version == toolchain.cuda)
    assert 9 <= int(toolchain.gcc) <= row.gcc
    assert_runs(row.sm, toolchain.cuda[:2], toolchain.sysroot, verdict, hardware)
    if verdict.torch and verdict.torch.cuda != "cpu":
        assert toolchain.cuda[:2] == verdict.torch.cuda[2:4]
    if "apex" in stack.extensions and "apex" not in verdict.left_out:
        assert "cu" + toolchain.cuda.replace(".", "") == verdict.torch.cuda


def assert_sound(verdict, stack, hardware):
    assert stack.python in ("auto", verdict.python)
    builds = {name: getattr(verdict, name) for name in ("torch", "vllm", "sglang", "flash_attn")}
    for name, build in builds.items():
        if (wanted := getattr(stack, name)) and name.replace("_", "-") not in verdict.left_out:
            assert wanted.version in ("auto", "latest", build.version)
    for requirement in map(Requirement, stack.packages):
        if build := builds.get(requirement.name):
            assert build.version in requirement.specifier
    if verdict.torch:
        assert not stack.torch or stack.torch.cuda in ("auto", verdict.torch.cuda)
        assert_torch(verdict, hardware)
    for name in ("vllm", "sglang"):
        if builds[name]:
            assert_engine(name, builds[name], verdict, hardware)
    if verdict.flash_attn:
        assert_flash_attn(verdict, hardware)
    if verdict.toolchain and verdict.toolchain.cuda:
        assert_toolkit(verdict, stack, hardware)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_plans_are_sound_and_refusals_lead_to_one(seed):
    dice = random.Random(seed)
    verdicts = set()
    for __ in range(40):
        stack, hardware = random_stack(dice), random_host(dice)
        verdict = plan(stack, hardware)
        verdicts.add(verdict.verdict)
        if verdict.verdict == "refused":
            assert verdict.hint
            stack = Stack.model_validate(json.loads(json.dumps(verdict.nearest)))
            verdict = plan(stack, hardware)
            assert verdict.verdict == "ok", (stack, hardware)
        assert_sound(verdict, stack, hardware)
        assert plan(stack, hardware, keep=verdict).build() == verdict.build()
    assert verdicts == {"ok", "refused"}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_a_locked_plan_is_kept_exactly_when_it_is_sound_on_the_other_host(seed):
    dice = random.Random(seed)
    outcomes = set()
    for __ in range(60):
        stack, first, second = random_stack(dice), random_host(dice), random_host(dice)
        old = plan(stack, first)
        if old.verdict == "refused" or not (first.cards and second.cards):
            continue
        new = plan(stack, second, keep=old)
        if new.verdict == "ok":
            assert_sound(new, stack, second)
        try:
            assert_sound(old, stack, second)
            sound = meets_card_floors(old, stack, second)
        except AssertionError:
            sound = False
        outcomes.add(sound)
        assert (new.verdict == "ok" and new.build() == old.build()) == sound, (stack, old, second)
    assert outcomes == {True, False}


def meets_card_floors(verdict, stack, hardware):
    capabilities = [Version(card.compute_capability) for card in hardware.cards]
    uses_cuda = (verdict.torch and verdict.torch.cuda != "cpu") or (verdict.toolchain and verdict.toolchain.cuda)
    if uses_cuda and max(capabilities).major >= 10 and Version(hardware.driver).major < 570:
        return False
    built = set(stack.extensions) - set(verdict.left_out)
    if "transformer-engine-torch" in built and min(capabilities).major < 8:
        return False
    return Version(verdict.platform.glibc) <= Version(hardware.glibc)
