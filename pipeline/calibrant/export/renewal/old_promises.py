"""Says whether an export's promises hold on a new labelled sample, by exact binomial tests."""

from calibrant.export.description import Description
from calibrant.export.monitoring.promises import cases_of, limit_of, watchable
from calibrant.export.monitoring.rows import Rows
from calibrant.posthoc.decisions import DEFAULT_RISK, HeldOut, chance_of_so_few


def old_promise_findings(made: Description, held_out: HeldOut) -> list[str]:
    """A sentence for each promise. They share the export's risk, as in `monitor`."""
    rows = Rows.as_served(made.rule, held_out.outputs.take(held_out.selections()[0][-1]))
    promises, lines = watchable(made), []
    for promise in promises:
        limit, level = limit_of(promise, made, (made.promises.risk or DEFAULT_RISK) / len(promises))
        cases, errors = (int(each.sum()) for each in cases_of(promise, rows))
        finding = "These samples cannot tell whether it holds"
        if chance_of_so_few(cases - errors, cases, limit) <= level:
            finding = "It is broken"
        elif chance_of_so_few(errors, cases, 1 - limit) <= level:
            finding = "It holds"
        share = f" ({errors / cases:.1%})" if cases else ""
        lines.append(
            f"{promise.sentence(made.classes)} {finding}: {errors:,} of {cases:,} "
            f"{promise.cases(made.classes)} went wrong{share}."
        )
    return lines
