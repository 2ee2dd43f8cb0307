"""DICOM files and series, as pydicom writes and reads them, and as dciodvfy and dcm2niix see them."""

import shutil
import struct
import subprocess
import tracemalloc
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from pydicom import uid

from denoise import denoise
from denoise.files import extras
from tests.cli.running import names, run, succeed
from tests.files.samples import error, noisy, save, scene
from tests.files.scans import OBLIQUE, item, place, save_dicom

FAST = "--preset", "fast"
CLEAN = np.stack([8 * np.roll(scene(40, 48, 1).astype(np.int16), at, 1) for at in range(6)])
VOLUME = noisy(CLEAN, 80)
MARKS = {
    "ImageType",
    "SOPInstanceUID",
    "SeriesInstanceUID",
    "SourceImageSequence",
    "ContributingEquipmentSequence",
}
STALE = {"IconImageSequence", "SmallestImagePixelValue", "LargestImagePixelValue"}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def packed(*streams):
    return {"PixelData": pydicom.encaps.encapsulate([bytes(each) for each in streams])}


def true_values(path):
    dataset = pydicom.dcmread(path)
    return dataset.pixel_array * float(dataset.RescaleSlope) + float(dataset.RescaleIntercept)


def changed_attributes(first, second):
    """Group lengths are retired, and would be wrong after any change."""
    first, second = pydicom.dcmread(first), pydicom.dcmread(second)
    tags = [tag for tag in {*first.keys(), *second.keys()} if tag.element]
    changed = (
        tag for tag in tags if tag not in first or tag not in second or first[tag].value != second[tag].value
    )
    return {pydicom.datadict.keyword_for_tag(tag) or str(tag) for tag in changed} - {"PixelData"}


def errors_in(path):
    found = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace").stderr
    return {line for line in found.splitlines() if line.startswith("Error")}


@needs("dciodvfy")
def test_the_samples_come_back_whole_and_valid(reference_data):
    sources = sorted((reference_data / "dicom").iterdir())
    assert len(succeed(*sources, "--strength", 0, "-o", "out", "--json").records) == 6
    for source in sources:
        output = Path("out", source.name)
        assert MARKS - {"ImageType"} <= changed_attributes(source, output) <= MARKS | STALE
        before, after = pydicom.dcmread(source), pydicom.dcmread(output)
        assert not STALE & {*after.dir()}
        if source.name == "JPEG-LL.dcm":
            (stream,) = pydicom.encaps.generate_frames(before.PixelData, number_of_frames=1)
            np.testing.assert_array_equal(after.pixel_array, imagecodecs.ljpeg_decode(stream))
        else:
            np.testing.assert_array_equal(after.pixel_array, before.pixel_array, strict=True)
        # PS3.3 C.8.13.4 says that these attributes "may be present otherwise", which dciodvfy overlooks.
        allowed = "Module=<MRPulseSequence>", "Module=<BulkMotionSynchronization>"
        new = errors_in(output) - errors_in(source)
        assert not {line for line in new if not (source.name == "emri_small.dcm" and line.endswith(allowed))}


def test_an_output_is_marked_as_derived():
    icon = item(Rows=2, Columns=2, BitsAllocated=8, PixelData=b"icon")
    dataset = pydicom.dcmread(
        save_dicom("IM1", VOLUME[0], LargestImagePixelValue=2000, IconImageSequence=[icon])
    )
    block = dataset.private_block(0x0009, "A maker", create=True)
    block.add_new(0x10, "SQ", [icon])
    block.add_new(0x11, "LO", "kept")
    dataset.preamble = b"II*\0".ljust(128, b"\1")
    dataset.save_as("IM1")
    assert "not kept in IM1.denoised.dcm: icon" in succeed("IM1", *FAST).stderr
    assert changed_attributes("IM1", "IM1.denoised.dcm") - STALE == MARKS | {"(0009,1010)"}
    assert b"icon" not in Path("IM1.denoised.dcm").read_bytes()
    result = pydicom.dcmread("IM1.denoised.dcm")
    assert result.ImageType == ["DERIVED", "PRIMARY", "AXIAL"]
    assert result.SourceImageSequence[0].ReferencedSOPInstanceUID == dataset.SOPInstanceUID
    assert result.file_meta.MediaStorageSOPInstanceUID == result.SOPInstanceUID
    assert result.SOPInstanceUID.is_valid
    assert error(result.pixel_array, CLEAN[0]) < 30
    succeed("IM1", *FAST, "--strength", 0.5, "-o", "other.dcm")
    assert {"SOPInstanceUID", "SeriesInstanceUID"} <= changed_attributes("IM1.denoised.dcm", "other.dcm")


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.ImplicitVRLittleEndian, None),
        (uid.ExplicitVRBigEndian, None),
        (uid.DeflatedExplicitVRLittleEndian, None),
        (uid.JPEGLosslessSV1, lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=12)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (
            uid.JPEG2000Lossless,
            lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k", reversible=True),
        ),
    ],
)
def test_every_coding_gives_the_same_signed_values(syntax, encode):
    stored = VOLUME[:2] - np.int16(1000)
    coded = packed(*map(encode, stored.view(np.uint16) & 0xFFF)) if encode else {}
    save_dicom("a.dcm", stored, syntax=syntax, NumberOfFrames=2, BitsStored=12, HighBit=11, **coded)
    succeed("a.dcm", "--strength", 0)
    np.testing.assert_array_equal(pydicom.dcmread("a.denoised.dcm").pixel_array, stored)


def test_lossy_colour_comes_back_as_rgb_and_stays_marked_as_lossy():
    stream = imagecodecs.jpeg8_encode(scene(), level=95)
    color = {"SamplesPerPixel": 3, "PhotometricInterpretation": "YBR_FULL_422", "PlanarConfiguration": 0}
    bits = {"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7, "RescaleSlope": None, "RescaleIntercept": None}
    save_dicom("a.dcm", scene()[..., 0], syntax=uid.JPEGBaseline8Bit, **color, **bits, **packed(stream))
    succeed("a.dcm", "--strength", 0)
    result = pydicom.dcmread("a.denoised.dcm")
    assert (result.PhotometricInterpretation, result.LossyImageCompression) == ("RGB", "01")
    np.testing.assert_array_equal(result.pixel_array, imagecodecs.jpeg8_decode(stream))


def test_values_count_after_rescaling_and_padding_is_missing():
    stored = VOLUME[0].copy()
    stored[:, :6], stored[:4] = -2000, -1995
    padding = stored < -1990
    dataset = pydicom.dcmread(save_dicom("a.dcm", stored, RescaleSlope=0.25))
    dataset.add_new("PixelPaddingValue", "SS", -2000)
    dataset.add_new("PixelPaddingRangeLimit", "SS", -1990)
    dataset.save_as("a.dcm")
    (record,) = succeed("a.dcm", *FAST, "--json").records
    assert record["noise"][0]["sigma"] == pytest.approx(20, rel=0.15)
    result = pydicom.dcmread(record["output"]).pixel_array
    np.testing.assert_array_equal(result[padding], stored[padding])
    assert error(result[~padding], CLEAN[0][~padding]) < 30
    succeed("a.dcm", "--strength", 0, "--dtype", "float32")
    np.testing.assert_array_equal(
        tifffile.imread("a.denoised.tif"), np.where(padding, np.nan, stored / 4 - 1024)
    )


def save_two_series():
    """Return each series' files in their order in space. The second has a slope for each slice."""
    numbers = iter(np.random.default_rng(0).permutation(12))
    first = [save_dicom(f"in/IM{next(numbers)}", VOLUME[at], at) for at in range(6)]
    second = [
        save_dicom(
            f"in/1.2.{next(numbers)}", VOLUME[at, :32] * (at + 1), at, 2, RescaleSlope=round(1 / (at + 1), 9)
        )
        for at in range(6)
    ]
    return first, second


def test_a_shuffled_folder_comes_out_as_volumes():
    series = save_two_series()
    save_dicom("in/report", VOLUME[0], SOPClassUID=uid.BasicTextSRStorage, Rows=None, PixelData=None)
    result = succeed("in", "-o", "out", *FAST, "--json")
    assert [each["frames"] for each in result.records] == ["depth"] * 12
    assert "1 other file passed over" in result.stderr
    identifiers = []
    for paths in series:
        outputs = [f"out/{path.name}.dcm" for path in paths]
        expected = denoise(np.float32(list(map(true_values, paths))), depth_axis=0, preset="fast")
        np.testing.assert_allclose(list(map(true_values, outputs)), expected, atol=0.51)
        (identifier,) = {pydicom.dcmread(each).SeriesInstanceUID for each in outputs}
        identifiers.append(identifier)
    assert len({*identifiers, "1.2.3.1", "1.2.3.2"}) == 4

    written = Path(outputs[2]).read_bytes()
    Path(outputs[2]).unlink()
    records = succeed("in", "-o", "out", *FAST, "--json").records
    assert [each.get("settings") for each in records] == ["same"] * 11 + [None]
    assert Path(outputs[2]).read_bytes() == written


@needs("dcm2niix")
@pytest.mark.parametrize("crop", [(), ("--crop", "5,8,30,20")])
def test_dcm2niix_finds_the_volumes_in_their_places(crop):
    save_two_series()
    succeed("in", "-o", "out", *FAST, *crop)
    for folder in "in", "out":
        subprocess.run(
            ["dcm2niix", "-f", "%s", "-b", "n", "-i", "n", folder], check=True, capture_output=True
        )
    for series in 1, 2:
        before, after = (nibabel.load(f"{folder}/{series}.nii") for folder in ("in", "out"))
        # dcm2niix reverses the rows.
        before = before.slicer[5:35, before.shape[1] - 28 : before.shape[1] - 8] if crop else before
        assert after.shape == before.shape
        np.testing.assert_allclose(after.affine, before.affine, atol=1e-3)


def test_repeats_other_planes_and_bad_slices_of_a_series():
    for repeat, depth in np.ndindex(2, 3):
        save_dicom(
            f"in/{repeat}{depth}.dcm", noisy(CLEAN[depth], 80, repeat), depth, AcquisitionNumber=repeat
        )
    save_dicom("in/scout.dcm", VOLUME[0], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    records = succeed("in", "-o", "out", *FAST, "--json").records
    assert [(Path(each["input"]).stem, each["frames"]) for each in records] == [
        *((name, "depth") for name in ("00", "01", "02", "10", "11", "12")),
        ("scout", None),
    ]
    Path("in/11.dcm").write_bytes(Path("in/11.dcm").read_bytes()[:-100])
    result = run("in", "-o", "again", *FAST, "--quiet")
    assert result.status == 1
    assert result.stderr.count("error: ") == result.stderr.count("in/11.dcm: is damaged") == 1
    assert len(names(Path("again"))) == 6


@needs("dciodvfy")
def test_an_enhanced_image_is_ordered_rescaled_and_marked_by_frame():
    order = [3, 0, 5, 1, 4, 2]
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=place(at))],
            PixelValueTransformationSequence=[
                item(RescaleSlope=1, RescaleIntercept=100 * at, RescaleType="HU")
            ],
            CTImageFrameTypeSequence=[item(FrameType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"])],
        )
        for at in order
    ]
    plain = dict.fromkeys(
        ["ImagePositionPatient", "ImageOrientationPatient", "RescaleSlope", "RescaleIntercept"]
    )
    save_dicom(
        "a.dcm", (VOLUME - 100 * np.arange(6, dtype=np.int16)[:, None, None])[order], **plain,
        SOPClassUID=uid.EnhancedCTImageStorage, NumberOfFrames=6, PerFrameFunctionalGroupsSequence=frames,
        SharedFunctionalGroupsSequence=[item(PlaneOrientationSequence=[item(ImageOrientationPatient=OBLIQUE)])],
        ImageType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"],
    )  # fmt: skip
    assert succeed("a.dcm", *FAST, "--json").records[0]["frames"] == "depth"
    result, expected = (
        pydicom.dcmread("a.denoised.dcm"),
        denoise(np.float32(VOLUME), depth_axis=0, preset="fast"),
    )
    np.testing.assert_allclose(
        result.pixel_array + 100 * np.array(order)[:, None, None], expected[order], atol=0.51
    )
    last = result.PerFrameFunctionalGroupsSequence[-1]
    assert last.CTImageFrameTypeSequence[0].FrameType[0] == "DERIVED"
    assert last.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber == 6
    assert not errors_in("a.denoised.dcm") - errors_in("a.dcm")


def test_no_page_or_message_shows_the_patient():
    save_dicom("in/a.dcm", VOLUME[0])
    save_dicom("in/b.dcm", VOLUME[0], series=2, BurnedInAnnotation="YES")
    bad = save_dicom("in/c.dcm", VOLUME[0], series=3, NumberOfFrames=123456)
    bad.write_bytes(bad.read_bytes().replace(b"123456", b"Secret"))
    runs = [run("in", "-o", "out", *FAST, "--report", "index.html", "--json")]
    runs += [succeed(f"in/{name}.dcm", *FAST, "--report", f"{name}.html") for name in "ab"]
    runs += [run(command, "in/b.dcm", "-o", command) for command in ("analyze", "compare")]
    assert all("patient's details" in each.stderr for each in runs[2:])
    pages = [Path(f"{name}.html").read_text(encoding="utf-8") for name in ("index", "a", "b")]
    assert not any("Secret" in text for text in [*pages, *(each.stdout + each.stderr for each in runs)])
    assert [page.count("<img") for page in pages][::2] == [3, 0]


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLSLossless])
def test_a_cut_file_gets_one_line(syntax):
    coded = packed(imagecodecs.jpegls_encode(VOLUME[0].astype("u2"))) if syntax.is_compressed else {}
    sound = save_dicom("a.dcm", VOLUME[0], syntax=syntax, **coded).read_bytes()
    for length in (*range(132, 1100, 37), len(sound) // 2, len(sound) - 12):
        Path("a.dcm").write_bytes(sound[:length])
        assert "a.dcm: is damaged or cut short" in run("a.dcm").refusal()
    assert names(Path()) == ["a.dcm"]


def test_files_that_claim_too_much_are_refused_in_little_memory():
    frame = VOLUME[0].astype("u2")
    stream = bytes(imagecodecs.jpeg2k_encode(frame, codecformat="j2k"))
    vast = stream[:8] + struct.pack(">II", 30000, 30000) + stream[16:]
    long = save_dicom("long.dcm", frame)
    long.write_bytes(long.read_bytes().replace(struct.pack("<I", frame.nbytes), b"\xf0\xff\xff\xff")[:-10])
    cases = {
        save_dicom("wide.dcm", frame, Rows=65535, Columns=65535): "--max-megapixels",
        save_dicom("many.dcm", frame, NumberOfFrames=2**30): "--max-megapixels",
        save_dicom("short.dcm", frame, Rows=15000, Columns=15000): "pixel data is missing",
        save_dicom(
            "rle.dcm", frame, 0, 1, uid.RLELossless, Rows=15000, Columns=15000, **packed(stream)
        ): "missing",
        save_dicom("inner.dcm", frame, 0, 1, uid.JPEG2000, **packed(vast)): "another size",
        save_dicom(
            "outer.dcm", frame, 0, 1, uid.JPEG2000, Rows=15000, Columns=15000, **packed(stream)
        ): "size",
        long: "pixel data is missing",
    }
    tracemalloc.start()
    try:
        for path, words in cases.items():
            assert words in run(path).refusal()
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("attributes", "options", "words"),
    [
        ({"SOPClassUID": uid.SegmentationStorage}, (), "Segmentation"),
        ({"SOPClassUID": uid.RTDoseStorage}, (), "RT Dose"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, (), "palette"),
        ({"ModalityLUTSequence": []}, (), "table"),
        ({"HighBit": 15, "BitsStored": 12}, (), "layout of bits"),
        ({"syntax": uid.MPEG4HP41, **packed(b"film")}, (), "MPEG-4"),
        ({"ShutterShape": "CIRCULAR"}, ("--crop", "1,1,8,8"), "shutter"),
        ({}, ("--dtype", "float32", "-o", "b.dcm"), "cannot hold float32"),
        ({}, ("--depth", "8", "-o", "b.dcm"), "leave out --depth"),
    ],
)
def test_what_cannot_be_done_right_is_refused_by_name(attributes, options, words):
    assert words in run(save_dicom("a.dcm", VOLUME[0], **attributes), *options).refusal()


def test_dicom_needs_its_extra_and_a_dicom_source(monkeypatch):
    assert "only a DICOM file" in run(save(Path("a.png"), scene()), "-o", "a.dcm").refusal()
    source = save_dicom("IM1", VOLUME[0])
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert ".[science]" in run(source).refusal()
