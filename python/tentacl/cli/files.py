"""Reading input files, and writing results."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from tentacl.cli.images import decode_image

type Arrays = dict[str, NDArray[Any]]


def read_file(path: Path) -> NDArray[Any] | Arrays | Image.Image:
    """Return what a .npy, .npz or image file holds. Its content tells which it is."""
    data = path.read_bytes()
    try:
        if not data.startswith((np.lib.format.MAGIC_PREFIX, b"PK")):
            return decode_image(data)
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        arrays = dict(loaded)
    except UnidentifiedImageError:
        raise ValueError(f"{path} is not a .npy file, a .npz file or an image") from None
    except Exception as error:  # Each decoder has its own kinds for a broken file.
        raise ValueError(f"{path} cannot be read: {error}") from error
    if not all(isinstance(each, np.ndarray) for each in arrays.values()):
        raise ValueError(f"{path} is a zip file, but not of arrays")
    return arrays


def check_target(option: str, target: Path, suffix: str, sources: Iterable[Path]) -> None:
    """Refuse, before any work is done, a file that should not or cannot be written."""
    if target.exists() and any(map(target.samefile, sources)):
        raise ValueError(f"{option} is {target}, which is also an input; name another file")
    if target.suffix.lower() != suffix:
        raise ValueError(f"{option} is {target}, but must end in {suffix}")
    if not target.parent.is_dir():
        raise ValueError(f"{option} is {target}, but there is no folder {target.parent}")


def write_npz(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """numpy.savez would take an array named "file" or "allow_pickle" for its own argument."""
    if unfit := [name for name in arrays if "\0" in name]:
        raise ValueError(f"a .npz file cannot hold the name {unfit[0]!r}; use --json")
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
