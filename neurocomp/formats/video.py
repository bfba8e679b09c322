"""A video file, or a folder of frames. Frames are decoded as they are needed."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from PIL import Image

from neurocomp.errors import InputError
from neurocomp.labelled.images import load_images
from neurocomp.options.types import ImageSource
from neurocomp.storage.files import sha256
from neurocomp.storage.image_files import MAX_PIXELS

MAX_FRAMES = 100_000


@dataclass(frozen=True)
class Video:
    """A sequence of frames of one size, which can be played any number of times."""

    frames: Callable[[], Iterator[Image.Image]]  # each call yields all frames anew, in RGB
    n_frames: int
    size: tuple[int, int]  # width and height in pixels
    digest: str  # a hash of the content, for cache keys


def load_video(source: ImageSource, fewest: int) -> Video:
    """Open a video file that FFmpeg reads, or images in order, of at least `fewest` frames.

    Every frame is decoded once here, so that a damaged video is refused before the long work.
    """
    if isinstance(source, str | os.PathLike) and (path := Path(source).expanduser()).is_file():
        frames: Callable[[], Iterator[Image.Image]] = partial(_decoded, path)
        sizes, identity = [x.size for x in islice(frames(), MAX_FRAMES + 1)], sha256(path)
    elif isinstance(source, str | os.PathLike) and not path.exists():
        raise InputError(f"There is no video {source}.")
    else:
        images = load_images(source, MAX_FRAMES)
        sizes, identity = [*images.sizes], images.digest

        def frames() -> Iterator[Image.Image]:
            return map(images.picture, range(len(images)))

    if not fewest <= len(sizes) <= MAX_FRAMES:
        count = "more" if len(sizes) > MAX_FRAMES else f"{len(sizes):,} frames"
        if len(sizes) == 1:
            count = "1 frame"
        raise InputError(
            f"The video test takes {fewest} to {MAX_FRAMES:,} frames, and this has {count}."
        )
    if odd := next((k for k, size in enumerate(sizes) if size != sizes[0]), 0):
        raise InputError(f"Frame {odd + 1} is {sizes[odd]} pixels, and the first {sizes[0]}.")
    return Video(frames, len(sizes), sizes[0], identity)


def _decoded(path: Path) -> Iterator[Image.Image]:
    """Yield the frames of a file's first video stream, turned upright."""
    try:
        import av
    except ImportError as error:
        raise InputError('A video file needs the extra `video`: pip install ".[video]"') from error
    try:
        with av.open(path.absolute()) as container:
            for stream in container.streams.video[:1]:
                for frame in container.decode(stream):
                    if frame.width * frame.height > MAX_PIXELS:
                        raise InputError(f"{path} has frames of over {MAX_PIXELS:,} pixels.")
                    yield frame.to_image().rotate(frame.rotation, expand=True)
    except av.FFmpegError as error:
        raise InputError(f"Cannot read the video {path}: {error.strerror}") from error
