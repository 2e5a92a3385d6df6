import io
import pickle
import subprocess

import imageio_ffmpeg
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import rollbook
from rollbook.record import media
from tests.support import python

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 256, (6, 9, 3), np.uint8)
# Odd sides, which H.264 cannot have, and a flat colour for each frame, which it keeps well.
FRAMES = np.broadcast_to(
    np.array([[200, 30, 30], [30, 200, 30], [30, 30, 200]], np.uint8)[:, None, None], (3, 15, 21, 3)
)


@pytest.fixture
def run(tmp_path):
    with rollbook.start(tmp_path / "runs") as run:
        yield run


def attached(run):
    return rollbook.load(run.path).one().source.attachments()


def only(run, value, **options):
    run.attach("it", value, 7, **options)
    (found,) = attached(run)
    assert (found.name, found.step, found.clock) == ("it", 7, "env_step")
    return found


def played(run, attachment):
    stream = imageio_ffmpeg.read_frames(str(run.path / attachment.content.place))
    about = next(stream)
    return about, [np.frombuffer(frame, np.uint8).reshape(*about["size"][::-1], 3) for frame in stream]


@pytest.mark.parametrize(
    "value",
    [
        PIXELS,
        PIXELS / 255,
        PIXELS.astype(float),
        PIXELS.transpose(2, 0, 1),
        PIXELS.tolist(),
        Image.fromarray(PIXELS),
    ],
    ids=["bytes", "0 to 1", "0 to 255", "channels first", "lists", "pillow"],
)
def test_an_image_keeps_its_pixels(run, value):
    found = only(run, value)
    assert (found.kind, found.content.media_type) == ("image", "image/png")
    np.testing.assert_array_equal(Image.open(io.BytesIO(found.content.read())), PIXELS)


def test_a_mask_and_a_figure_are_images(run):
    run.attach("mask", np.eye(2, dtype=bool), 0)
    run.attach("figure", Figure((2, 1), dpi=50), 0)
    mask, figure = (Image.open(io.BytesIO(one.content.read())) for one in attached(run))
    assert (np.array(mask).tolist(), figure.size) == ([[255, 0], [0, 255]], (100, 50))


@pytest.mark.parametrize("value", [FRAMES, list(FRAMES), FRAMES.transpose(0, 3, 1, 2) / 255])
def test_frames_become_a_video_that_browsers_play(run, value):
    about, frames = played(run, only(run, value, fps=10))
    assert (about["codec"], about["fps"], about["size"]) == ("h264", 10, (22, 16))
    assert about["pix_fmt"].startswith("yuv420p")
    np.testing.assert_allclose([frame[5, 5] for frame in frames], FRAMES[:, 5, 5], atol=12)


@pytest.mark.parametrize(
    ("name", "codec", "is_kept"),
    [
        ("a.mp4", "libx264 -pix_fmt yuv420p", True),
        ("full colour.mp4", "libx264 -pix_fmt yuv444p", False),
        ("vp9.mp4", "libvpx-vp9 -pix_fmt yuv420p", True),
        ("chance.mp4", "mpeg4 -metadata title=avcC", False),
        ("a.webm", "libvpx", True),
        ("opencv.mp4", "mpeg4", False),
        ("-a b.AVI", "mjpeg", False),
    ],
)
def test_a_video_file_is_copied_or_made_playable(run, tmp_path, name, codec, is_kept):
    path = tmp_path / name
    source = ["-f", "lavfi", "-i", "testsrc=size=32x32:rate=5:duration=1"]
    subprocess.run(
        [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *source, "-c:v", *codec.split(), path], check=True
    )
    original = path.read_bytes()
    found = only(run, str(path))
    path.unlink()
    about, frames = played(run, found)
    assert (found.kind, len(frames), found.content.read() == original) == ("video", 5, is_kept)
    assert about["codec"].startswith(("h264", "vp8", "vp9"))
    assert about["pix_fmt"].startswith(("yuv420p", "yuvj420p"))


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize("depths", [np.uint16([[0, 13107, 65535]]), np.float32([[0, 0.2, 1]])])
def test_a_deep_image_keeps_its_shades(run, tmp_path, depths, is_file):
    Image.fromarray(depths).save(path := tmp_path / "depth.tiff")
    found = only(run, path if is_file else Image.fromarray(depths))
    assert np.array(Image.open(io.BytesIO(found.content.read()))).tolist() == [[0, 51, 255]]


def test_an_image_file_past_the_limit_is_refused(run, tmp_path):
    Image.new("L", (16_385, 1)).save(path := tmp_path / "wide.png")
    with pytest.raises(ValueError, match="limit is 16,384"):
        run.attach("it", path, 0)


@pytest.mark.parametrize(
    ("suffix", "media_type"), [(".gif", "image/gif"), (".jpeg", "image/jpeg"), (".bmp", "image/png")]
)
def test_an_image_file_is_kept_in_a_format_that_browsers_show(run, tmp_path, suffix, media_type):
    Image.fromarray(PIXELS).save(tmp_path / f"a{suffix}")
    found = only(run, tmp_path / f"a{suffix}")
    assert (found.content.media_type, Image.open(io.BytesIO(found.content.read())).size) == (
        media_type,
        (9, 6),
    )


@pytest.mark.parametrize(
    "text", ["", "saved to out.mp4", "notes.txt", "ünï\r\n<b>\x00", "x" * 5000 + " a.png"]
)
def test_a_text_reads_back_as_it_was(run, text):
    found = only(run, text)
    assert (found.kind, found.content.read().decode()) == ("text", text)


def test_a_histogram_has_numpys_counts_and_counts_nan_apart(run):
    values = RANDOM.normal(size=(50, 20))
    found = only(run, np.vstack([values, [np.nan, np.inf] * 10]), kind="histogram").content
    counts, edges = np.histogram(values, media.HISTOGRAM_BINS)
    assert (found.counts, found.low, found.high, found.nonfinite) == (
        counts.tolist(),
        edges[0],
        edges[-1],
        20,
    )


@pytest.mark.parametrize(
    ("values", "total"), [([3, 3], 2), ([np.nan], 0), ([-1.7e308, 1.7e308], 2), ([0, 5e-324], 2)]
)
def test_a_histogram_takes_any_range(run, values, total):
    assert sum(only(run, values).content.counts) == total


@pytest.mark.parametrize(
    ("value", "options", "error", "reason"),
    [
        (3.5, {}, ValueError, "'it'.*record a number with log"),
        ({"a": 1}, {}, TypeError, "'it'.*not dict"),
        ([], {}, ValueError, "empty"),
        (np.zeros((5, 6, 7)), {}, ValueError, "kind='video'"),
        (np.array([[-1.0, 1.0]]), {}, ValueError, "from -1 to 1"),
        (np.full((2, 2), np.nan), {}, ValueError, "from nan to nan"),
        (np.zeros((1, 20_000), np.uint8), {}, ValueError, "limit is 16,384"),
        ([np.zeros((2, 2, 3)), np.zeros((3, 3, 3))], {}, ValueError, "cannot be read as numbers"),
        (PIXELS, {"kind": "audio"}, ValueError, "choose one of video"),
        (PIXELS, {"kind": "text"}, TypeError, "a text is a str"),
        (FRAMES, {"fps": 0}, ValueError, "fps must be"),
        ("text", {"seed": 3}, ValueError, "seed is 3"),
        ("missing.mp4", {}, FileNotFoundError, "no such file"),
        (__file__, {"kind": "video"}, ValueError, "ffmpeg cannot"),
        (__file__, {"kind": "image"}, ValueError, "cannot be read as an image"),
    ],
)
def test_a_bad_value_is_refused_and_leaves_nothing(run, value, options, error, reason):
    with pytest.raises(error, match=reason):
        run.attach("it", value, 7, **options)
    assert (run.env_step, list(run.path.glob("attachments/*"))) == (0, [])
    assert only(run, "still usable").content.read() == b"still usable"


def test_a_name_is_never_a_path_and_a_closed_run_takes_nothing(run, tmp_path):
    run.attach("../../escape.html", "text", 0)
    run.close()
    with pytest.raises(ValueError, match="is closed"):
        run.attach("late", "text", 0)
    assert [path.suffix for path in run.path.glob("attachments/*")] == [".txt"]
    assert [one.name for one in attached(run)] == ["../../escape.html"]
    assert not list(tmp_path.rglob("escape*"))


def test_a_rewind_supersedes_attachments_on_every_clock(run):
    run.attach("kept", "a", 10)
    run.attach("past", "b", 30)
    run.attach("later update", "c", 1, clock="update")
    run.rewind(20)
    assert [(one.name, one.superseded) for one in attached(run)] == [
        ("kept", False),
        ("past", True),
        ("later update", True),
    ]


def test_attachments_of_a_killed_guest_survive_and_load_no_heavy_package(run, tmp_path):
    (tmp_path / "run.pickle").write_bytes(pickle.dumps(run))
    loaded = python(
        """
        import os, pickle, sys, numpy as np
        run = pickle.load(open(sys.argv[1], "rb"))
        for value in (np.zeros((2, 4, 4, 3)), np.zeros((4, 4)), "text", [1, 2]):
            run.attach("it", value, 0)
        print({"pandas", "pyarrow", "matplotlib", "torch", "jax"} & set(sys.modules), flush=True)
        os._exit(0)
        """,
        tmp_path / "run.pickle",
    )
    assert loaded == "set()\n"
    assert [one.kind for one in attached(run)] == ["video", "image", "text", "histogram"]
