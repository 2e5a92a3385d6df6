"""Adds to a file without leaving half a record in it."""

from io import FileIO


def append(file: FileIO, data: bytes, written: int = 0) -> None:
    """Add all of `data` to an unbuffered file or, on a full disk, none. `written` bytes are in already."""
    try:
        while written < len(data):
            written += file.write(data[written:])
    except OSError as error:
        if written:
            file.seek(file.truncate(file.tell() - written))
        raise OSError(error.errno, error.strerror, str(file.name)) from None
