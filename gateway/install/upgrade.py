"""The commands that install this program again from where it came.

No command names the project: that name on a package index could be anybody's.
"""

import json
import shutil
import sys
from importlib import metadata, util
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from policies.base.errors import UserError
from policies.base.json_values import Json
from policies.base.places import APPLICATION


class InstallSource(NamedTuple):
    location: str  # a path or a URL, as installers take it
    editable: bool = False


def find_source() -> InstallSource:
    """Where this copy was installed from."""
    try:
        record = metadata.distribution(APPLICATION).read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        record = None
    if not record:
        raise UserError(
            "This copy has no record of where it came from. Install it again from your clone or "
            "its git URL, such as with `pipx install --force PATH`."
        )
    return source_in(json.loads(record))


def source_in(record: Json) -> InstallSource:
    """Reads the `direct_url.json` that installers write."""
    url: str = record["url"]
    inner = record.get("subdirectory")
    fragment = f"#subdirectory={inner}" if inner else ""
    if control := record.get("vcs_info"):
        if revision := control.get("requested_revision"):
            url += f"@{revision}"
        return InstallSource(f"{control['vcs']}+{url}{fragment}")
    if not url.startswith("file:"):
        return InstallSource(url + fragment)
    path = Path(url2pathname(urlsplit(url).path))
    if not path.exists():
        raise UserError(
            f"This copy came from {path}, which is gone. Install it again from a new clone, such "
            "as with `pipx install --force PATH`."
        )
    if "dir_info" in record:
        return InstallSource(str(path / (inner or "")), bool(record["dir_info"].get("editable")))
    return InstallSource(url + fragment)


def commands(source: InstallSource, environment: Path = Path(sys.prefix)) -> list[list[str]]:
    """The command lines that reinstall from `source`, with the installer that made this copy."""
    target = ["--editable", source.location] if source.editable else [source.location]
    if (environment / "pipx_metadata.json").exists():
        return [["pipx", "install", "--force", *target]]
    if (environment / "uv-receipt.toml").exists():
        # Given only a version, uv would download a Python if ours is not on the PATH.
        python = getattr(sys, "_base_executable", sys.executable)
        return [["uv", "tool", "install", "--force", "--reinstall", "--python", python, *target]]
    if not util.find_spec("pip") and shutil.which("uv"):
        return [["uv", "pip", "install", "--reinstall", "--python", sys.executable, *target]]
    pip = [sys.executable, "-I", "-m", "pip", "install"]
    # pip skips a version that it has, however new the commit; the second run adds dependencies.
    return [[*pip, "--force-reinstall", "--no-deps", *target], [*pip, "--quiet", *target]]
