"""The figures' shared style. Layouts are fixed in inches, as automatic layout would double the time."""

import textwrap
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import get_data_path
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font, LoadFlags

from afml.report.formats import one_line

WIDTH = 7.0  # inches: the text width of a two-column paper
TALLEST = 8.5  # inches: a page's text height, less a caption
FONT = 8.0  # points
LINE = 1.3 * FONT / 72  # inches from one line of text to the next

INK, MUTED, RULE, SHADE = "#1c1c1c", "#5f6368", "#c8cbcf", "#f2f3f5"
# Okabe and Ito's colours. Each series also has its own marker, for print in grey.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = "osD^v"

# matplotlib's own font lacks these scripts, so it falls back on the first of them that is installed.
FALLBACKS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans", "Microsoft YaHei"),
    *("WenQuanYi Micro Hei", "Droid Sans Fallback", "Arial Unicode MS"),
)

STYLE = {
    "font.size": FONT,
    "text.color": INK,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # TrueType, which publishers ask for
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e1e3e6",
    "grid.linewidth": 0.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
    "legend.columnspacing": 1.4,
    "legend.handlelength": 1.2,
    "lines.linewidth": 1.2,
    "lines.markersize": 4.5,
    "lines.solid_capstyle": "butt",
}


def paper_style() -> AbstractContextManager[None]:
    """The same look whatever the user's matplotlibrc says."""
    return matplotlib.style.context(["default", STYLE, {"font.family": list(_fonts())}])


def series_styles(names: list[str]) -> dict[str, dict[str, Any]]:
    return {
        name: {"color": colour, "marker": marker}
        for name, colour, marker in zip(names, cycle(COLOURS), cycle(MARKERS))
    }


def add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def save(figure: Figure, folder: Path, name: str) -> Path:
    """Write the figure as PDF and PNG, the same bytes each time, and return the PNG's path."""
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
    figure.savefig(png := folder / f"{name}.png", dpi=200, pil_kwargs={"compress_level": 3})
    return png


@cache
def _fonts() -> dict[str, FT2Font]:
    installed = {entry.name: entry.fname for entry in fontManager.ttflist}
    paths = {"DejaVu Sans": str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))}
    paths |= dict([(name, installed[name]) for name in FALLBACKS if name in installed][:1])
    fonts = {name: FT2Font(path) for name, path in paths.items()}
    for font in fonts.values():
        font.set_size(FONT, 72)
    return fonts


@cache
def _font_of(character: str) -> FT2Font | None:
    return next((font for font in _fonts().values() if font.get_char_index(ord(character))), None)


@cache
def _advance(character: str) -> float:
    font = _font_of(character) or _fonts()["DejaVu Sans"]
    return font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 72


def width_of(text: str) -> float:
    """The width of the longest line, in inches."""
    return max(sum(map(_advance, line)) for line in text.split("\n"))


def wrap(text: object, inches: float, max_lines: int = 3) -> str:
    """The text's opening, in lines that fit. A character that no font has becomes a box."""
    opening = one_line(str(text)[:2000])
    drawable = "".join(c if _font_of(c) else "□" for c in opening)
    for columns in range(int(inches * 19), 3, -1):
        wrapped = textwrap.fill(drawable, columns, max_lines=max_lines + 1, placeholder="")
        lines = wrapped.split("\n")
        if len(lines) > max_lines:
            wrapped = "\n".join(lines[:max_lines]).rstrip(".,") + "…"
        if width_of(wrapped) <= inches:
            break
    return wrapped


def labels(names: Iterable[str], inches: float, max_lines: int = 3) -> dict[str, str]:
    """Names as a paper would print them. All are numbered if two look alike or one cannot be drawn."""
    plain = {name: name.replace("_", " ") for name in names}
    wrapped = {name: wrap(text, inches, max_lines) for name, text in plain.items()}
    if len(set(wrapped.values())) == len(wrapped) and not any("□" in text for text in wrapped.values()):
        return wrapped
    return {name: wrap(f"{n}. {text}", inches, max_lines) for n, (name, text) in enumerate(plain.items(), 1)}


def height_of(text: str) -> float:
    return LINE * (text.count("\n") + 1) if text else 0.0
