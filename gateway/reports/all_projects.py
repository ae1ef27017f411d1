"""One report over the stores of all projects."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from gateway.reports.report import Report, Schemas
from store.ledger.totals import Totals, combine


class AllProjects(Report):
    """The sum of several projects' reports. Tool lists count in the total, but none is shown."""

    def __init__(self, here: Report, projects: Mapping[str, Report]) -> None:
        super().__init__(here.store, here.policy, here.since)
        self._projects = projects

    def tool_lists(self, sessions: Sequence[str] | None = None) -> Totals:
        return combine("(tool lists)", (each.tool_lists() for each in self._projects.values()))

    def period(self) -> tuple[float, float] | None:
        times = [at for each in self._projects.values() for at in each.period() or ()]
        return (min(times), max(times)) if times else None

    def schemas(self) -> Schemas:
        return Schemas()

    def _totals(self, by: str, sessions: Sequence[str] | None = None) -> list[Totals]:
        groups = defaultdict(list)
        for project, report in self._projects.items():
            for row in report.rows("tool" if by == "project" else by):
                groups[project if by == "project" else row.name].append(row)
        return [combine(name, groups[name]) for name in sorted(groups)]
