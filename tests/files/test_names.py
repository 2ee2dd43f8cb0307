import pytest

from denoise.files import FileError, find_images


@pytest.fixture
def folder(tmp_path):
    names = "b.JPG a.Tiff [1].png ._b.JPG b.xmp b.AAE c.MOV b.CR2 b.denoised.JPG in/d.jpeg .cache/e.png"
    for name in names.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def test_a_scan_finds_images_and_nothing_else(folder):
    assert [path.name for path in find_images([folder])] == ["[1].png", "a.Tiff", "b.CR2", "b.JPG"]
    assert find_images([folder], recursive=True)[4:] == [folder / "in" / "d.jpeg"]


def test_wildcards_are_expanded_and_brackets_are_letters(folder):
    assert find_images([folder / "[1].*", folder / "?.Tiff"]) == [folder / "[1].png", folder / "a.Tiff"]


def test_each_file_is_listed_once(folder):
    assert find_images([folder / "b.JPG", folder / "in" / ".." / "b.JPG"]) == [folder / "b.JPG"]


def test_a_folder_without_images_suggests_recursion(tmp_path):
    with pytest.raises(FileError, match="recursive=True"):
        find_images([tmp_path])
