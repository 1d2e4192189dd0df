import pytest

from loadtests.models import copy_repository


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return copy_repository(tmp_path_factory.mktemp("models"), "loans-trees", "wide", "resnet")
