"""A report as one HTML file that loads nothing else."""

import base64
from pathlib import Path

import jinja2

from antiphon.bench.reports.report import Report, cell, label
from antiphon.errors import Unavailable

try:
    from antiphon.bench.reports import plots
except ImportError as error:
    raise Unavailable(f"--html needs `pip install 'antiphon[bench]'`: {error}") from None


def render(report: Report) -> str:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters |= {"cell": cell, "label": label}
    images = {caption: base64.b64encode(svg).decode() for caption, svg in plots.draw(report).items()}
    return environment.get_template("page.html").render(report=report, images=images)
