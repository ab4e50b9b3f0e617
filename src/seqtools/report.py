"""The frame of a report: one self-contained HTML page, and each figure as a file.

Each tool has a `figures` module with `describe(folder, summary) -> Report`.
"""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib import import_module
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW, GREY = "#56B4E9", "#CC79A7", "#F0E442", "#777777"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, "#000000", YELLOW)

_STYLE: Any = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "savefig.dpi": 200,
    # Names are drawn as typed, so tick labels must not rely on $...$ either: see `log_axis`.
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "seqtools",
}
_UNDATED: Any = {"png": None, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_MOST_LISTED = 12

_CSS = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
.finding { font-size: 1.1rem; border-left: 4px solid #0072B2; padding-left: 1rem }
figure { margin: 0 0 2rem } img { max-width: 100% } figcaption, .note { color: #444 }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-size: .9rem }
th, td { text-align: left; padding: .2rem .6rem; border-bottom: 1px solid #ddd;
         white-space: pre-wrap; overflow-wrap: break-word; max-width: 40rem }
pre { overflow-x: auto; font-size: .75rem } mark { background: #F0E442 }
"""


@dataclass(frozen=True)
class Plot:
    """Saved as `figure-NAME.png`; `name` is ours, never a user's text."""

    name: str
    title: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class MarkedLines:
    """Fixed-width lines, each as (before, marked, after)."""

    title: str
    caption: str
    lines: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Report:
    """Everything is plain text, which the frame escapes."""

    title: str
    findings: Sequence[str]
    sections: Sequence[Plot | Table | MarkedLines]
    citations: Sequence[str]


def new_figure(width: float = 7.5, height: float = 4.0) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def log_axis(axes: Any, which: str) -> None:
    """Make the "x" or "y" axis logarithmic, with plain numbers as labels."""
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter("")


def write_report(tables: Path, summary: dict[str, Any], target: Path, figure_format: str) -> None:
    figures = import_module(f"seqtools.{summary['command'].split()[0]}.figures")
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        report = figures.describe(tables, summary)
        page = "\n".join(_page(report, summary, target, figure_format))
    (target / "report.html").write_text(page, "utf-8", "backslashreplace")


def _page(report: Report, summary: dict[str, Any], target: Path, suffix: str) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">'
    yield f"<title>{escape(report.title)}</title><style>{_CSS}</style>"
    yield f'<h1>{escape(report.title)}</h1><div class="finding">'
    yield from (f"<p>{escape(finding)}</p>" for finding in report.findings)
    yield "</div>"
    settings = {"inputs": summary["inputs"], **summary.get("parameters", {})}
    made_by = f"seqtools {summary['command']}, version {summary['seqtools_version']}."
    parameters = Table("Parameters", made_by, ["parameter", "value"], list(_flatten(settings)))
    for section in [*report.sections, parameters]:
        yield f"<h2>{escape(section.title)}</h2>"
        if isinstance(section, Plot):
            yield _plot(section, target, suffix)
        else:
            body = _table(section) if isinstance(section, Table) else _marked(section)
            yield f'<p class="note">{escape(section.caption)}</p>{body}'
    yield "<h2>Please cite</h2><ul>"
    yield from (f"<li>{escape(citation)}</li>" for citation in report.citations)
    yield "</ul></html>\n"


def _flatten(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten({f"{name}: {key}": inner for key, inner in value.items()})
        elif isinstance(value, list | tuple):
            more = f", and {len(value) - _MOST_LISTED} more" if len(value) > _MOST_LISTED else ""
            yield name, (", ".join(map(str, value[:_MOST_LISTED])) + more) or "none"
        else:
            yield name, "none" if value is None else str(value)


def _plot(plot: Plot, target: Path, suffix: str) -> str:
    name = f"figure-{plot.name}.{suffix}"
    image = io.BytesIO()
    plot.figure.savefig(image, format="png", pil_kwargs={"compress_level": 3})
    if suffix == "png":
        (target / name).write_bytes(image.getvalue())
    else:
        plot.figure.savefig(target / name, metadata=_UNDATED[suffix])
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    width = round(plot.figure.get_figwidth() * 120)
    return (
        f'<figure><img alt="{escape(plot.title)}" width="{width}" src="{source}">'
        f"<figcaption>{escape(plot.caption)} ({name})</figcaption></figure>"
    )


def _table(table: Table) -> str:
    def row(tag: str, cells: Sequence[Any]) -> str:
        texts = ("NA" if cell is None else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    rows = "\n".join([row("th", table.header), *(row("td", cells) for cells in table.rows)])
    return f'<div class="scroll"><table>{rows}</table></div>'


def _marked(section: MarkedLines) -> str:
    lines = ("{}<mark>{}</mark>{}".format(*map(escape, parts)) for parts in section.lines)
    return "<pre>" + "\n".join(lines) + "</pre>"
