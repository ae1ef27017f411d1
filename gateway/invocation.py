"""How to start this program, and how to write a command for someone's shell."""

import os
import re
import shlex
import sysconfig
from pathlib import Path

from policies.base.places import APPLICATION
from policies.base.programs import module_command


def program() -> list[str]:
    """The command that starts this copy, by its full path: an editor may have no useful PATH."""
    name = APPLICATION + (".exe" if os.name == "nt" else "")
    for scheme in (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")):
        if (script := Path(sysconfig.get_path("scripts", scheme), name)).exists():
            return [str(script)]
    return module_command("gateway")


def shell_line(argv: list[str]) -> str:
    """A command line quoted for this platform's shell."""
    return windows_line(argv) if os.name == "nt" else shlex.join(argv)


def windows_line(argv: list[str]) -> str:
    """A command line that cmd, PowerShell and Git Bash all read alike: any may run a hook.

    Only the folders that need it are quoted: to PowerShell, a line that opens with a quote is text.
    """
    words = (word.replace("\\", "/") for word in argv)
    return " ".join(re.sub(r"[^/]*[^\w/:.=-][^/]*", r'"\g<0>"', word) or '""' for word in words)
