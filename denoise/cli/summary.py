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
from denoise.jobs.scores import Scores
from denoise.notices import for_command

_MOST_SIGMAS_LISTED = 8


def print_outcomes(plan: Plan, outcomes: Iterable[Outcome], *, as_json: bool, quiet: bool) -> int:
    """Return the exit status: 1 if any file failed."""
    start = time.perf_counter()
    counts: Counter[str] = Counter()
    for outcome in outcomes:
        counts[outcome.status] += 1
        if outcome.error:
            terminal.error(outcome.error)
        for notice in outcome.notices:
            terminal.warning(f"{outcome.source}: {for_command(notice)}")
        if as_json:
            print(json.dumps(_record(outcome)), flush=True)
        elif outcome.status == "done":
            _summarise(outcome, quiet)
    if plan.is_batch and (counts["failed"] or not quiet):
        _close(plan, counts, time.perf_counter() - start)
    return 1 if counts["failed"] else 0


def _summarise(outcome: Outcome, quiet: bool) -> None:
    if not quiet:
        terminal.result(
            f"{outcome.source} -> {outcome.output} in {outcome.seconds:.1f} s{_noise_found(outcome)}"
        )
        if outcome.report:
            terminal.result(f"Report: {outcome.report}")
    if outcome.scores:
        terminal.result(_score_line(outcome.scores))


def _noise_found(outcome: Outcome) -> str:
    sigmas = [noise.sigma for noise in outcome.noises]
    if len(sigmas) > _MOST_SIGMAS_LISTED:
        return f": σ = {min(sigmas):.4g} to {max(sigmas):.4g} in {len(sigmas)} channels or pages"
    if len(sigmas) > 1:
        return f": σ = {', '.join(f'{sigma:.4g}' for sigma in sigmas)} by channel or page"
    return f": {outcome.noises[0]}" if sigmas else ""


def _score_line(scores: Scores) -> str:
    line = f"PSNR {scores.psnr_before:.2f} -> {scores.psnr_after:.2f} dB"
    if scores.ssim_before is not None:
        line += f", SSIM {scores.ssim_before:.4f} -> {scores.ssim_after:.4f}"
    return f"{line} (range {scores.data_range:g})"


def _record(outcome: Outcome) -> dict[str, Any]:
    record: dict[str, Any] = {"input": str(outcome.source), "status": outcome.status}
    if outcome.status == "failed":
        return record | {"error": for_command(outcome.error)}
    record["output"] = str(outcome.output)
    if outcome.status == "done":
        record["seconds"] = round(outcome.seconds, 3)
        record["noise"] = [
            {"sigma": each.sigma, "kind": each.kind, "summary": str(each)} for each in outcome.noises
        ]
        record["warnings"] = list(map(for_command, outcome.notices))
    if outcome.scores:  # JSON has no infinity, which is the PSNR of equal images
        record |= {key: None if value == math.inf else value for key, value in asdict(outcome.scores).items()}
    if outcome.report:
        record["report"] = str(outcome.report)
    return record


def _close(plan: Plan, counts: Counter[str], seconds: float) -> None:
    tally = [f"{counts['done']} denoised"]
    if counts["skipped"]:
        tally.append(f"{counts['skipped']} skipped as done before (--overwrite redoes them)")
    if counts["failed"]:
        tally.append(f"{counts['failed']} failed")
    terminal.notice(f"{', '.join(tally)} in {seconds:.1f} s.")
    if plan.earlier_results:
        terminal.notice(f"Earlier results (*.denoised.*) not taken as inputs: {plan.earlier_results}.")
    if plan.raw_files:
        terminal.notice(f"Camera raw files passed over: {plan.raw_files}. Develop them to 16-bit TIFF first.")
