import inspect
import io
import math
import re
import signal
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import tensorboardX
import torch
from PIL import Image, ImageSequence
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from torch.utils.tensorboard import SummaryWriter as TorchWriter

import rollbook
from rollbook import SummaryWriter
from rollbook.store.io.local import LocalFolder
from rollbook.store.reader import StoredRun
from tests.compat.legacy import legacy_python
from tests.sinks.reading import accumulated, board_scalars
from tests.support import collected, python


def contents(folder):
    """Each summary below the folder, as TensorBoard parses it, with pictures and hparams decoded."""
    found = []
    for path in sorted(folder.rglob("*tfevents*")):
        for event in LegacyEventFileLoader(str(path)).Load():
            for value in event.summary.value:
                decoded = None
                if value.HasField("image"):
                    decoded = np.array(Image.open(io.BytesIO(value.image.encoded_image_string))).tobytes()
                    value.image.encoded_image_string = b""
                elif value.metadata.plugin_data.plugin_name == "hparams":
                    decoded = HParamsPluginData.FromString(value.metadata.plugin_data.content)
                    value.metadata.plugin_data.content = b""
                given_time = event.wall_time if event.wall_time < 1000 else None
                found.append((path.parent.relative_to(folder), event.step, given_time, value, decoded))
    return found


def attached(folder):
    notes = StoredRun(LocalFolder(folder)).placed_notes("attachment")
    return [(note["name"], note["kind"], note["step"]) for note in notes]


def scalars(writer, rng):
    import jax.numpy as jnp

    values = [
        0.1,
        7,
        True,
        np.float32(0.1),
        np.array([[2.5]]),
        torch.ones(1, requires_grad=True),
        1e300,
        -math.inf,
    ]
    for step, value in enumerate(values):
        writer.add_scalar("Reward / best (last 10)", value, step * 10**10)
    writer.add_scalar("no step", 1)
    writer.add_scalar("odd steps", 1, np.int32(3), walltime=12.5)
    writer.add_scalar("odd steps", 1, torch.tensor(4))
    writer.add_scalar(tag="odd steps", scalar_value=1, global_step=5.7)
    writer.add_scalar("jax", jnp.bfloat16(0.5) if isinstance(writer, SummaryWriter) else 0.5, 1)
    writer.add_scalar("new", 0.1, 1, new_style=True)
    writer.add_scalar("exact", 0.1, 1, new_style=True, double_precision=True)
    for step in range(2):
        writer.add_scalars("losses/q", {"train": step, "test": torch.tensor(0.5)}, step, 3)


def texts(writer, rng):
    writer.add_text("notes", "|a|b|\n|-|-|\nε <b>", 3)
    writer.add_text("path", "missing.mp4")
    writer.add_text("empty", "")


def hparams(writer, rng):
    settings = {
        "lr": 0.1,
        "layers": 2,
        "name": "ε",
        "flag": False,
        "none": None,
        "tensor": torch.ones(1).double(),
    }
    writer.add_hparams(
        settings, {"hparam/score": 0.5, "b": 2}, {"name": ["ε", "b"], "layers": [2, 4]}, "trial", 9
    )
    writer.add_hparams({"lr": 0.0}, {}, run_name="other/trial")


def histograms(writer, rng):
    for step, values in enumerate([rng.normal(size=(30, 4)), torch.arange(9), np.zeros(3), np.float32(2)]):
        for bins in ("tensorflow", "auto", 7, [-1, 0, 1, 5]):
            writer.add_histogram("weights", values, step, bins)
            writer.add_histogram("fewer", values, step, bins, max_bins=3)


def images(writer, rng):
    writer.add_image("floats", torch.tensor(rng.normal(0.5, 0.5, (3, 4, 5))), 1)
    writer.add_image("bytes", rng.integers(256, size=(4, 5, 3), dtype=np.uint8), 2, dataformats="HWC")
    writer.add_image("grey", rng.random((1, 4, 5)))
    writer.add_image("plane", rng.random((4, 5)) > 0.5, dataformats="WH")
    writer.add_image("alpha", rng.random((4, 6, 5)))
    for count in (1, 3, 11):
        writer.add_images("batch", rng.random((count, 1, 4, 5)), count)
        writer.add_images("last", rng.random((count, 4, 5, 3)), count, dataformats="NHWC")


def figures(writer, rng):
    drawn = [plt.figure(figsize=(1, 1)) for _ in range(3)]
    for figure in drawn:
        figure.gca().plot(rng.random(5))
    writer.add_figure("one", drawn[0], 1, close=False)
    writer.add_figure("two", drawn[1:], 2)
    assert [plt.fignum_exists(figure.number) for figure in drawn] == [True, False, False]
    plt.close(drawn[0])


@pytest.mark.parametrize("calls", [scalars, texts, hparams, histograms, images, figures])
def test_tensorboard_reads_the_same_as_from_torch(tmp_path, calls):
    for kind, name in ((TorchWriter, "torch"), (SummaryWriter, "ours")):
        with kind(str(tmp_path / name)) as writer:
            calls(writer, np.random.default_rng(0))
    expected = contents(tmp_path / "torch")
    assert len(expected) >= 2
    assert contents(tmp_path / "ours") == expected


def test_videos_show_the_same_frames_as_torchs(tmp_path):
    code = """
        import sys, numpy as np, rollbook
        from torch.utils.tensorboard import SummaryWriter
        for kind, name in ((SummaryWriter, "torch"), (rollbook.SummaryWriter, "ours")):
            with kind(f"{sys.argv[1]}/{name}") as writer:
                for count in (1, 3, 5):
                    # Few colours, which a GIF holds exactly.
                    lit = np.random.default_rng(count).random((count, 3, 3, 4, 6)) > 0.5
                    writer.add_video("floats", lit.astype(float), count, fps=5)
                writer.add_video("bytes", lit.astype(np.uint8) * 255)
    """
    legacy_python(code, tmp_path)

    def shown(folder):
        events = accumulated(folder)
        return [
            (
                tag,
                event.step,
                event.height,
                event.width,
                frame.convert("RGB").tobytes(),
            )
            for tag in events.Tags()["images"]
            for event in events.Images(tag)
            for frame in ImageSequence.Iterator(Image.open(io.BytesIO(event.encoded_image_string)))
        ]

    assert len(shown(tmp_path / "torch")) == 12
    assert shown(tmp_path / "ours") == shown(tmp_path / "torch")
    first = accumulated(tmp_path / "ours").Images("floats")[0].encoded_image_string
    assert Image.open(io.BytesIO(first)).info["duration"] == 200


def test_the_folder_is_a_labelled_run_with_exact_values(tmp_path):
    with SummaryWriter(tmp_path, algo="ppo", env="Pong", seed=3, config={"lr": 0.1}) as writer:
        writer.add_scalar("loss", 1 / 3, 1)
        writer.add_scalars("q", {"min": 0.1, "../max": 1e300}, 2)
        writer.add_hparams({"gamma": 0.99}, {"score": 0.7})
        writer.run.log_episodes(5, 10, 2)
    runs = rollbook.load(tmp_path)
    labels = runs.runs()[["algo", "env", "seed", "status", "config.lr", "config.gamma"]]
    assert labels.to_numpy().tolist() == [["ppo", "Pong", 3, "finished", 0.1, 0.99]]
    found = sorted(runs.scalars()[["metric", "step", "value"]].to_numpy().tolist())
    assert found == [["loss", 1, 1 / 3], ["q/../max", 2, 1e300], ["q/min", 2, 0.1], ["score", 0, 0.7]]
    assert runs.episodes()["return"].tolist() == [5]


def test_media_are_attached_to_the_run(tmp_path, monkeypatch):
    with SummaryWriter(tmp_path) as writer:
        writer.add_text("notes", "hello", 1)
        writer.add_histogram("weights", np.eye(3), 2)
        writer.add_images("frames", [np.zeros((4, 4, 3))] * 2, 3, dataformats="HWC")
        writer.add_video("play", np.zeros((1, 2, 1, 4, 4)), 4)
        monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
        writer.add_video("without ffmpeg", np.zeros((1, 2, 4, 4, 3)), 5, dataformats="NTHWC")
    assert attached(tmp_path) == [
        ("notes", "text", 1),
        ("weights", "histogram", 2),
        ("frames", "image", 3),
        ("play", "video", 4),
        ("without ffmpeg", "image", 5),
    ]


@pytest.mark.parametrize(("purge_step", "kept"), [(None, 4), (2, 2), (0, 0)])
def test_purge_step_hides_the_same_points_in_both_views(tmp_path, purge_step, kept):
    with SummaryWriter(tmp_path) as writer:
        for step in range(4):
            writer.add_scalar("loss", 1, step)
    with SummaryWriter(tmp_path, purge_step=purge_step) as writer:
        writer.add_scalar("loss", 2, 5)
    expected = [*((step, 1) for step in range(kept)), (5, 2)]
    assert board_scalars(tmp_path) == {"loss": expected}
    assert list(rollbook.load(tmp_path).scalars()[["step", "value"]].itertuples(index=False)) == expected


def test_a_kill_loses_nothing_and_torch_is_not_needed(tmp_path):
    code = """
        import os, signal, sys
        sys.modules.update(torch=None, tensorboard=None, tensorboardX=None)
        import numpy as np, rollbook
        writer = rollbook.SummaryWriter(sys.argv[1])
        writer.add_image("image", np.zeros((3, 2, 2)))
        for step in range(1000):
            writer.add_scalar("loss", step / 2, step)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    python(code, tmp_path, status=-signal.SIGKILL)
    assert board_scalars(tmp_path) == {"loss": [(step, step / 2) for step in range(1000)]}
    assert rollbook.load(tmp_path).scalars().value.tolist() == [step / 2 for step in range(1000)]


def test_threads_and_a_forked_child_share_a_writer(tmp_path):
    code = """
        import os, sys, rollbook
        from concurrent.futures import ThreadPoolExecutor
        writer = rollbook.SummaryWriter(sys.argv[1])
        writer.add_scalar("loss", 1, 0)
        child = os.fork()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda step: writer.add_scalar("loss", 1, step), range(1 + bool(child), 601, 2)))
        if child:
            os.waitpid(child, 0)
        writer.close()
    """
    python(code, tmp_path)
    assert sorted(step for step, _ in board_scalars(tmp_path)["loss"]) == list(range(601))
    assert rollbook.load(tmp_path).scalars().step.tolist() == list(range(601))


def test_use_after_closing_reopens_and_an_exception_fails_the_run(tmp_path):
    writer = SummaryWriter(logdir=tmp_path, filename_suffix=".mine")
    writer.add_scalar("loss", 1, 1)
    writer.close()
    writer.close()
    with pytest.raises(ZeroDivisionError), writer:
        writer.add_scalar("loss", 2, 2)
        writer.flush()
        raise ZeroDivisionError
    assert board_scalars(tmp_path) == {"loss": [(1, 1), (2, 2)]}
    assert len(list(tmp_path.glob("*.rollbook.mine"))) == 2
    assert rollbook.load(tmp_path).runs().status.tolist() == ["failed"]


def test_the_default_folder_is_torchs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with TorchWriter(comment="-a") as theirs, SummaryWriter(comment="-a") as ours:
        assert re.sub(r"\d", "0", ours.get_logdir()) == re.sub(r"\d", "0", theirs.log_dir)
        assert (Path(ours.log_dir) / "run.json").exists()


def test_write_to_disk_false_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with SummaryWriter("board", write_to_disk=False) as writer:
        for calls in (scalars, texts, hparams, images):
            calls(writer, np.random.default_rng(0))
    assert list(tmp_path.iterdir()) == []


def test_add_hparams_takes_tensorboardxs_arguments(tmp_path):
    with SummaryWriter(tmp_path / "board") as writer:
        writer.add_hparams({"a": 1}, {"score": 1}, "first", 7)
        writer.add_hparams({"a": 1}, {"score": 2}, name=".", global_step=8)
    assert board_scalars(tmp_path / "board" / "first") == {"score": [(7, 1)]}
    assert board_scalars(tmp_path / "board") == {"score": [(8, 2)]}


@pytest.mark.parametrize(
    "call",
    [
        lambda writer: writer.add_scalar("culprit", "0.5", 1),
        lambda writer: writer.add_scalar("culprit", None, 1),
        lambda writer: writer.add_scalar("culprit", 10**400, 1),
        lambda writer: writer.add_scalar("culprit", torch.ones(2), 1),
        lambda writer: writer.add_scalars("main", {"good": 1, "culprit": [1, 2]}, 1),
        lambda writer: writer.add_hparams({"good": 1}, {"culprit": "best"}),
        lambda writer: writer.add_text("culprit", 3),
        lambda writer: writer.add_histogram("culprit", np.array([])),
        lambda writer: writer.add_histogram("culprit", np.array([np.nan])),
        lambda writer: writer.add_image("culprit", np.zeros((8, 8, 3))),
        lambda writer: writer.add_images("culprit", np.zeros((3, 8, 8))),
        lambda writer: writer.add_figure("culprit", np.zeros((3, 8, 8))),
        lambda writer: writer.add_video("culprit", np.zeros((2, 3, 8, 8))),
        lambda writer: writer.add_video("culprit", np.zeros((1, 2, 3, 8, 8)), fps=0),
    ],
)
def test_a_bad_value_is_named_and_nothing_of_its_call_is_written(tmp_path, call):
    with SummaryWriter(tmp_path) as writer, pytest.raises((TypeError, ValueError), match="culprit"):
        call(writer)
    assert (contents(tmp_path), attached(tmp_path)) == ([], [])
    assert rollbook.load(tmp_path).scalars().empty


def test_every_method_of_the_originals_is_offered_or_refused_and_listed(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        for original in (TorchWriter, tensorboardX.SummaryWriter):
            for name, theirs in inspect.getmembers(original, inspect.isfunction):
                if name.startswith("_") and name != "__init__":
                    continue
                ours = getattr(SummaryWriter, name)
                if inspect.isfunction(ours):
                    wanted = inspect.signature(theirs).parameters.keys() - {"kwargs"}
                    assert wanted <= inspect.signature(ours).parameters.keys()
                else:
                    assert f"`{name}`" in SummaryWriter.__doc__
                    with pytest.raises(NotImplementedError, match=name):
                        getattr(writer, name)("tag")


def test_scalars_go_on_across_journals_and_refused_steps(tmp_path, monkeypatch):
    monkeypatch.setattr("rollbook.store.writer.FULL_BYTES", 5000)
    with rollbook.SummaryWriter(tmp_path) as writer:
        for step in range(200):
            writer.add_scalar("a", step / 3, step)
        for wrong in (-1, 2**63, float("inf"), float("nan"), [1, 2]):
            with pytest.raises(ValueError, match="step"):
                writer.add_scalar("a", 0.0, wrong)
        assert writer.run.env_step == 199
    assert len(list(tmp_path.glob("*.parquet"))) > 1
    assert rollbook.load(tmp_path).scalars("a")["value"].tolist() == [step / 3 for step in range(200)]


def curve(steps, value, tags=("return",)):
    def script(writer):
        for step in steps:
            for tag in tags:
                writer.add_scalar(tag, value, step)
            writer.add_scalars("loss", {"a": value}, step)

    return script


@pytest.mark.parametrize(
    "scripts",
    [
        [curve(range(10), 1), curve(range(10), 100)],
        [curve(range(10), 1), curve(range(4), 100)],
        [curve(range(10), 1), curve([0], 100)],
        [curve(range(10), 1), curve(range(10, 20), 100)],
        [curve(range(10), 1, ["return", "rare"]), curve(range(5, 8), 2), curve(range(7, 12), 3)],
        [curve(range(10), 1), lambda writer: writer.add_scalar("test", 5, 0)],
    ],
)
def test_a_folder_that_is_written_again_reads_as_with_torch(tmp_path, scripts):
    def points(kind, folder):
        for script in scripts:
            with kind(str(folder)) as writer:
                script(writer)
        with collected():
            found = rollbook.load(folder).scalars()
        return sorted(found[["metric", "step", "value"]].to_numpy().tolist())

    assert points(SummaryWriter, tmp_path / "ours") == points(TorchWriter, tmp_path / "torch")


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_a_script_that_is_run_again_and_never_closes_has_its_own_score(tmp_path, ending):
    code = "import os, sys, rollbook; writer = rollbook.SummaryWriter(sys.argv[1])\n"
    for value in (1, 100):
        python(f"{code}for step in range(5): writer.add_scalar('return', {value}, step)\n{ending}", tmp_path)
    assert rollbook.load(tmp_path).scalars("return")["value"].tolist() == [100] * 5


def test_writers_side_by_side_replace_nothing(tmp_path):
    with SummaryWriter(tmp_path) as first:
        first.add_scalar("return", 1, 0)
        with SummaryWriter(tmp_path) as second:
            for step in range(1, 100):
                second.add_scalar("return", 2, step)
                first.add_scalar("return", 1, step)
    assert len(rollbook.load(tmp_path).scalars()) == 199


@pytest.mark.parametrize("trials_per_writer", [5, 1])
def test_each_trial_of_add_hparams_keeps_its_settings(tmp_path, trials_per_writer):
    for start in range(0, 5, trials_per_writer):
        with SummaryWriter(tmp_path) as writer:
            for trial in range(start, start + trials_per_writer):
                writer.add_hparams({"size": trial}, {"accuracy": 10 * trial})
    runs = rollbook.load(tmp_path)
    found = runs.scalars()[["run", "value"]].merge(runs.runs(), on="run")
    assert sorted(zip(found["config.size"], found["value"], strict=True)) == [(n, 10 * n) for n in range(5)]


def test_it_takes_the_lists_and_tensors_that_an_original_takes(tmp_path):
    weight = torch.ones(2, requires_grad=True)
    with tensorboardX.SummaryWriter(str(tmp_path / "x")) as theirs, SummaryWriter(tmp_path / "ours") as ours:
        for writer in (theirs, ours):
            settings = {"layers": [64, 64], "scale": weight, "kind": torch.nn.ReLU, "more": {"a": 1}}
            writer.add_hparams(settings, {"score": weight.sum()})
            writer.add_scalar("list", [0.5], 1)
            writer.add_scalar("tensor", weight.mean(), torch.tensor([2]))
            writer.add_histogram("tensors", [torch.ones(2), torch.zeros(2)], 1)
            writer.add_histogram("parameter", torch.nn.Parameter(weight), 1)
            writer.add_images("list", [torch.ones(3, 2, 2)] * 2, 1, dataformats="CHW")
    config = rollbook.load(tmp_path / "ours").infos()[0].config
    assert (config["layers"], config["scale"], config["more"]) == ([64, 64], [1, 1], {"a": 1})


def test_all_writers_is_as_torchs(tmp_path):
    folders = []
    for kind in (TorchWriter, SummaryWriter):
        with kind(str(tmp_path / kind.__module__)) as writer:
            writer.add_scalars("loss", {"a": 1}, 1)
            writer.file_writer.add_summary(torch.utils.tensorboard.summary.scalar("own", 2.0), 3)
            for folder, each in writer.all_writers.items():
                each.flush()
                assert each.get_logdir() == folder
            folders.append([folder.removeprefix(writer.log_dir) for folder in writer.all_writers])
        assert writer.all_writers is None
        assert rollbook.load(writer.log_dir).scalars("own")["value"].tolist() == [2]
    assert folders[0] == folders[1]


def test_secrets_among_the_settings_reach_no_file(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_text("hyperparameters", "|param|value|\n|-|-|\n|hub_token|hunter2|")
        writer.add_hparams({"api_key": "hunter2"}, {}, {"api_key": ["hunter2"]})
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
