import errno
import os

import pytest

from policies.file.model import Upstream
from upstreams.transports.process import cannot_start


@pytest.mark.parametrize(
    ("code", "step"), [(errno.ENOENT, "its command"), (errno.EMFILE, "ulimit")]
)
def test_the_next_step_fits_the_cause(code, step):
    error = OSError(code, os.strerror(code))
    assert step in str(cannot_start("up", Upstream(command="server"), error))
