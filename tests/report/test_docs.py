import re
from pathlib import Path

from denoise.metrics import psnr
from denoise.report.methods import METHODS

DOCS = Path(__file__).resolve().parents[2] / "docs"


def run_examples(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(block, names)
    return names


def test_walk_through_denoises_and_plots(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("walkthrough.md")
    assert psnr(names["clean"], names["denoised"]) > psnr(names["clean"], names["noisy"]) + 7
    assert names["result"].failures == []
    scores = {record.method: record.psnr for record in names["result"].records if record.sigma == 25}
    assert scores["balanced"] > scores["by_hand"] > scores["wavelet"]
    assert {path.name for path in tmp_path.iterdir()} == {"atoms.png", "psnr.png"}


def test_library_example_scores_a_function_of_ones_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = run_examples("compare.md")["result"].records
    assert [record.method for record in records] == ["fast", "tv", "blur"] * 2
    assert (tmp_path / "results" / "report.html").is_file()


def test_dask_example_removes_the_noise_of_one_corner():
    names = run_examples("large-images.md")
    assert names["result"].shape == names["stack"].shape
    assert names["corner"].std() < 10


def test_manual_lists_every_method():
    manual = (DOCS / "compare.md").read_text(encoding="utf-8")
    assert [name for name in METHODS if f"`{name}`" not in manual] == []
