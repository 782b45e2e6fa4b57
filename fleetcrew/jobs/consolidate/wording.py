"""A plan in sentences, the same in a terminal and on the page."""

from collections import Counter

from fleetcrew.jobs.consolidate.result import (
    HOURS_A_MONTH,
    ConsolidateResult,
    DrainReport,
    PlannedStep,
)
from fleetcrew.kube import readable
from fleetcrew.kube.readable import counted
from fleetcrew.planning.prices import money


def headline(plan: ConsolidateResult) -> str:
    if not plan.steps:
        price = money.hourly(plan.current_price, plan.price_source, plan.currency)
        return f"No saving was found. The nodes cost {price}."
    saving = money.hourly(plan.saving, plan.price_source, plan.currency)
    return (
        f"{counted(len(plan.steps), 'step')} would save {saving} "
        f"({plan.saving / plan.current_price:.0%}, or {plan.saving * HOURS_A_MONTH:,.0f} a month), "
        f"for {counted(plan.evictions, 'eviction')}."
    )


def added(step: PlannedStep) -> str:
    types = Counter(each.instance_type for each in step.add)
    return readable.first_few([f"{count} x {name}" for name, count in types.most_common()])


def of_drain(report: DrainReport) -> str:
    launched, evicted = counted(len(report.launches), "node"), counted(report.evictions, "pod")
    done = f"{launched} launched, {evicted} evicted"
    if report.outcome == "Done":
        return f"Removed {readable.first_few(report.remove)}: {done}."
    return f"The drain of {readable.first_few(report.remove)} stopped ({done}): {report.message}."
