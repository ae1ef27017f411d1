import subprocess

import pytest

from policies.file.model import DEFAULT_MODEL
from tests.support.installs import CACHE, install_once
from tests.support.scratch import PROGRAM


@pytest.fixture(scope="session")
def model_folder():
    """The default model, fetched once into the checkout's cache by the command that users run."""
    home = CACHE / "model"
    try:
        install_once(
            home.name,
            lambda _: [[PROGRAM, "fetch-model", "--project", CACHE]],
            CTX_GATEWAY_HOME=str(home),
            XDG_CONFIG_HOME=str(home),
        )
    except subprocess.SubprocessError:
        pytest.skip(f"{DEFAULT_MODEL} could not be fetched, or the extra `semantic` is missing")
    (folder,) = (home / "models").iterdir()
    return folder
