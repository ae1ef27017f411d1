"""What a check found, and how a list of findings is printed."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from gateway import __version__


class Finding(NamedTuple):
    status: Literal["OK", "WARN", "FAIL"]
    subject: str
    detail: str
    fix: str = ""


def ok(subject: str, detail: str) -> Finding:
    return Finding("OK", subject, detail)


def warning(subject: str, detail: str, fix: str = "") -> Finding:
    return Finding("WARN", subject, detail, fix)


def failure(subject: str, detail: str, fix: str) -> Finding:
    return Finding("FAIL", subject, detail, fix)


def count_failures(findings: Sequence[Finding]) -> int:
    return len([finding for finding in findings if finding.status == "FAIL"])


def render(findings: Sequence[Finding]) -> str:
    """The findings as `doctor` prints them, with a verdict on the last line."""
    lines = []
    for status, subject, detail, fix in findings:
        lines.append(f"[{status}] {subject}: " + detail.replace("\n", "\n    "))
        if fix:
            lines.append(f"    Fix: {fix}")
    failed = count_failures(findings)
    verdict = f"{failed} of {len(findings)} checks failed" if failed else "no check failed"
    return "\n".join([*lines, f"ctx-gateway {__version__}: {verdict}."])
