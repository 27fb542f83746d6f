"""Environments that are really broken, each named both by inspection and from its real traceback.

Each is then mended by the commands that the doctor printed.
They lie over one healthy environment, with PyPI's torch 2.8.0 and vLLM 0.11.0.
"""

import shutil
import sys
import sysconfig
import zipfile

import pytest

from tests.support.builders import make_sdist
from tests.support.cpu_torch import cpu_torch_wheel
from tests.support.environments import Environment, compile_module, module_source
from tests.support.hosts import lacking
from tests.support.lab import BIN, CHECKOUT, RTX_3090, snapshot

pytestmark = pytest.mark.full
CARDS = {**RTX_3090, "glibc": "2.35"}
IMPORT_OPS = "import torch, fused_ops"


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    if sys.version_info[:2] != (3, 11):
        lacking("these environments need Python 3.11")
    made = Environment(tmp_path_factory.mktemp("healthy"))
    pins = CHECKOUT / "stacks/pins/torch-vllm.txt"
    made.install("--compile-bytecode", "--exclude-newer=2026-06-11", "vllm==0.11.0", "transformers<5", "-c", pins)
    yield made
    shutil.rmtree(made.folder)


@pytest.fixture(scope="module")
def torch_alone(tmp_path_factory, healthy):
    """The same torch, without the packages whose imports take long."""
    made = Environment(tmp_path_factory.mktemp("torch"))
    for each in healthy.site.iterdir():
        is_wanted = each.name.startswith(("torch-", "nvidia_c", "nvidia_n", "numpy-", "triton-"))
        if is_wanted or not each.name.endswith(".dist-info"):
            (made.site / each.name).symlink_to(each)
    return made


@pytest.fixture
def mine(tmp_path, torch_alone):
    return Environment(tmp_path, under=torch_alone)


def codes(findings):
    return [each["code"] for each in findings]


def named(environment, code, failing, *commands, then=None, **options):
    """Follows the fix's `commands`, after which `then`, or the failing code, runs. Returns the evidence."""
    findings = environment.inspected(**options)["findings"]
    assert codes(findings) == [code]
    expected = ["gcc-missing", code] if code == "stale-cc" else [code]
    assert codes(environment.diagnosed(failing))[: len(expected)] == expected
    environment.follow(findings[0], *commands)
    environment.run("-c", then or failing)
    environment.inspected(code=0, **options)
    return "\n".join(findings[0]["evidence"])


def offer_source(environment, source, flags):
    """Puts on an index the source of fused_ops, which compiles against the torch that it finds."""
    build = f"""
import pathlib, subprocess, sysconfig, torch
site = pathlib.Path(torch.__file__).parents[1]
argv = f"g++ -shared -fPIC -std=c++17 -o fused_ops.so -I{sysconfig.get_path("include")}"
argv += f" -I{{site}}/torch/include ops.cpp -Wl,--no-as-needed -L{{site}}/torch/lib -lc10 {flags}"
subprocess.run(argv.split(), check=True)
"""
    files = {"fused_ops.so": "", "ops.cpp": module_source("fused_ops", source)}
    make_sdist(environment.folder / "index", "fused-ops", "1.0", files, build=build)
    environment.variables.update(UV_FIND_LINKS=str(environment.folder / "index"), UV_OFFLINE="1")


def test_the_healthy_one_has_no_finding_and_is_left_as_it_was(healthy):
    before = snapshot(healthy.folder)
    host = healthy.inspected(hardware=CARDS, code=0)
    assert snapshot(healthy.folder).keys() - before.keys() == {str(healthy.folder / "hardware.json")}
    assert [check["name"] for check in host["checks"] if check["status"] != "passed"] == ["nvcc"]
    assert host["environment"]["torch"] == "2.8.0+cu128"


def test_a_p40_with_an_old_driver(healthy):
    p40 = {"gpu": "Tesla P40", "driver": "470.82.01", "glibc": "2.35"}
    driver, kernels = healthy.inspected(hardware=p40)["findings"]
    assert codes([driver, kernels]) == ["driver-too-old", "no-kernel-image"]
    assert kernels["evidence"][0].startswith("torch 2.8.0+cu128 has kernels for sm_70 sm_75 sm_80")
    assert any(line.startswith("vllm 0.11.0 has kernels for sm_70") for line in kernels["evidence"])
    assert "cu118" in driver["fix"]


def test_vllm_with_transformers_5(tmp_path, healthy):
    mine = Environment(tmp_path, under=healthy)
    mine.install("transformers==5.3.0")
    code = """
import tokenizers, transformers
words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, unk_token="a"))
transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained("model")
from vllm.transformers_utils.tokenizer import get_tokenizer
get_tokenizer("model")
"""
    said = named(mine, "transformers-api", code, "pip install")
    assert "vllm 0.11.0 needs transformers<5, and 5.3.0 is installed" in said


@pytest.mark.parametrize("way", ["inspection", "log"])
def test_peft_with_the_transformers_that_a_project_pins(tmp_path, mine, way):
    (tmp_path / "requirements.txt").write_text("transformers==4.37.2\ntokenizers==0.15.1\naccelerate==0.27.2\npeft\n")
    mine.install("--no-deps", "peft==0.14.0", "accelerate==0.27.2")
    mine.install("transformers==4.37.2", "tokenizers==0.15.1")
    (tmp_path / "train.py").write_text("import peft")
    [found] = mine.inspected()["findings"] if way == "inspection" else mine.diagnosed("import train")
    assert (found["code"], found["move"]["requirement"]) == ("known-bad-pair", "peft==0.8.2")
    assert "'tokenizers==0.15.1' 'torch==2.8.0' 'transformers==4.37.2'" in found["fix"]
    mine.follow(found, "pip install", pip=f'{BIN}/python -m pip --python {mine.python} "$@"')
    mine.run("-c", "import train, transformers; assert transformers.__version__ == '4.37.2'")


def test_an_extension_built_for_another_torch(tmp_path, mine):
    with zipfile.ZipFile(cpu_torch_wheel()) as wheel:
        wheel.extractall(tmp_path, [name for name in wheel.namelist() if "/include/" in name or "libc10.so" in name])
    source = '#include <c10/util/Logging.h>\nvoid warn() { LOG(WARNING) << "slow path"; }'
    flags = ["-std=c++17", f"-I{tmp_path}/torch/include", f"-L{tmp_path}/torch/lib", "-lc10"]
    compile_module(mine.site, "fused_ops", source, *flags, compiler="g++")
    offer_source(mine, source, "")
    assert "needs _ZN3c1013MessageLogger" in named(mine, "abi-undefined-symbol", IMPORT_OPS, "pip install --no-build")


def test_an_extension_for_another_cuda_major(tmp_path, mine, healthy):
    mine.install("--no-deps", "nvidia-cuda-runtime-cu11==11.8.89", target=tmp_path / "cuda11")
    libraries = [*tmp_path.glob("cuda11/**/libcudart.so.11.0"), healthy.site / "torch/lib/libc10.so"]
    compile_module(mine.site, "fused_ops", "", *libraries)
    offer_source(mine, "", "{site}/nvidia/cuda_runtime/lib/libcudart.so.12")
    assert "links libcudart.so.11.0" in named(mine, "cuda-major-mix", IMPORT_OPS, "pip install --no-build")


def test_torchvision_of_another_torch(mine):
    mine.install("--no-deps", "torchvision==0.21.0")
    assert "torchvision 0.21.0" in named(mine, "torchvision-mismatch", "import torchvision", "pip install --force")


def test_a_cpu_build_on_a_host_with_cards(tmp_path):
    mine = Environment(tmp_path)
    mine.install(cpu_torch_wheel())
    # With this driver the fix takes PyPI's build. There is no card to use, so the build is what can be shown.
    options = {"hardware": {**CARDS, "driver": "580.65.06"}, "then": "import torch; assert torch.version.cuda"}
    failing = "import torch; torch.zeros(1).cuda()"
    assert "RTX 3090" in named(mine, "cpu-only-torch", failing, "pip uninstall", "pip install", **options)
    shutil.rmtree(mine.prefix)


def test_an_old_cudnn_on_the_library_path(tmp_path, mine):
    mine.install("--no-deps", "nvidia-cudnn-cu12==9.1.0.70", target=tmp_path / "old")
    mine.variables["LD_LIBRARY_PATH"] = str(tmp_path / "old/nvidia/cudnn/lib")
    code = "import torch; torch.backends.cudnn.version()"
    assert "on LD_LIBRARY_PATH, takes the place of" in named(mine, "ld-library-path-shadowing", code, "unset")


def test_a_package_in_the_user_site(tmp_path, healthy):
    mine = Environment(tmp_path)
    mine.install("transformers==4.57.1")
    mine.install("--no-deps", "huggingface-hub==0.16.4", target=mine.user_site)
    assert "huggingface-hub 0.16.4 in" in named(mine, "user-site-leak", "import transformers", "export")


def test_a_stale_cc(mine):
    mine.variables["CC"] = "/usr/bin/gcc-31"
    arguments = f"{module_source('launcher', '')!r}, 'launcher', include_dirs=[{sysconfig.get_path('include')!r}]"
    code = f"from triton.runtime.build import compile_module_from_src as build; build({arguments})"
    assert "CC=/usr/bin/gcc-31" in named(mine, "stale-cc", code, "unset")


def test_an_nvcc_of_another_major(tmp_path, mine):
    mine.install("--no-deps", "nvidia-cuda-nvcc==13.0.88", target=tmp_path / "cuda13")
    mine.variables["CUDA_HOME"] = str(tmp_path / "cuda13/nvidia/cu13")
    code = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
extension = CUDAExtension("ops", ["ops.cu"])
setup(name="ops", ext_modules=[extension], cmdclass={"build_ext": BuildExtension}, script_args=["build_ext"])
"""
    (tmp_path / "ops.cu").write_text("__global__ void nothing() {}")
    mine.variables["TORCH_CUDA_ARCH_LIST"] = "8.6"
    said = named(mine, "nvcc-torch-mismatch", code, "conda install", "export", hardware=CARDS)
    assert "found by CUDA_HOME, is CUDA 13.0" in said
    shutil.rmtree(mine.prefix)
