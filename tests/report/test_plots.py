import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from skimage import data

from denoise.api import estimate_noise
from denoise.noise.synthetic import add_noise
from denoise.report.model_plots import plot_noise_by_brightness, plot_noise_by_frequency
from denoise.report.plots import plot_gain, plot_psnr, plot_time
from denoise.report.records import Record
from denoise.report.style import method_styles

PLOTS = [plot_psnr, plot_gain, plot_time]
NAMES = ["best", "balanced", "fast", "paper", "dct", "bm3d", "nl-means", "wavelet", "tv", "opencv", "_mine"]


def make_records(images=("a", "b"), methods=NAMES, levels=(10, 25, 50)):
    return [
        Record(image, method, sigma, 40 - sigma / 5 - rank / 4 + row, 0.9, 1 / (rank + 1), 20, 0.5)
        for row, image in enumerate(images)
        for sigma in levels
        for rank, method in enumerate(methods)
    ]


def legend(ax):
    entries = zip(ax.get_legend().get_texts(), ax.get_legend().legend_handles, strict=True)
    return {text.get_text(): (line.get_color(), line.get_marker()) for text, line in entries}


def assert_readable(ax):
    """No label overlaps another or leaves the figure."""
    FigureCanvasAgg(ax.figure).draw()
    texts = [ax.xaxis.label, ax.yaxis.label, *(ax.get_legend().get_texts() if ax.get_legend() else ())]
    for axis in (ax.xaxis, ax.yaxis):
        low, high = sorted(axis.get_view_interval())
        ticks = axis.get_major_ticks() + axis.get_minor_ticks()
        texts += [tick.label1 for tick in ticks if low <= tick.get_loc() <= high]
    boxes = [text.get_window_extent() for text in texts if text.get_text()]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_plots_show_the_means():
    records = make_records(methods=["tv"])
    assert plot_psnr(records).lines[0].get_xydata().tolist() == [[10, 38.5], [25, 35.5], [50, 30.5]]
    assert plot_gain(records).lines[0].get_xdata() == pytest.approx([43 / 3, 46 / 3])
    assert plot_time(records).lines[0].get_xydata()[0] == pytest.approx([1, 104.5 / 3])


def test_means_that_lack_an_image_are_not_plotted():
    records = make_records(methods=["tv", "fast"])[:-1]
    assert [len(line.get_xdata()) for line in plot_psnr(records).lines] == [3, 2]
    assert list(legend(plot_time(records))) == ["tv"]


@pytest.mark.parametrize("plot", PLOTS)
def test_plot_uses_the_axes_given_and_names_its_units(plot):
    ax = Figure().add_subplot()
    assert plot(make_records(), ax=ax) is ax
    labels = [text for text in (ax.get_xlabel(), ax.get_ylabel()) if text]
    assert labels
    assert all(text.endswith(")") for text in labels)


def test_method_keeps_its_own_look_in_every_plot():
    looks = [legend(plot(make_records())) for plot in PLOTS]
    assert looks[0] == looks[1] == looks[2]
    assert len({color for color, _ in looks[0].values()}) == len(NAMES)
    assert legend(plot_psnr(make_records(methods=["_mine", "tv"]))).items() <= looks[0].items()
    assert len({str(style) for style in method_styles("abcdefghi").values()}) == 9


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize(("images", "levels"), [(1, (10, 25, 50)), (100, (1, 1.5, 2, 100))])
def test_no_label_overlaps_or_leaves_the_figure(plot, images, levels):
    names = [f"a very long name for a photograph, number {i}.png" for i in range(images)]
    assert_readable(plot(make_records(names, levels=levels)))


@pytest.mark.parametrize("plot", [plot_noise_by_frequency, plot_noise_by_brightness])
@pytest.mark.parametrize("kind", ["gaussian", "poisson", "correlated"])
def test_noise_plots_are_readable(plot, kind):
    assert_readable(plot(estimate_noise(add_noise(data.astronaut()[::2, ::2], 15, kind=kind))))


@pytest.mark.parametrize("plot", PLOTS)
def test_infinite_psnr_is_marked_on_the_frame(plot):
    ax = plot([*make_records(["a"], ["tv"], [10]), Record("a", "copy", 10, math.inf, 1, 0.1, 20, 0.5)])
    FigureCanvasAgg(ax.figure).draw()
    assert np.isfinite(ax.axis()).all()
    assert [text.get_text() for text in ax.texts] == ["∞"]
    assert list(legend(ax)) == ["copy", "tv"]


def test_writing_a_report_leaves_the_backend_and_style_alone(tmp_path):
    script = """
import sys, matplotlib, numpy
matplotlib.use("template")
before = dict(matplotlib.rcParams)
from denoise.report import comparison, folder, photo
folder.write_comparison(comparison.compare({"a": numpy.eye(20)}, methods=["tv"], levels=[10]), sys.argv[1])
assert dict(matplotlib.rcParams) == before
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
