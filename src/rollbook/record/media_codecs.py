"""Pixels and video files, in the formats that every browser shows."""

import errno
import io
import mmap
import os
import re
import subprocess
from pathlib import Path

import numpy as np

from rollbook.core.extras import require

# H.264 with 4:2:0 colour needs even sides. With the index in front, playing starts before the download ends.
_H264 = (
    *("-an", "-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-c:v", "libx264", "-preset", "veryfast", "-crf", "20"),
    *("-pix_fmt", "yuv420p", "-movflags", "+faststart", "-f", "mp4"),
)
# How an MP4 file declares VP9, AV1, or H.264 of the profiles Baseline, Main and High, which have 8-bit 4:2:0
# colour. OpenCV's default, MPEG-4 Part 2, plays nowhere. Four letters alone occur by chance in a large file.
_PLAYABLE_CODEC = re.compile(
    rb"stsd\0{7}\x01.{4}(?:vp09|av01|avc[13].{78,400}?avcC\x01[\x42\x4d\x64])", re.DOTALL
)
_WEBM_START = b"\x1a\x45\xdf\xa3"


def png(pixels: np.ndarray) -> bytes:
    """`pixels` are bytes of shape (height, width, channels), with 1 to 4 channels."""
    from PIL import Image

    encoded = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(encoded, "PNG")
    return encoded.getvalue()


def write_frames(frames: np.ndarray, fps: float, target: str) -> None:
    """`frames` are bytes of shape (time, height, width, channels), with 1 to 4 channels."""
    _, height, width, channels = frames.shape
    pixel_format = ("gray", "ya8", "rgb24", "rgba")[channels - 1]
    source = f"-f rawvideo -pix_fmt {pixel_format} -s {width}x{height} -r {fps} -i -".split()
    _ffmpeg(source, target, np.ascontiguousarray(frames).reshape(-1).data)


def transcode(path: Path, target: str) -> None:
    _ffmpeg(["-protocol_whitelist", "file", "-i", f"file:{path.absolute()}"], target, memoryview(b""))


def playable_suffix(path: Path) -> str | None:
    """The suffix under which a video file can be kept as it is, or `None` if it must be transcoded."""
    with open(path, "rb") as file:
        start = file.read(64)
        if start.startswith(_WEBM_START) and b"webm" in start:
            return ".webm"
        if start[4:8] == b"ftyp" and start[8:10] != b"qt":
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return ".mp4" if _PLAYABLE_CODEC.search(content) else None
    return None


def _ffmpeg(source: list[str], target: str, data: memoryview) -> None:
    program = require("imageio_ffmpeg", "video").get_ffmpeg_exe()
    command = [program, "-v", "error", *source, *_H264, f"file:{target}"]
    done = subprocess.run(command, input=data, capture_output=True)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        reason = complaint.splitlines()[-1] if complaint else f"it ended with status {done.returncode}"
        for number in (errno.ENOSPC, errno.EDQUOT):
            if os.strerror(number) in complaint:
                raise OSError(number, os.strerror(number))
        raise ValueError(f"ffmpeg cannot make a video of it: {reason}")
