"""The command against a real cluster of two worker processes, on loopback."""

import os
import signal
import socket
from pathlib import Path

import dask
import numpy as np
import psutil
import pytest
import tifffile
import zarr
from distributed import Client, LocalCluster

from denoise.execute import blocks
from denoise.files import read_picture, windows
from denoise.files.spool import Spool
from denoise.jobs import cluster as cluster_module
from tests.cli.running import finish, names, run, start, succeed
from tests.cli.test_channels import CUBE
from tests.files.samples import XMP, noisy, save, scene

FAST = "--preset", "fast", "--sigma", 15, "--quiet"
GREY = noisy(scene(64, 1200, 1))
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}


@pytest.fixture(scope="module")
def client():
    with (
        # Idle workers steal tasks when timing favours it, which would hide a bad first placement.
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    client.wait_for_workers(2, timeout=300)  # one may be restarting after a kill
    return "--scheduler", client.scheduler.address


@pytest.fixture(autouse=True)
def folder(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # after the workers have started elsewhere
    monkeypatch.setattr(blocks, "LONGEST_SIDE", 100)
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 120)  # the machine may be busy


@pytest.fixture
def large(monkeypatch):
    """A file that counts as large, with its whole-image result in whole.tif."""
    succeed(save(Path("a.tif"), GREY, tile=(32, 32), compression="zlib"), "-o", "whole.tif", *FAST)
    monkeypatch.setattr(windows, "LARGE", 0)
    return "a.tif"


def tasks_done(client):
    counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    return np.array([counts[worker] for worker in sorted(counts)])


def after_first_block(monkeypatch, action):
    write, pending = Spool.__setitem__, [action]

    def write_and_act(*arguments):
        write(*arguments)
        while pending:
            pending.pop()()

    monkeypatch.setattr(Spool, "__setitem__", write_and_act)


def test_the_workers_share_a_large_file_and_give_the_same_pixels(client, on_cluster, large):
    before = tasks_done(client)
    succeed(large, *FAST, *on_cluster)
    shares = tasks_done(client) - before
    assert len(shares) == 2
    assert shares.min() >= 1
    np.testing.assert_array_equal(tifffile.imread("a.denoised.tif"), tifffile.imread("whole.tif"))

    zarr.create_array("b.zarr", data=GREY, chunks=(64, 64))
    succeed("b.zarr", *FAST, *on_cluster)
    np.testing.assert_array_equal(zarr.open_array("b.denoised.zarr")[:], tifffile.imread("whole.tif"))


def test_the_frames_of_an_ordinary_file_are_sent_too(client, on_cluster):
    source, before = save(Path("a.npy"), noisy(np.stack([scene(40, 48)] * 4))), tasks_done(client)
    succeed(source, "--axes", "TYXS", "-o", "here.npy", *FAST)
    succeed(source, "--axes", "TYXS", "-o", "there.npy", *FAST, *on_cluster)
    assert (tasks_done(client) - before).sum() >= 4
    np.testing.assert_array_equal(np.load("there.npy"), np.load("here.npy"))


def test_a_batch_is_sent_file_by_file_with_its_warnings_and_errors(client, on_cluster):
    for seed, name in enumerate(["a.png", "b.jpg", "deep/c.tif"]):
        save(Path("in", name), noisy(scene(), seed=seed))
    Path("in/bad.png").write_bytes(Path("in/a.png").read_bytes()[:200])
    options, before = ("in", "-r", *FAST, "--quality", 90, "--json"), tasks_done(client)
    here, there = run(*options, "-o", "here"), run(*options, "-o", "there", *on_cluster)
    assert (tasks_done(client) - before).sum() >= 4
    assert (there.status, names(Path("there"))) == (1, ["a.png", "b.jpg", "deep/c.tif"])
    assert all(
        Path("there", name).read_bytes() == Path("here", name).read_bytes() for name in names(Path("there"))
    )
    assert sorted(there.stderr.splitlines()[:-1]) == sorted(here.stderr.splitlines()[:-1])


def test_a_large_tiff_that_compresses_well_is_sent_in_blocks_in_a_batch_too(client, on_cluster, large):
    other, before = save(Path("b.png"), GREY[:, :64]), tasks_done(client)
    succeed(large, other, *FAST, *on_cluster)
    assert (tasks_done(client) - before).sum() >= 12
    np.testing.assert_array_equal(read_picture("a.denoised.tif"), read_picture("whole.tif"))


def test_workers_with_another_release_are_refused(on_cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "_VERSION_NAME", "numpy:__version__")
    line = run(save(Path("a.png"), GREY), *on_cluster).refusal()
    assert f"has ksvd-denoise {np.__version__}; install version {cluster_module.__version__}" in line
    monkeypatch.setattr(cluster_module, "_VERSION_NAME", "no_such_package:__version__")
    assert "has an old ksvd-denoise, or none" in run("a.png", *on_cluster).refusal()


def test_a_file_that_the_workers_cannot_see_is_named(on_cluster, large, monkeypatch):
    after_first_block(monkeypatch, Path(large).unlink)
    assert "on every machine" in run(large, *FAST, *on_cluster).refusal()
    assert names(Path()) == ["whole.tif"]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_worker_killed_in_the_middle_changes_nothing(client, on_cluster, large, monkeypatch):
    workers, killed = client.run(os.getpid), []

    def kill_the_worker_with_most_to_lose():
        held, running = client.has_what(), client.processing()
        killed.append(workers[max(workers, key=lambda worker: len(held[worker]) + len(running[worker]))])
        os.kill(killed[0], signal.SIGKILL)

    after_first_block(monkeypatch, kill_the_worker_with_most_to_lose)
    assert succeed(large, *FAST, *on_cluster).stderr == ""
    assert killed[0] not in client.run(os.getpid).values()
    np.testing.assert_array_equal(read_picture("a.denoised.tif"), read_picture("whole.tif"))


def test_a_scheduler_lost_in_the_middle_gives_one_line_and_no_output(large, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 5)  # it also waits this long to reconnect
    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **LOOPBACK
    ) as cluster:
        after_first_block(monkeypatch, cluster.close)
        assert "failed or went away" in run(large, *FAST, "--scheduler", cluster.scheduler_address).refusal()
    assert names(Path()) == ["a.tif", "whole.tif"]


def test_a_scheduler_that_cannot_be_reached_gives_one_line():
    source = save(Path("a.png"), GREY)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and never listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        impatient = "import denoise.jobs.cluster as cluster; cluster.CONNECT_SECONDS = 0.5"
        line = finish(start(source, "--scheduler", address, before=impatient)).refusal()
    assert f"{address}: no Dask scheduler answers" in line
    assert "needs an address" in run(source, "--scheduler", "").refusal()
    assert names(Path()) == ["a.png"]


def test_the_command_opens_no_port(on_cluster, large, monkeypatch):
    def listening():
        return {
            each.laddr for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN
        }

    before, during = listening(), []
    after_first_block(monkeypatch, lambda: during.append(listening()))
    succeed(large, *FAST, *on_cluster)
    assert during == [before]


def test_files_that_are_sent_whole_get_their_sidecars_and_can_be_resumed(on_cluster):
    for name in "ab":
        save(Path("in", f"{name}.png"), GREY[:, :64])
        Path("in", f"{name}.xmp").write_bytes(XMP)
    Path("in/a.png.dop").touch()
    assert "the edits in a.png.dop" in succeed("in", "-o", "out", *FAST, *on_cluster).stderr
    assert names(Path("out")) == ["a.png", "a.xmp", "b.png", "b.xmp"]
    assert Path("out/b.xmp").read_bytes().startswith(XMP)
    save(Path("in/b.png"), GREY[:, 64:128])
    assert [each["status"] for each in run("in", "-o", "out", *FAST, "--json").records] == [
        "skipped",
        "failed",
    ]


def test_a_stack_of_files_and_a_spectrum_give_the_same_pixels_on_a_cluster(on_cluster, monkeypatch):
    paths = [save(Path(f"{at}.tif"), band, compression="zlib") for at, band in enumerate(CUBE[:5])]
    cube = save(Path("cube.tif"), CUBE, metadata={"axes": "EYX"})
    monkeypatch.setattr(windows, "LARGE", 0)
    for arguments in (*paths, "--stack"), (cube,):
        succeed(*arguments, *FAST, "-o", "here/")
        succeed(*arguments, *FAST, "-o", "there/", *on_cluster)
    assert len(names(Path("there"))) == 6
    for name in names(Path("here")):
        np.testing.assert_array_equal(tifffile.imread(f"there/{name}"), tifffile.imread(f"here/{name}"))
