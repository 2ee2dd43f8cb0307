"""Telling the user how each file went."""

import json
import math
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from denoise.cli import terminal
from denoise.jobs.job import Outcome
from denoise.jobs.plan import Plan
from denoise.notices import for_command
from denoise.pictures.levels import sum_up

_TALLIES = {
    "same": "skipped as done before (--overwrite redoes them)",
    "different": "left with other settings",
    "unknown": "skipped as their outputs exist, with settings unknown (--overwrite redoes them)",
    "failed": "failed",
}


def print_outcomes(plan: Plan, outcomes: Iterable[Outcome], *, as_json: bool, quiet: bool) -> int:
    """Print each outcome as it comes, and return the exit status: 1 if any file failed."""
    start = time.perf_counter()
    counts: Counter[str] = Counter()
    others: Counter[str | None] = Counter()
    for outcome in outcomes:
        counts[outcome.earlier or outcome.status] += 1
        others.update([outcome.made_with] if outcome.earlier == "different" else [])
        if outcome.error:
            terminal.error(outcome.error)
        for notice in outcome.notices:
            terminal.warning(f"{outcome.source}: {for_command(notice)}")
        if as_json:
            print(json.dumps(_record(outcome)), flush=True)
        elif outcome.status == "done":
            _summarise(outcome, quiet)
    for settings, count in others.items():
        subject = "1 existing output differs" if count == 1 else f"{count} existing outputs differ"
        terminal.warning(
            f"{subject} from what was asked, being made with {settings}; --overwrite redoes them"
        )
    if plan.index and plan.jobs and not (quiet or as_json):
        terminal.result(f"Report: {plan.index}")
    if plan.is_batch and (counts["failed"] or not quiet):
        _close(plan, counts, time.perf_counter() - start)
    return 1 if counts["failed"] else 0


def _summarise(outcome: Outcome, quiet: bool) -> None:
    if not quiet:
        noise = f": {sum_up(outcome.levels)}" if outcome.levels else ""
        done = "".join(f"; {phrase}" for phrase in outcome.treatment)
        terminal.result(f"{outcome.source} -> {outcome.output} in {outcome.seconds:.1f} s{noise}{done}")
        for remark in outcome.remarks:
            terminal.result(f"{outcome.source}: {for_command(remark)}")
        if outcome.report:
            terminal.result(f"Report: {outcome.report}")
    if outcome.scores:
        terminal.result(outcome.scores)


def _record(outcome: Outcome) -> dict[str, Any]:
    record: dict[str, Any] = {"input": str(outcome.source), "status": outcome.status}
    if outcome.status == "failed":
        return record | {"error": for_command(outcome.error)}
    record["output"] = str(outcome.output)
    if outcome.earlier:
        record |= {"settings": outcome.earlier, "made_with": outcome.made_with}
    if outcome.status == "done":
        record["seconds"] = round(outcome.seconds, 3)
        record["noise"] = [
            {"sigma": each.noise.sigma, "share": each.share, "kind": each.noise.kind, "summary": str(each)}
            for each in outcome.levels
        ]
        record |= {"joint": outcome.is_joint, "frames": outcome.frames, "channels": outcome.channels}
        record |= {"components": outcome.components, "extensions": list(outcome.extensions)}
        record["warnings"] = list(map(for_command, outcome.notices))
        record |= {"repaired": outcome.repaired, "filled": outcome.filled}
        record["hints"] = list(map(for_command, outcome.hints))
        record["remarks"] = list(map(for_command, outcome.remarks))
    if outcome.scores:  # JSON has no infinity, which is the PSNR of equal images
        record |= {key: None if value == math.inf else value for key, value in asdict(outcome.scores).items()}
    if outcome.report:
        record["report"] = str(outcome.report)
    return record


def _close(plan: Plan, counts: Counter[str], seconds: float) -> None:
    tally = [f"{counts['done']} denoised"]
    tally += [f"{counts[kind]} {words}" for kind, words in _TALLIES.items() if counts[kind]]
    others = f"; {plan.passed_over}" if plan.passed_over else ""
    terminal.notice(f"{', '.join(tally)} in {seconds:.1f} s{others}.")
    for notice in plan.notices:
        terminal.notice(notice)
