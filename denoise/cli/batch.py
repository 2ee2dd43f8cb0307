"""Running a plan's jobs and telling the user how each went."""

import itertools
import json
import math
import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from denoise.cli import terminal
from denoise.cli.job import Outcome, run_job
from denoise.cli.plan import Plan
from denoise.cli.scores import Scores
from denoise.files.table import is_zarr
from denoise.notices import for_command

if TYPE_CHECKING:
    from denoise.cli.cluster import Cluster

_MOST_SIGMAS_LISTED = 8


def run_batch(plan: Plan, cluster: "Cluster | None", *, as_json: bool, quiet: bool) -> int:
    """Return the exit status: 1 if any file failed."""
    start = time.perf_counter()
    counts: Counter[str] = Counter()
    for outcome in _outcomes(plan, cluster, quiet):
        counts[outcome.status] += 1
        if outcome.error:
            terminal.error(outcome.error)
        for message in outcome.warnings:
            terminal.warning(f"{outcome.source}: {message}")
        if as_json:
            print(json.dumps(_record(outcome)), flush=True)
        elif outcome.status == "done":
            _summarise(outcome, quiet)
    if plan.is_batch and (counts["failed"] or not quiet):
        _close(plan, counts, time.perf_counter() - start)
    return 1 if counts["failed"] else 0


def _outcomes(plan: Plan, cluster: "Cluster | None", quiet: bool) -> Iterator[Outcome]:
    for error in plan.empty_folders:
        yield Outcome(Path(error.args[0]), None, "failed", error=for_command(error))
    pending = []
    for job in plan.jobs:
        exists = os.path.isfile(job.target) or is_zarr(job.target)  # noqa: PTH113
        if plan.is_batch and exists and not job.settings.overwrite:
            yield Outcome(job.source, job.target, "skipped")
        else:
            pending.append(job)
    total = len(pending)
    if cluster and total > 1:
        from denoise.cli.parcels import can_travel, run_on_workers

        travels = list(map(can_travel, pending))
        yield from run_on_workers(list(itertools.compress(pending, travels)), cluster)
        pending = [job for job, sent in zip(pending, travels, strict=True) if not sent]
    for index, job in enumerate(pending, total - len(pending)):
        position = (index, total) if plan.is_batch else None
        with terminal.progress_bar(job.source.name, quiet=quiet, position=position) as progress:
            outcome = run_job(job, progress, cluster)
        yield outcome


def _summarise(outcome: Outcome, quiet: bool) -> None:
    if not quiet:
        terminal.result(
            f"{outcome.source} -> {outcome.target} in {outcome.seconds:.1f} s{_noise_found(outcome)}"
        )
        if outcome.report:
            terminal.result(f"Report: {outcome.report}")
    if outcome.scores:
        terminal.result(_score_line(outcome.scores))


def _noise_found(outcome: Outcome) -> str:
    sigmas = [part.sigma for part in outcome.noise]
    if len(sigmas) > _MOST_SIGMAS_LISTED:
        return f": σ = {min(sigmas):.4g} to {max(sigmas):.4g} in {len(sigmas)} channels or pages"
    if len(sigmas) > 1:
        return f": σ = {', '.join(f'{sigma:.4g}' for sigma in sigmas)} by channel or page"
    return f": {outcome.noise[0].summary}" if sigmas else ""


def _score_line(scores: Scores) -> str:
    line = f"PSNR {scores.psnr_before:.2f} -> {scores.psnr_after:.2f} dB"
    if scores.ssim_before is not None:
        line += f", SSIM {scores.ssim_before:.4f} -> {scores.ssim_after:.4f}"
    return f"{line} (range {scores.data_range:g})"


def _record(outcome: Outcome) -> dict[str, Any]:
    record: dict[str, Any] = {"input": str(outcome.source), "status": outcome.status}
    if outcome.status == "failed":
        return record | {"error": outcome.error}
    record["output"] = str(outcome.target)
    if outcome.status == "done":
        record["seconds"] = round(outcome.seconds, 3)
        record["noise"] = [asdict(part) for part in outcome.noise]
        record["warnings"] = list(outcome.warnings)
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
