"""Disks that fail, lose power or rot. Each scenario yields a word for each fault."""

import errno
import os
import shutil
import stat
import warnings
from contextlib import ExitStack, suppress
from unittest import mock

import rollbook
from rollbook.store import flusher
from tests.faults import model as models
from tests.faults.victim import before_disk_call, stop_watching

_ERRORS = {
    errno.ENOSPC: "full disk",
    errno.EDQUOT: "full disk",
    errno.EIO: "I/O error",
    errno.ESTALE: "stale handle",
}


def failing_calls(root, rng):
    """The background flush comes when `rng` says, and not by its timer, so that a seed repeats."""
    faults, tend = [], flusher.tend

    def flaky(name):
        real = getattr(os, name)

        def call(*arguments, **options):
            # A note's length depends on the time and the process, and must not change what is drawn.
            roll, share, number = rng.random(), rng.uniform(0.01, 0.9), rng.choice(list(_ERRORS))
            if name == "write" and roll < 0.15:
                faults.append("short write")
                return real(arguments[0], arguments[1][: max(1, int(share * len(arguments[1])))])
            if roll > 0.9:
                faults.append(_ERRORS[number])
                raise OSError(number, os.strerror(number), *arguments[: name in ("open", "replace")])
            return real(*arguments, **options)

        return mock.patch.object(os, name, call)

    def attempt(work):
        with ExitStack() as patches, warnings.catch_warnings():
            warnings.simplefilter("ignore", rollbook.RollbookWarning)
            for name in ("write", "fsync", "open", "replace"):
                patches.enter_context(flaky(name))
            try:
                work()
            except OSError as error:
                assert str(root) in str(error), f"the error names no path: {error}"
                return False
            return True

    def failed_flush():
        """Returns whether it failed, which the next call must then raise."""
        known = len(faults)
        attempt(lambda: tend(heartbeat=False))
        return run._writer.sync_failure is not None and len(faults) > known

    with mock.patch.object(flusher, "tend"):
        run, model = models.open_run(root), models.Model()
        for call in models.random_calls(rng, 40, 0):
            is_doomed = rng.random() < 0.2 and failed_flush()
            faults += ["failed background flush"] * is_doomed
            if attempt(lambda call=call: models.perform(run, call)):
                assert not is_doomed, "a failed flush was not raised by the next call"
                model = model.after(call)
            elif call.kind in ("checkpoint", "restore", "rewind"):
                # The mark may be there though the disk would not vouch for it, and a job would try again.
                model = models.judge(root, model, call).after(call)
                try:
                    models.perform(run, call)
                except OSError as error:
                    # The first try failed before it came to tell of the flush.
                    assert error.errno in _ERRORS and str(root) in str(error)
                    models.perform(run, call)
            else:
                models.judge(root, model)
        attempt(run.close)
        models.judge(root, model)
        with suppress(OSError):
            run.close()
        models.open_run(root).close()
        models.judge(root, model)
    yield from faults


class Platter:
    """What has been flushed: the bytes of each file, and the names in each folder."""

    def __init__(self, stack):
        self._stack, self._bytes, self._names, self._handles = stack, {}, {}, {}
        real = os.fsync

        def fsync(descriptor):
            real(descriptor)
            path = os.readlink(f"/proc/self/fd/{descriptor}")
            if stat.S_ISDIR(os.fstat(descriptor).st_mode):
                self._names[path] = self._listing(path)
            else:
                self._bytes[self._hold(path)] = self._now(self._hold(path))

        stack.enter_context(mock.patch.object(os, "fsync", fsync))

    def _hold(self, path):
        """An open handle keeps a removed file readable, and its inode from being used again."""
        inode = os.stat(path).st_ino
        if inode not in self._handles:
            self._handles[inode] = os.open(path, os.O_RDONLY)
            self._stack.callback(os.close, self._handles[inode])
        return inode

    def _now(self, inode):
        return os.pread(self._handles[inode], 2**26, 0)

    def _listing(self, folder):
        return {name: self._hold(f"{folder}/{name}") for name in os.listdir(folder)}

    def after_power_cut(self, folder, image, rng):
        """Names can reach the disk before their bytes do, and part of an unflushed tail can too."""
        image.mkdir(parents=True)
        assert folder.name in self._names[str(folder.parent)], "the run's folder was never flushed"
        names = self._listing(folder) if rng.random() < 0.5 else self._names[str(folder)]
        for name, inode in sorted(names.items()):
            flushed = self._bytes.get(inode, b"")
            rest = self._now(inode)[len(flushed) :]
            lucky = rest[: rng.randint(0, len(rest))] if rng.random() < 0.4 else b""
            (image / name).write_bytes(flushed + (bytes(len(lucky)) if rng.random() < 0.3 else lucky))


def power_loss(root, rng):
    live, images = root.resolve() / "live", []
    with ExitStack() as stack:
        platter = Platter(stack)
        run, model = models.open_run(live), models.Model()
        # Nothing is promised before the first checkpoint.
        for call in [models.Call("checkpoint", 0, 1), *models.random_calls(rng, 30, 2), *[None] * 3]:

            def cut(call=call, model=model):
                image = root / f"image{len(images)}"
                platter.after_power_cut(live / "run", image / "run", rng)
                images.append((image, [model, model.after(call)] if call else [model]))

            if call is None:
                run = models.open_run(live) if run.closed else run
            if model.rows and (call is None or rng.random() < 0.2):
                before_disk_call(rng.randrange(4 if call else 30), cut)
            try:
                models.perform(run, call) if call else run.close()
            finally:
                stop_watching()
            model = model.after(call) if call else model

    for image, candidates in images:
        models.assert_only_true_rows(models.observe(models.source_at(image))[0], candidates[-1])
        with models.open_run(image) as resumed:
            restored = resumed.restore()
        in_view = [row for row, hidden in models.observe(models.source_at(image))[0] if not hidden]
        wanted = [one.after(models.Call("restore", 0, 0)) for one in candidates]
        found = (restored and restored.counters["serial"], in_view)
        assert found in [(one.last_checkpoint, one.in_view) for one in wanted], "a checkpoint did not hold"
        yield "power loss"


def _spoil(data, rng):
    at, size = rng.randrange(len(data)), rng.choice([1, 8, 64, 512])
    return rng.choice(
        [
            data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :],
            data[:at] + bytes(len(data[at : at + size])) + data[at + size :],
            data[:at] + rng.randbytes(len(data[at : at + size])) + data[at + size :],
            data[:at],
        ]
    )


def rot(root, rng):
    model = models.Model()
    for attempt in range(2):
        with models.open_run(root / "whole") as run:
            for call in models.random_calls(rng, 20, 100 * attempt):
                models.perform(run, call)
                model = model.after(call)
            if attempt:
                shutil.copytree(root / "whole", root / "hurt")

    for suffix in ("journal", "parquet", "json", "notes") * 2:
        file = rng.choice(sorted((root / "hurt").rglob(f"*.{suffix}")))
        whole = file.read_bytes()
        spoilt = _spoil(whole, rng)
        file.write_bytes(spoilt)
        source = models.source_at(root / "hurt")
        rows, _ = models.observe(source)
        models.assert_only_true_rows(rows, model)
        # A live journal that is cut looks like one that is still being written.
        if len(rows) < len(model.rows) and not (suffix == "journal" and len(spoilt) < len(whole)):
            assert source.problems, f"rows of {file.name} went missing without a word"
        if suffix in ("json", "notes"):
            assert len(rows) == len(model.rows), f"damage to {file.name} cost rows"
        if suffix == "json":
            assert source.info.seeds == models.SEEDS
        file.write_bytes(whole)
        yield f"damaged {'run.json' if suffix == 'json' else suffix}"
