"""What rows in memory add to the tallies of the columns in `aggregates`."""

from dataclasses import replace

from catfold.keys.number import Number
from catfold.model.periods import with_periods
from catfold.model.plan import Plan
from catfold.model.rows import Rows, Split
from catfold.tallies.measure import Terms, alone
from catfold.tallies.tallies import Amount, Tallies


def with_amounts(
    plan: Plan, rows: Rows, tallies: Tallies
) -> tuple[Tallies, dict[str | None, Terms]]:
    """`tallies` has the levels of these rows. Also gives what each row adds."""
    amounts, terms, levels = {}, dict[str | None, Terms](), Tallies(tallies.vocabulary)
    for name in plan.amounts:
        cells = rows.coder.read(Number(name).name)
        numbers = plan.measure.amounts(name, cells, rows.weight)
        if plan.row_by_row:
            terms[alone(name)] = Terms.of_labels(plan.measure.amounts(name, cells, None))
        terms[name] = own = Terms.of_labels(numbers)
        sums = rows.tallies(plan.keys, levels, own, Split())
        sums = with_periods(plan, rows, sums, own) if plan.recent_keys else sums
        amounts[name] = Amount(numbers.target, sums.labelled)
    return replace(tallies, amounts=amounts) if amounts else tallies, terms
