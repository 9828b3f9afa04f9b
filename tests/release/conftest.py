import os

import pytest

from support.release import CURRENT, install_release


@pytest.fixture(scope="session")
def installed_release(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    # Under xdist each worker has its own folder, inside one that belongs to the whole run.
    return install_release((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "release")


@pytest.fixture
def release(installed_release, home):
    """The released Galley, configured for the scripted `model`."""
    return installed_release.using(home.path)


@pytest.fixture
def current(home):
    """The Galley of this checkout, with the same home folder."""
    return CURRENT.using(home.path)
