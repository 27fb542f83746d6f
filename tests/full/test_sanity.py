import subprocess
import sys

import pytest

from tests.support.lab import CHECKOUT

pytestmark = pytest.mark.full


def test_ansible_test_sanity_finds_nothing():
    assert subprocess.run([sys.executable, "scripts/sanity.py"], cwd=CHECKOUT, check=False).returncode == 0
