"""Which stack a name means."""

import pytest

from ansible_collections.gpurig.lab.plugins.module_utils.base.errors import InputError
from ansible_collections.gpurig.lab.plugins.plugin_utils.config.settings import Settings
from ansible_collections.gpurig.lab.plugins.plugin_utils.inventory.project import Project
from ansible_collections.gpurig.lab.plugins.plugin_utils.stack.load import SHIPPED


@pytest.fixture
def meant(tmp_path):
    files = {
        "stacks/quickstart.yml": "name: quickstart\nextends: quickstart\n",
        "stacks/toy.yml": "name: toy\n",
        "stacks/misnamed.yml": "name: other\n",
        "elsewhere/anything.yml": "name: toy\n",
        "inventory/hosts.yml": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def paths(name, *listed):
        project = Project(Settings(stacks=list(listed), named_stack=name), tmp_path / "inventory")
        return [each.path for each in project.stacks]

    return paths


def test_a_name_means_the_hosts_own_stack_then_the_inventorys_file_and_last_a_shipped_one(meant, tmp_path):
    assert meant("toy", "easyr1", "../elsewhere/anything.yml") == [tmp_path / "elsewhere/anything.yml"]
    assert meant("toy", "easyr1") == [tmp_path / "stacks/toy.yml"]
    assert meant("QuickStart", "easyr1") == [tmp_path / "stacks/quickstart.yml"]
    assert meant("quickstart", "quickstart") == [SHIPPED / "quickstart.yml"]
    assert meant("easyr1", "toy") == [SHIPPED / "easyr1.yml"]


def test_a_listed_name_stays_the_shipped_stack_and_may_also_be_ones_own(meant, tmp_path):
    assert meant(None, "quickstart", "toy") == [SHIPPED / "quickstart.yml", tmp_path / "stacks/toy.yml"]


@pytest.mark.parametrize(
    ("name", "listed", "said"),
    [
        ("toi", [], "did you mean toy?"),
        ("misnamed", [], "is named other, not misnamed"),
        ("easyr1", ["../gone.yml"], "there is no stack file ../gone.yml"),
    ],
)
def test_a_name_that_is_not_certain_is_refused(meant, name, listed, said):
    with pytest.raises(InputError) as refused:
        meant(name, *listed)
    assert said in str(refused.value)
