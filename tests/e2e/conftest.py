import pytest

import rocdl_build


@pytest.fixture(autouse=True, scope="module")
def warm_workers():
    """For the builds that `running` makes in this process."""
    with rocdl_build.warm_workers():
        yield
