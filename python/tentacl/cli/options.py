"""The arguments that subcommands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tentacl.graph import passes

_MODEL, _SIZES, _IMAGES = "Model", "Dynamic sizes", "Images"

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="An ONNX or TFLite file.")]
Inputs = Annotated[
    list[str] | None,
    Argument(
        metavar="INPUT",
        help=".npy, .npz or image files in the model's order, or NAME=FILE, or NAME=NUMBER.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]
Device = Annotated[
    str | None,
    Option(
        help="auto, cpu, gpu, opencl or opencl:N, or several to try in turn: gpu,cpu.",
        rich_help_panel=_MODEL,
    ),
]
Precision = Annotated[
    passes.Precision,
    Option(help="How floats are stored between operators.", rich_help_panel=_MODEL),
]
Signature = Annotated[
    str | None, Option(help="The entry point of a TFLite model.", rich_help_panel=_MODEL)
]
Shapes = Annotated[
    list[str] | None,
    Option(
        "--shape",
        metavar="NAME=1,3,224,224",
        help="An input's shape. A model with one input needs no NAME=.",
        rich_help_panel=_SIZES,
    ),
]
Dims = Annotated[
    list[str] | None,
    Option(
        "--dim",
        metavar="NAME=N",
        help="A size that the model names, in every input. A first axis is 1 by default.",
        rich_help_panel=_SIZES,
    ),
]
Mean = Annotated[
    str | None,
    Option(
        metavar="M|R,G,B",
        help="A float input gets (pixel - mean) / std, for pixels from 0 to 255. By default 0.",
        rich_help_panel=_IMAGES,
    ),
]
Std = Annotated[
    str | None,
    Option(
        metavar="S|R,G,B",
        help="By default 255, which gives 0 to 1. An integer input gets the pixels as they are, "
        "less 128 for int8.",
        rich_help_panel=_IMAGES,
    ),
]
Bgr = Annotated[
    bool,
    Option(
        "--bgr",
        help="Put blue first, in the image and so in --mean and --std.",
        rich_help_panel=_IMAGES,
    ),
]
