"""The parser, on composed output: hosts that this machine cannot imitate."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError
from ansible_collections.gpurig.lab.plugins.module_utils.probe.card_capabilities import capability_of
from ansible_collections.gpurig.lab.plugins.module_utils.probe.parse import parse

GIB = 1 << 30
NO_DRIVER = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. Make sure that ..."
MODULE = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.90.07  Fri May 31 09:35:42 UTC 2024"
OPEN_MODULE = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  535.183.01  Release Build  (x@y)"
WSL = "box 5.15.153.1-microsoft-standard-WSL2 x86_64"
CARD = "0, GPU-a, NVIDIA GeForce RTX 3090, 530.30.02, 24576, 3"


def output(**sections):
    """A section is text, or (text, exit status). An underscore before a digit stands for a dot."""
    basics = {"begin": "yes", "user": "ann", "home": "/home/ann", "uname": "node 5.4.0 x86_64", "pci": "yes"}
    lines = []
    for name, content in (basics | sections | {"finished": "yes"}).items():
        name = name.replace("_", ".") if name[-1].isdigit() else name
        text, end = content if isinstance(content, tuple) else (content, None)
        lines += [f"@gpurig {name} {line}" for line in text.splitlines()]
        lines += [] if end is None else [f"@gpurig {name}.end {end}"]
    return "\n".join(lines) + "\n"


def facts(**sections):
    return parse(output(**sections))


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("Tesla P40", "6.1"),
        ("Tesla P100-PCIE-16GB", "6.0"),
        ("Tesla V100S-PCIE-32GB", "7.0"),
        ("Tesla K40m", "3.5"),
        ("GeForce GTX TITAN X", "5.2"),
        ("TITAN X (Pascal)", "6.1"),
        ("NVIDIA GeForce RTX 2080 Ti", "7.5"),
        ("rtx3090ti", "8.6"),
        ("NVIDIA A10", "8.6"),
        ("NVIDIA A100 80GB PCIe", "8.0"),
        ("NVIDIA RTX A4000", "8.6"),
        ("Quadro RTX 4000", "7.5"),
        ("NVIDIA RTX 4000 SFF Ada Generation", "8.9"),
        ("NVIDIA Graphics Device", None),
    ],
)
def test_capability_by_name(name, capability):
    assert capability_of(name) == capability


@pytest.mark.parametrize(
    ("sections", "status", "said", "driver"),
    [
        ({}, "none", None, None),
        ({"nvidia_pci": "0x040300"}, "none", None, None),
        ({"nvidia_pci": "0x030200"}, "broken", "no NVIDIA driver is loaded", None),
        ({"module": (MODULE, 0)}, "broken", "nvidia-smi is missing", "550.90.07"),
        ({"module": ("", "timeout 30")}, "hung", "/proc/driver", None),
        ({"smi_denied": "/usr/bin/nvidia-smi"}, "broken", "not executable", None),
        ({"cards": (NO_DRIVER, 9)}, "none", "couldn't communicate", None),
        ({"cards": (NO_DRIVER, 9), "nvidia_pci": "0x030000"}, "broken", "couldn't communicate", None),
        ({"cards": (NO_DRIVER, 9), "pci": ""}, "broken", "couldn't communicate", None),
        ({"cards": (NO_DRIVER, 9), "uname": WSL}, "broken", "couldn't communicate", None),
        ({"cards": ("No devices were found", 6), "module": (MODULE, 0)}, "broken", "No devices", "550.90.07"),
        (
            {"cards": ("No devices were found", 6), "module": (MODULE, 0), "env": "SLURM_JOB_ID=7"},
            "none",
            "No devices",
            "550.90.07",
        ),
        (
            {
                "cards": ("No devices were found", 6),
                "nvidia_pci": "0x030200",
                "env": "SLURM_JOB_ID=7\nSLURM_JOB_GPUS=1",
            },
            "broken",
            "No devices",
            None,
        ),
        (
            {"cards": ("Failed to initialize NVML: Driver/library version mismatch", 18), "module": (OPEN_MODULE, 0)},
            "broken",
            "mismatch",
            "535.183.01",
        ),
        ({"cards": ("Failed to initialize NVML: Unknown Error", 255)}, "broken", "Unknown Error", None),
        ({"cards": ("", 139)}, "broken", "signal 11", None),
        ({"cards": ("", 0)}, "broken", "listed no card", None),
        ({"cards": (CARD.replace("24576", "[GPU is lost]"), 0)}, "broken", "GPU 0: GPU is lost", "530.30.02"),
        ({"cards": (f"{CARD}\nWARNING: infoROM is corrupted at gpu 0000:B3:00.0", 14)}, "ok", "infoROM", "530.30.02"),
        (
            {"autodl": "yes", "smi_empty": "/usr/bin/nvidia-smi", "module": (MODULE, 0), "nvidia_pci": "0x030000"},
            "none",
            None,
            "550.90.07",
        ),
    ],
)
def test_gpu_status(sections, status, said, driver):
    found = facts(**sections)
    assert (found["gpu_status"], found["driver"]) == (status, driver)
    assert found["gpu_error"] is None if said is None else said in found["gpu_error"]


@pytest.mark.parametrize(
    ("banner", "cuda"),
    [
        ("| NVIDIA-SMI 530.30.02   Driver Version: 530.30.02   CUDA Version: 12.1   |", "12.1"),
        ("| NVIDIA-SMI 610.43.02   KMD Version: 610.43.02   CUDA UMD Version: 13.3  |", "13.3"),
        ("| NVIDIA-SMI 396.24   Driver Version: 396.24   |", None),
        ("| NVIDIA-SMI 560.27   Driver Version: 560.70   CUDA Version: ERR!  |", None),
    ],
)
def test_the_cuda_version_of_the_driver(banner, cuda):
    assert facts(cards=(CARD, 0), banner=(banner, 0))["driver_cuda"] == cuda


def test_mig_in_a_container_leaves_unknowns_unknown():
    denied = "[Insufficient Permissions]"
    (card,) = facts(
        cards=(f"0, GPU-a, NVIDIA A100-SXM4-80GB, 535.161.08, {denied}, {denied}", 0),
        utilization=("GPU-a, [N/A]", 0),
        apps=(f"{denied}, {denied}", 0),
        list=(
            "GPU 0: NVIDIA A100-SXM4-80GB (UUID: GPU-a)\n"
            "  MIG 2g.20gb     Device  0: (UUID: MIG-x)\n"
            "  MIG 1g.10gb     Device  1: (UUID: MIG-GPU-a/7/0)",
            0,
        ),
    )["gpus"]
    assert [card[key] for key in ("memory_total_mib", "memory_used_mib", "utilization", "processes")] == [None] * 4
    assert card["mig"] and card["error"] is None
    assert card["mig_devices"] == [
        {"profile": "2g.20gb", "uuid": "MIG-x"},
        {"profile": "1g.10gb", "uuid": "MIG-GPU-a/7/0"},
    ]


def test_a_card_that_needs_a_reset_is_marked():
    found = facts(cards=(f"{CARD}\n1, GPU-b, X, 530.30.02, 1, 1", 0), utilization=("GPU-b, [GPU requires reset]", 0))
    assert (found["gpu_status"], [card["error"] for card in found["gpus"]]) == ("ok", [None, "GPU requires reset"])


SCOPE = "/proc/self/cgroup:0::/system.slice/slurmstepd.scope"


@pytest.mark.parametrize(
    ("sections", "scheduler"),
    [
        ({"env": "CUDA_VISIBLE_DEVICES=1"}, None),
        ({"slurm": "yes"}, ("slurm", None, None)),
        ({"env": "SLURM_JOB_ID=5"}, ("slurm", "5", [])),
        ({"env": "SLURM_JOB_ID=5\nSLURM_JOB_GPUS=4,5"}, ("slurm", "5", ["4", "5"])),
        ({"env": "SLURM_JOB_ID=5\nSLURM_JOB_GPUS=4,5\nCUDA_VISIBLE_DEVICES=0,1"}, ("slurm", "5", ["0", "1"])),
        ({"env": "SLURM_JOB_ID=5\nCUDA_VISIBLE_DEVICES=NoDevFiles"}, ("slurm", "5", [])),
        ({"file": "/proc/self/cgroup:5:devices:/slurm/uid_1/job_88/step_extern"}, ("slurm", "88", None)),
        ({"file": f"{SCOPE}/job_88/step_extern/user/task_special"}, ("slurm", "88", None)),
        ({"file": f"{SCOPE}/sEKNKTV3WPV500/step_extern/user/task_special"}, ("slurm", "sEKNKTV3WPV500", None)),
        ({"file": SCOPE.replace("/slurm", "/n1_slurm") + "/sEKNKTV3WPV500/step_0"}, ("slurm", "sEKNKTV3WPV500", None)),
        ({"file": f"{SCOPE}/system"}, None),
        ({"env": "PBS_JOBID=9.head\nCUDA_VISIBLE_DEVICES=GPU-a"}, ("pbs", "9.head", ["GPU-a"])),
        ({"env": "LSB_JOBID=3"}, ("lsf", "3", None)),
    ],
)
def test_schedulers(sections, scheduler):
    assert facts(**sections)["scheduler"] == (scheduler and dict(zip(("name", "job", "gpus"), scheduler, strict=True)))


BIG_MACHINE = "MemTotal: 1073741824 kB\nMemAvailable: 536870912 kB\nCpus_allowed_list:\t0-207"


def test_cgroup_v2_takes_the_tightest_level_and_does_not_count_the_page_cache():
    found = facts(
        status=BIG_MACHINE,
        cgroup=f"/c/a/b/cpu.max:max 100000\n/c/a/b/memory.max:{4 * GIB}\n/c/a/b/memory.current:1\n"
        f"/c/a/cpu.max:50000 100000\n/c/a/memory.max:{8 * GIB}\n/c/a/memory.high:max\n"
        f"/c/a/memory.current:{8 * GIB}\n/c/a/memory.stat:inactive_file {GIB}",
    )
    assert (found["cpus"], found["memory_bytes"], found["memory_available_bytes"]) == (0.5, 4 * GIB, GIB)


def test_cgroup_v1_knows_a_limit_above_the_container():
    found = facts(
        status=BIG_MACHINE,
        cgroup="/cpu/cpu.cfs_quota_us:-1\n/cpu/cpu.cfs_period_us:100000\n"
        f"/m/memory.limit_in_bytes:9223372036854771712\n/m/memory.usage_in_bytes:{GIB}\n"
        f"/m/memory.stat:hierarchical_memory_limit {2 * GIB}",
    )
    assert (found["cpus"], found["memory_bytes"], found["memory_available_bytes"]) == (208, 2 * GIB, GIB)


def test_cpus_that_are_not_online_do_not_count():
    assert facts(status="Cpus_allowed_list:\t2-127", file="/sys/devices/system/cpu/online:0-3,8")["cpus"] == 3


def test_musl_has_no_glibc():
    assert facts(compilers=("musl libc (x86_64)\nVersion 1.2.4\ngcc ", 127))["glibc"] is None


def place(folder, free_gib, *more):
    lines = [f"root {folder}/gpurig", "writable yes", "searchable yes", f"real {folder}"]
    return "\n".join([*lines, f"statfs {GIB} 9000 {free_gib} 100 50 {free_gib}", *more]), 0


def two_disks(mount="/big", fstype="ext4", options="rw", *, home=(), big=(), free=900, **sections):
    return facts(
        place=f"1 /home/ann/gpurig\n2 {mount}",
        place_1=place("/home/ann", 100, *home),
        place_2=place(f"{mount}/ann", free, *big),
        mount=f"1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 8:17 / {mount} {options} shared:1 - {fstype} /dev/sdb1 rw",
        **sections,
    )


@pytest.mark.parametrize(
    "disk",
    [
        {"free": 50},
        {"options": "rw,noexec"},
        {"options": "ro"},
        {"mount": "/scratch1"},
        {"mount": "/tmp"},
        {"mount": "/media/ann/stick"},
        {"usb": "lrwxrwxrwx 1 root root 0 Jan 1 00:00 8:17 -> ../../devices/pci0/usb2/2-1/block/sdb/sdb1"},
        {"fstype": "fuse.ossfs"},
        {"fstype": "exfat"},
        {"mount": "/mnt/c", "fstype": "9p", "uname": WSL},
        {"quota": ("/dev/sdb1 1000 2000 3000 0 1 0 0 0", 0)},
    ],
    ids=str,
)
def test_an_unfit_disk_loses_to_home(disk):
    assert two_disks(**disk)["root"]["path"] == "/home/ann/gpurig"


@pytest.mark.parametrize("disk", [{}, {"free": 99}, {"fstype": "nfs4"}, {"fstype": "fuse.juicefs"}], ids=str)
def test_a_roomy_lasting_disk_wins(disk):
    root = two_disks(**disk)["root"]
    assert (root["path"], root["disk"]["mount"], root["disk"]["folder"]) == ("/big/ann/gpurig", "/big", "/big/ann")


def test_the_first_root_is_remembered_however_full_its_disk():
    root = two_disks(home=["marked 100", "tool uv"], big=["marked 200"])["root"]
    assert (root["path"], root["tools"]) == ("/home/ann/gpurig", ["uv"])


@pytest.mark.parametrize(
    ("source", "left"),
    [
        ({"quota": ("Disk quotas for user ann (uid 1):\n /dev/sdb1 40 100 200 0 5 0 50 0", 0)}, (60 * 1024, 45)),
        ({"quota": ("/dev/sdb1 150* 100 200 1700000000 5 0 0 0", 1)}, (0, None)),
        ({"quota": ("/dev/other 40 100 200 0 5 0 50 0", 0)}, (None, None)),
        ({"big": ["lfs /big/with/a/long/name", "lfs     40  0  100  -  5  10  20  -"]}, (60 * 1024, 5)),
    ],
)
def test_quotas(source, left):
    disk = two_disks(**source)["disks"][1]
    assert (disk["quota_free_bytes"], disk["quota_free_inodes"]) == left


def test_a_mac_is_read_from_df():
    lines = "root /Users/ann/gpurig\nwritable yes\nsearchable yes\nreal /Users/ann\ndf /dev/disk3s5 90 50 40 56% /Sys"
    found = facts(system="Darwin", home="/Users/ann", place="1 /Users/ann/gpurig", place_1=(lines, 0))
    assert (found["system"], found["root"]["path"]) == ("Darwin", "/Users/ann/gpurig")
    assert (found["root"]["disk"]["free_bytes"], found["root"]["disk"]["free_inodes"]) == (40 * 1024, None)


def test_noise_and_a_terminal_change_nothing():
    plain = output(cards=(CARD, 0))
    assert parse("Welcome\n1, GPU-z, motd, 1.0, 1, 1\n" + plain.replace("\n", "\r\n") + "logout") == parse(plain)


def test_incomplete_output_is_an_error_not_a_host_without_gpus():
    with pytest.raises(GpurigError, match="did not finish"):
        parse(output().replace("finished", "fini"))
    with pytest.raises(GpurigError, match="account is currently not available"):
        parse("This account is currently not available.\n")


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text(), st.integers(0, 255))
@pytest.mark.slow
def test_whatever_nvidia_smi_says_a_host_with_a_card_is_never_without_one(text, code):
    answers = dict.fromkeys(("cards", "capability", "utilization", "mig", "apps", "list", "banner"), (text, code))
    found = facts(nvidia_pci="0x030200", **answers)
    assert json.loads(json.dumps(found))["gpu_status"] in ("ok", "broken")
