"""Verified LLM training environments on GPU servers, without root or Docker.

docs/reference/python-and-ansible.md describes these names.
"""

from ansible_collections.gpurig.lab.plugins.module_utils.base import permissions as _permissions
from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import GpurigError, InputError
from ansible_collections.gpurig.lab.plugins.module_utils.contract.results import CheckResult
from ansible_collections.gpurig.lab.plugins.plugin_utils.diagnosis import Diagnosis, Finding

from ._api.bundle import bundle
from ._api.clean import clean
from ._api.doctor import doctor
from ._api.doctor_report import doctor_report
from ._api.drift import drift, edit
from ._api.exec import exec as exec  # Not in __all__, so that `import *` leaves Python's own alone.
from ._api.install import add, apply, builds, lock, plan, probe, remove, verify
from ._api.interchange import export, import_stack
from ._api.ray import ray
from ._api.rollback import rollback
from ._api.run import run, submit
from ._api.run_results import pull, runs
from ._api.status import status
from ._nightly.api import nightly_install, nightly_remove, nightly_run, nightly_status, report
from ._results import HostResult, Result, StackResult, exit_code
from ._runs.endings import nightly_runs

__all__ = [
    "CheckResult",
    "Diagnosis",
    "Finding",
    "GpurigError",
    "HostResult",
    "InputError",
    "Result",
    "StackResult",
    "add",
    "apply",
    "builds",
    "bundle",
    "clean",
    "doctor",
    "doctor_report",
    "drift",
    "edit",
    "exit_code",
    "export",
    "import_stack",
    "lock",
    "nightly_install",
    "nightly_remove",
    "nightly_run",
    "nightly_runs",
    "nightly_status",
    "plan",
    "probe",
    "pull",
    "ray",
    "remove",
    "report",
    "rollback",
    "run",
    "runs",
    "status",
    "submit",
    "verify",
]

# Whatever the caller's umask is, no function makes a file that everyone can write.
globals().update({name: _permissions.no_world_writes()(globals()[name]) for name in __all__ if name.islower()})
