"""Compare RSLPP_AGE with LPP and three kinds of PCA by nearest-neighbour recognition.

Follows the experiment of Zhan, Wu and Fang: PCA to 98% of the variance, a fixed number of training samples
per class, and the mean accuracy over seeded splits. A data file is a MATLAB file whose X holds one sample
per row and whose Y holds the classes. With corrupted pixels the PCA step is left out, as it would spread
each bad pixel over all the features.

    python scripts/recognition.py                      the table for the five public sets
    python scripts/recognition.py ORL.mat:5 -o plots   5 training samples per class, with both plots
"""

import argparse
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, parallel_config
from matplotlib.figure import Figure
from scipy.io import loadmat
from scipy.io.matlab import MatReadError
from sklearn.base import TransformerMixin
from sklearn.decomposition import PCA, SparsePCA
from sklearn.metrics import pairwise_distances_argmin

from denoise.analysis import LPP, RSLPP_AGE

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PUBLIC_SETS = [("COIL20", 10), ("COIL20", 20), ("warpPIE10P", 10), ("warpAR10P", 6), ("ORL", 5), ("Yale", 6)]
METHODS: dict[str, Callable[[int], TransformerMixin]] = {
    "RSLPP_AGE": RSLPP_AGE,
    "LPP": LPP,
    "PCA": lambda size: PCA(size, svd_solver="full"),
    "whitened PCA": lambda size: PCA(size, svd_solver="full", whiten=True),
    "sparse PCA": lambda size: SparsePCA(size, alpha=0.1, method="cd", tol=1e-4, random_state=0),
}
# Okabe and Ito's colours, with a marker each for readers who cannot tell them apart.
STYLES = [("#D55E00", "o-"), ("#0072B2", "s-"), ("#000000", "^-"), ("#009E73", "D-"), ("#CC79A7", "v--")]
DIMENSIONS = (5, 10, 15, 20, 30, 40)
CORRUPTED_SHARES = (0.0, 0.1, 0.2, 0.3, 0.4)


def load(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the samples and their classes."""
    try:
        with path.open("rb") as file:
            content = loadmat(file)
        samples, classes = np.asarray(content["X"], float), content["Y"].ravel()
    except (KeyError, IndexError, ValueError, NotImplementedError, MatReadError) as error:
        raise ValueError(f"{path}: not a MATLAB file (version 7 or older) with matrices X and Y") from error
    if len(samples) != len(classes):
        raise ValueError(
            f"{path}: X has {len(samples)} rows but Y {len(classes)} classes; put samples in rows"
        )
    return samples, classes


def split(classes: np.ndarray, per_class: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the training and the test samples."""
    rng = np.random.default_rng(seed)
    shuffled = [rng.permutation(np.flatnonzero(classes == label)) for label in np.unique(classes)]
    if not 0 < per_class < (smallest := min(map(len, shuffled))):
        raise ValueError(
            f"the smallest class has {smallest} samples, so train on 1 to {smallest - 1} per class"
        )
    return (
        np.concatenate([members[:per_class] for members in shuffled]),
        np.concatenate([members[per_class:] for members in shuffled]),
    )


def corrupt(samples: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Set a share of all pixels to the darkest or the brightest value of the data."""
    rng = np.random.default_rng([seed, 1])
    extremes = rng.choice([samples.min(), samples.max()], samples.shape)
    return np.where(rng.random(samples.shape) < share, extremes, samples)


def prepare(
    samples: np.ndarray, classes: np.ndarray, per_class: int, seed: int, *, reduce: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return training samples, their classes, test samples and theirs. Only the first inform the PCA."""
    train, test = split(classes, per_class, seed)
    if reduce:
        samples = PCA(0.98, svd_solver="full").fit(samples[train]).transform(samples)
    # Sparse PCA's penalty is absolute, so every set is brought to a mean squared length of 1.
    samples = samples / np.sqrt(samples[train].var(axis=0).sum())
    return samples[train], classes[train], samples[test], classes[test]


def accuracy(
    method: TransformerMixin,
    train: np.ndarray,
    train_classes: np.ndarray,
    test: np.ndarray,
    test_classes: np.ndarray,
) -> float:
    """Return the percentage of test samples whose nearest training sample has their class."""
    method.fit(train)
    nearest = pairwise_distances_argmin(method.transform(test), method.transform(train))
    return 100 * float(np.mean(train_classes[nearest] == test_classes))


def score(
    samples: np.ndarray,
    classes: np.ndarray,
    per_class: int,
    *,
    splits: int,
    dimensions: Iterable[int],
    corrupted: float = 0.0,
    reduce: bool = True,
) -> np.ndarray:
    """Return accuracies by split, dimension and method; NaN where the data has too few dimensions."""

    def score_split(seed: int) -> list[list[float]]:
        data = prepare(corrupt(samples, corrupted, seed), classes, per_class, seed, reduce=reduce)
        most = min(len(data[0]) - 1, data[0].shape[1])
        return [
            [accuracy(make(size), *data) if size <= most else np.nan for make in METHODS.values()]
            for size in dimensions
        ]

    return np.array(Parallel()(delayed(score_split)(seed) for seed in range(splits)))


def plot(path: Path, title: str, label: str, positions: Iterable[float], scores: np.ndarray) -> None:
    """Draw each method's mean accuracy, in a band of one deviation over the splits."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    curves = zip(METHODS, STYLES, scores.mean(axis=0).T, scores.std(axis=0).T, strict=True)
    for name, (color, style), mean, deviation in curves:
        axes.plot(positions, mean, style, color=color, markerfacecolor="none", label=name)
        axes.fill_between(positions, mean - deviation, mean + deviation, color=color, alpha=0.1, linewidth=0)
    axes.set(xlabel=label, ylabel="Accuracy (%)", xticks=positions)
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=130)


def run(path: Path, per_class: int | None, options: argparse.Namespace) -> None:
    """Print one set's row of the table, and draw its plots if there is a folder for them."""
    samples, classes = load(path)
    if per_class is None:
        per_class = np.unique(classes, return_counts=True)[1].min() // 2
    title = f"{path.stem} ({per_class})"
    dimensions = sorted({options.dimension, *(DIMENSIONS if options.output else ())})
    scores = score(samples, classes, per_class, splits=options.splits, dimensions=dimensions)
    chosen = scores[:, dimensions.index(options.dimension)]
    if np.isnan(chosen).any():
        raise ValueError(f"{path}: PCA leaves fewer than {options.dimension} dimensions; lower --dimension")
    print_row(title, [f"{column.mean():.1f} ± {column.std():.1f}" for column in chosen.T])
    if not options.output:
        return
    options.output.mkdir(parents=True, exist_ok=True)
    stem = f"{path.stem}-{per_class}"
    kept = np.isfinite(scores).all(axis=(0, 2)).sum()
    plot(options.output / f"{stem}-dimension.png", title, "Dimensions", dimensions[:kept], scores[:, :kept])

    by_share = []
    for share in CORRUPTED_SHARES:
        by_share.append(
            score(
                samples,
                classes,
                per_class,
                splits=min(options.splits, options.corrupted_splits),
                dimensions=[options.dimension],
                corrupted=share,
                reduce=options.reduce_corrupted,
            )
        )
        cells = [f"{column.mean():.1f} ± {column.std():.1f}" for column in by_share[-1][:, 0].T]
        print_row(f"  {share:.0%} corrupted", cells)
    percent = [100 * share for share in CORRUPTED_SHARES]
    plot(
        options.output / f"{stem}-corruption.png", title, "Corrupted pixels (%)", percent, np.hstack(by_share)
    )


def print_row(title: str, cells: Iterable[str]) -> None:
    print(f"{title:<18}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def data_set(argument: str) -> tuple[Path, int | None]:
    name, _, count = argument.rpartition(":")
    return (Path(name), int(count)) if name and count.isdigit() else (Path(argument), None)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("sets", nargs="*", type=data_set, metavar="FILE[:N]", help="N trains per class; half by default")
    add("--data", type=Path, default=DATA, help="the folder whose faces/ is used when no file is given")
    add("-o", "--output", type=Path, help="a folder for the plots against dimension and corrupted pixels")
    add("--dimension", type=int, default=20, help="of the table and the corruption plot (20)")
    add("--splits", type=int, default=20, help="random splits to average (20)")
    add("--corrupted-splits", type=int, default=5, help="the same for each share of corrupted pixels (5)")
    add("--reduce-corrupted", action="store_true", help="keep the PCA step for corrupted pixels: faster")
    add("--workers", type=int, default=-1, help="processes to use; all cores by default")
    options = parser.parse_args(argv)
    if min(options.dimension, options.splits, options.corrupted_splits) < 1:
        parser.error("the dimension and the numbers of splits must be at least 1")

    public = [(options.data / "faces" / f"{name}.mat", count) for name, count in PUBLIC_SETS]
    print_row("Accuracy (%)", METHODS)
    try:
        with parallel_config(n_jobs=options.workers):
            for path, per_class in options.sets or public:
                run(path, per_class, options)
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
