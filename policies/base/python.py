"""How to run one of our modules in another process."""

import sys


def module_command(module: str, *arguments: str) -> list[str]:
    """The command line that runs `module` in this interpreter."""
    # Without -I, Python looks in the working folder and PYTHONPATH first, so a project with its
    # own `store` or `gateway` package would have that run in place of ours.
    return [sys.executable, "-I", "-m", module, *arguments]
