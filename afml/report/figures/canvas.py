"""The figures' shared style. Layouts are fixed in inches, as automatic layout would double the time."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import get_data_path
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font, LoadFlags
from matplotlib.lines import Line2D

from afml.console import say
from afml.report.formats import one_line

WIDTH = 7.0  # inches: the text width of a two-column paper
TALLEST = 8.5  # inches: a page's text height, less a caption
EDGE = 0.05
FONT = 8.0  # points
LINE = 1.3 * FONT / 72  # inches from one line of text to the next
KEY, BETWEEN_KEYS = 0.18, 0.22  # inches in a legend: for a marker, and after its text
LONGEST_TEXT = 2000  # characters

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
    "text.hinting": "none",  # so that text is as wide as it was measured, at any resolution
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


def height_of(text: str) -> float:
    return LINE * (text.count("\n") + 1) if text else 0.0


def wrap(text: object, inches: float, max_lines: int | None = None) -> str:
    """In lines that fit. With `max_lines`, only its opening. A character that no font has becomes a box."""
    drawable = "".join(c if _font_of(c) else "□" for c in one_line(str(text)[:LONGEST_TEXT]))
    lines = list(islice(_lines(drawable, inches), max_lines and max_lines + 1))
    if max_lines and len(lines) > max_lines:
        lines[max_lines - 1 :] = [
            next(_lines(lines[max_lines - 1], inches - width_of("…"))).rstrip(".,") + "…"
        ]
    return "\n".join(lines)


def _lines(text: str, inches: float) -> Iterator[str]:
    line = ""
    for word in re.findall(r"[^ _/-]*[ _/-]|[^ _/-]+", text):
        for piece in [word] if width_of(word.rstrip()) <= inches else word:
            if line and width_of((line + piece).rstrip()) > inches:
                yield line.rstrip()
                line = ""
            line += piece
    yield line.rstrip()


def labels(names: Iterable[str], inches: float, as_written: bool = False) -> dict[str, str]:
    """Whole names as a paper would print them. All are numbered if two look alike or one cannot be drawn."""
    plain = {name: name if as_written else name.replace("_", " ") for name in names}
    wrapped = {name: wrap(text, inches) for name, text in plain.items()}
    if len(set(wrapped.values())) == len(wrapped) and not any("□" in text for text in wrapped.values()):
        return wrapped
    return {name: wrap(f"{n}. {text}", inches) for n, (name, text) in enumerate(plain.items(), 1)}


def warn_of_fonts(names: Iterable[str]) -> None:
    if lacking := [name for name in names if "□" in wrap(name, WIDTH)]:
        say(
            f"Warning: no installed font has every character of {lacking[0]}, so the figures show boxes and "
            "number the names. For Chinese, Japanese or Korean, install Noto Sans CJK."
        )


def text_at(figure: Figure, x: float, y: float, text: str, **style: Any) -> None:
    """At a place in inches, from the bottom left."""
    figure.text(x, y, text, transform=figure.dpi_scale_trans, **style)


def heading_height(title: str, legend: Mapping[str, dict[str, Any]]) -> float:
    return _heading(title, legend)[1]


def new_figure(body: float, title: str, legend: Mapping[str, dict[str, Any]], width: float = WIDTH) -> Figure:
    """With its title and its legend drawn above a body of this height."""
    places, height = _heading(title, legend, width)
    figure = Figure(figsize=(width, body + height))
    for x, down, text, style in places:
        y = body + height - down
        if style:
            marker = Line2D([x + 0.06], [y - 0.06], linestyle="", transform=figure.dpi_scale_trans, **style)
            figure.add_artist(marker)
        text_at(figure, x + (KEY if style else 0), y, text, va="top", color=INK if style else MUTED)
    return figure


def _heading(
    title: str, legend: Mapping[str, dict[str, Any]], width: float = WIDTH
) -> tuple[list[tuple[float, float, str, dict[str, Any]]], float]:
    """Each text with its distances from the left and the top, and the height that they take."""
    title = wrap(title, width - 2 * EDGE)
    places: list[tuple[float, float, str, dict[str, Any]]] = [(EDGE, EDGE, title, {})]
    x, top, row = EDGE, EDGE + height_of(title) + (EDGE if title else 0), 0.0
    for name, style in legend.items():
        text = wrap(name, width - KEY - 2 * EDGE)
        if x + KEY + width_of(text) > width - EDGE:
            x, top, row = EDGE, top + row, 0.0
        places.append((x, top, text, style))
        x, row = x + KEY + width_of(text) + BETWEEN_KEYS, max(row, height_of(text) + 0.02)
    return places, top + row + EDGE
