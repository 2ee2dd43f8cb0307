"""Deciding, before any work, which file becomes which."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from denoise.files.atomic import check_links
from denoise.files.errors import FileError
from denoise.files.extras import install_hint
from denoise.files.foreign import refusal_for
from denoise.files.names import (
    OUTPUT_MARK,
    expand_wildcards,
    is_folder,
    is_image,
    is_output,
    is_same_file,
    no_images,
    scan,
)
from denoise.files.table import (
    BY_SUFFIX,
    FORMATS,
    RAW_SUFFIXES,
    ZARR,
    Format,
    format_for_output,
    identify,
    is_dicom,
    is_zarr,
    split_name,
)
from denoise.jobs.grouping import as_one_stack, find_series
from denoise.jobs.job import FileStack, Job
from denoise.jobs.preparation import can_hold
from denoise.jobs.sidecars import with_sidecars
from denoise.noise.model import NoiseModel
from denoise.notices import InputError, Notice, Option
from denoise.options import Options
from denoise.pictures.source import read_options
from denoise.sparse.dictionary import Dictionary

_MOST_SUFFIXES_NAMED = 4


@dataclass
class Plan:
    is_batch: bool
    jobs: list[Job] = field(default_factory=list)
    stacks: list[FileStack] = field(default_factory=list)
    """Those of the jobs that are denoised together."""
    inputs: list[Path] = field(default_factory=list)
    """The files and folders that the user named for a batch."""
    empty_folders: list[FileError] = field(default_factory=list)
    other_files: dict[str, Path] = field(default_factory=dict)
    """The files in folders that are no images that can be read, such as videos, by their `_name_key`."""
    earlier_results: int = 0
    """How many files were left out because their names mark them as results."""
    index: Path | None = None
    """Where to write the page of a batch."""

    @property
    def passed_over(self) -> str:
        """Count the `other_files` in words, as in "3 other files passed over (2 .mov, 1 .txt)"."""
        if not (total := len(self.other_files)):
            return ""
        suffixes = Counter(
            sorted(file.suffix.lower() or "without a suffix" for file in self.other_files.values())
        )
        kinds = [f"{count} {suffix}" for suffix, count in suffixes.most_common(_MOST_SUFFIXES_NAMED)]
        kinds += ["…"] * (len(suffixes) > len(kinds))
        return f"{total} other file{'s' * (total > 1)} passed over ({', '.join(kinds)})"

    @property
    def notices(self) -> list[Notice]:
        """Explain why images were left out."""
        notices = []
        if self.earlier_results:
            notices.append(
                Notice(f"Earlier results (*.denoised.*) not taken as inputs: {self.earlier_results}.")
            )
        if raw_files := sum(file.suffix.lower() in RAW_SUFFIXES for file in self.other_files.values()):
            remedy = f"To take them, {install_hint('raw')}"
            notices.append(Notice(f"Camera raw files passed over: {raw_files}. {remedy}"))
        kinds = {file.suffix.lower(): file for file in sorted(self.other_files.values(), reverse=True)}
        if not self.jobs:  # Beside photos, videos need no explanation.
            notices += [Notice(file, " ", advice) for file in kinds.values() if (advice := refusal_for(file))]
        return notices


def plan_file(source: str | os.PathLike[str], output: str | os.PathLike[str] | None, options: Options) -> Job:
    source, prepared = Path(source), _prepared(options, output)
    if output is not None and not _names_a_folder(os.fspath(output)):
        job = Job(source, Path(output), prepared, named_by_user=True, typed=options)
        if options.format and format_for_output(job.output) != _format(options):
            raise FileError(
                output, "is not what ", Option("format", options.format), " asks for; leave one out"
            )
    else:
        folder = None if output is None else Path(output)
        job = Job(source, _target(source, Path(source.name), folder, options), prepared, typed=options)
        _check_targets([job])
    _check_options_files([job], options)
    return with_sidecars([job])[0]


def plan_jobs(inputs: list[str], output: str | None, recursive: bool, options: Options) -> Plan:
    paths = list(expand_wildcards(inputs))
    if len(paths) == 1 and not is_folder(paths[0]):
        return Plan(is_batch=False, jobs=[plan_file(paths[0], output, options)])
    plan, prepared = (
        Plan(is_batch=True, inputs=paths, index=options.report),
        replace(_prepared(options, output), report=None),
    )
    if (
        output is not None
        and not _names_a_folder(output)
        and (is_image(Path(output)) or os.path.lexists(output))
    ):
        problem = "names one file, but the inputs are several or a folder; give "
        raise FileError(output, problem, Option("output"), " a folder")

    folder = None if output is None else Path(output)
    seen = set()
    for source, relative in _sources(paths, folder, recursive, plan):
        if (real := os.path.realpath(source)) not in seen:
            seen.add(real)
            plan.other_files.pop(_name_key(source), None)  # It was named as an input too.
            plan.jobs.append(Job(source, _target(source, relative, folder, options), prepared))
    plan.jobs = with_sidecars(plan.jobs)
    _group(plan, options)
    _check_targets(plan.jobs)
    _check_options_files(plan.jobs, options)
    for sidecar in (each for job in plan.jobs for each in job.sidecars):
        for path in (sidecar.path, sidecar.target) if sidecar.target else ():
            plan.other_files.pop(_name_key(path), None)
    return plan


def _group(plan: Plan, options: Options) -> None:
    """Form stacks, and pass over DICOM reports and the like unless the user named them."""
    plan.stacks, others = find_series(plan.jobs)
    passed_over = {job.source for job in others} - {*plan.inputs}
    plan.other_files |= {_name_key(source): source for source in passed_over}
    plan.jobs = [job for job in plan.jobs if job.source not in passed_over]
    if passed_over and not plan.jobs:
        plan.empty_folders += [no_images(path, recursive=False) for path in plan.inputs if is_folder(path)]
    if options.stack and len(plan.jobs) > 1:
        plan.stacks = [as_one_stack(plan.jobs, plan.stacks)]
        plan.jobs = list(plan.stacks[0].jobs)


def _sources(
    paths: list[Path], output: Path | None, recursive: bool, plan: Plan
) -> Iterator[tuple[Path, Path]]:
    """Yield each input with its place in an output folder, and note in `plan` what is passed over."""
    for path in paths:
        if not is_folder(path):
            if is_output(path):  # A shell's *.jpg takes in the last run's results.
                plan.earlier_results += 1
            else:
                yield path, Path(path.name)
            continue
        files = list(scan(path, recursive))
        if output is not None and path.resolve() in output.resolve().parents:
            files = [file for file in files if output.resolve() not in file.resolve().parents]
        images = [file for file in files if is_image(file) or is_folder(file) or is_dicom(file)]
        page = plan.index and _name_key(plan.index)
        plan.other_files |= {key: file for file in {*files} - {*images} if (key := _name_key(file)) != page}
        plan.earlier_results += sum(map(is_output, images))
        images = [file for file in images if not is_output(file)]
        if not images:
            plan.empty_folders.append(no_images(path, recursive))
        yield from ((file, file.relative_to(path)) for file in images)


def _target(source: Path, relative: Path, folder: Path | None, options: Options) -> Path:
    # The result goes beside the group that holds a Zarr array: slide.zarr/0 gives slide.0.denoised.zarr.
    while source.parent.name and is_zarr(source.parent):
        name = f"{source.parent.name.removesuffix('.zarr')}.{source.name.removesuffix('.zarr')}.zarr"
        source, relative = source.parent.with_name(name), relative.with_name(name)
    stem, suffix = split_name(source)
    if is_raw := suffix.lower() in RAW_SUFFIXES:
        suffix = suffix if suffix.lower() == ".dng" else ".dng"
    elif not is_image(source):
        with suppress(FileError):  # The job will say what is wrong.
            stem, suffix = source.name, identify(source).suffixes[0]
    if options.format:
        suffix = "." + options.format.removeprefix(".")
    elif suffix.lower() in BY_SUFFIX and not can_hold(BY_SUFFIX[suffix.lower()], options):
        suffix = ".tif"
    if is_raw and _has_twin(source, suffix, options):
        stem = source.name
    if stem.lower().endswith(".ome"):  # Bio-Formats knows these files by the double suffix.
        stem, suffix = stem[:-4], stem[-4:] + suffix
    if options.crop:  # Under the whole photo's name, a later batch would take it for done.
        stem += ".crop"
    if folder is None or is_same_file((folder / relative).parent, source.parent):
        return source.parent / f"{stem}{OUTPUT_MARK}{suffix}"
    return folder / relative.parent / f"{stem}{suffix}"


def _has_twin(raw: Path, suffix: str, options: Options) -> bool:
    """Whether a file beside this one, such as the camera's JPEG, would get an output of the same name."""
    rivals = {*BY_SUFFIX, *RAW_SUFFIXES} if options.format and suffix.lower() != ".dng" else {suffix.lower()}
    rivals.discard(raw.suffix.lower())
    return any(os.path.lexists(raw.with_suffix(each)) for rival in rivals for each in (rival, rival.upper()))


def _check_targets(jobs: list[Job]) -> None:
    sources = {_name_key(job.source): job.source for job in jobs}
    targets: dict[str, Path] = {}
    for job in jobs:
        key = _name_key(job.output)
        if key in sources:
            problem = f"its output would replace the input {sources[key]}; choose another folder with "
            raise FileError(job.source, problem, Option("output"))
        if key in targets:
            problem = (
                f"would share the output {job.output} with {targets[key]}; rename one, or run them apart"
            )
            raise FileError(job.source, problem)
        targets[key] = job.source


def _check_options_files(jobs: list[Job], options: Options) -> None:
    """Refuse an output that would replace a file that an option names. All but the report are read."""
    given = {name: value for name, value in vars(options).items() if isinstance(value, os.PathLike)}
    given.pop("report", None)
    outputs = {_name_key(job.output): job.output for job in jobs}
    if options.report:
        if _name_key(options.report) in {*outputs, *(_name_key(job.source) for job in jobs)}:
            raise FileError(options.report, "is the image too; give ", Option("report"), " another name")
        outputs[_name_key(options.report)] = options.report
    for name, path in given.items():
        for place in (Path(path), *Path(os.path.realpath(path)).parents):  # A Zarr output replaces a folder.
            if _name_key(place) in outputs:
                problem = "is read for ", Option(name), ", and an output would replace it"
                raise FileError(path, *problem, "; choose another name or folder for that")


def _name_key(path: Path) -> str:
    """Names that differ only in case or in how accents are coded are one file on macOS and Windows."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def _names_a_folder(output: str) -> bool:
    if Path(output).suffix.lower() in ZARR.suffixes:
        return False
    return is_folder(output) or output.endswith(("/", os.sep))


def _format(options: Options) -> Format:
    suffix = "." + str(options.format).removeprefix(".").lower()
    if suffix not in BY_SUFFIX:
        suffixes = ", ".join(format.suffixes[0].removeprefix(".") for format in FORMATS)
        raise InputError(Option("format", options.format), f" is not known; choose from {suffixes}")
    return BY_SUFFIX[suffix]


def _prepared(options: Options, output: str | os.PathLike[str] | None) -> Options:
    """Refuse bad options and links before any file is touched, and read the options' files once for all."""
    read_options(options)
    if output is not None:
        check_links(Path(output))
    if options.format is not None and not can_hold(format := _format(options), options):
        asked = Option("dtype", options.dtype) if options.as_float else Option("depth", options.depth)
        raise InputError(f"{format.name} cannot hold ", asked, "; give ", Option("format", "tif"))
    if isinstance(options.noise, Path):
        options = replace(options, noise=NoiseModel.load(options.noise))
    if not isinstance(options.noise, NoiseModel | None):
        raise InputError(
            Option("noise"), " takes a profile or a NoiseModel; a number goes in ", Option("sigma")
        )
    if not isinstance(options.dictionary, Path):
        return options
    if not options.dictionary.is_file():
        raise FileError(
            options.dictionary, "no such file; make a dictionary with: denoise learn IMAGE... -o FILE.npz"
        )
    return replace(options, dictionary=Dictionary.load(options.dictionary))
