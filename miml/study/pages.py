"""Executed notebooks as a small site that needs no network: prose and outputs, code folded."""

import re
from collections.abc import Mapping
from html import escape
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment
from nbconvert.filters import highlight, markdown2html_mistune
from pygments.formatters import HtmlFormatter

from miml.study import paths
from miml.study.machine import describe_machine
from miml.study.store import Store


def write_site(notebooks: Mapping[str, Any], folder: Path, profile: str) -> None:
    """Write one page for each notebook; the first becomes ``index.html``."""
    links = {name: f"{name}.html" for name in notebooks} | {next(iter(notebooks)): "index.html"}
    titles = {n: nb.cells[0].source.splitlines()[0].lstrip("# ") for n, nb in notebooks.items()}
    source = files("miml.study").joinpath("page.html").read_text(encoding="utf-8")
    template = Environment(autoescape=True).from_string(source)
    for name, notebook in notebooks.items():
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
        body = "\n".join(map(_cell, notebook.cells))
        page = template.render(
            title=titles[name],
            navigation=[(links[other], titles[other], other == name) for other in notebooks],
            notices=[output.data["text/html"] for output in outputs if _is_notice(output)],
            body=_relink(body, links),
            provenance=_provenance(name, folder, profile),
            code_style=HtmlFormatter().get_style_defs(".highlight"),
        )
        (folder / links[name]).write_text(page, encoding="utf-8")


def _provenance(name: str, folder: Path, profile: str) -> dict[str, str]:
    """What made a page: the software and machine, and the data and splits of its runs."""
    found = {"Profile": profile, "miml": version("miml-compendium")}
    found["Rendered on"] = "; ".join(f"{k}: {v}" for k, v in describe_machine().items())
    results = folder / "results" if profile == "quick" else paths.RESULTS
    rows = Store(results / f"{name}.csv").rows.values()
    for title, text in {
        "Data and checksums": "{dataset} {checksum}",
        "Splits": "{protocol}, seed {seed}",
    }.items():
        found[title] = "; ".join(dict.fromkeys(text.format(**row) for row in rows))
    return {title: text for title, text in found.items() if text}


def _relink(html: str, links: Mapping[str, str]) -> str:
    """Point links to notebooks at their pages; unlink those that this report lacks."""

    def replace(match: re.Match[str]) -> str:
        name, anchor, text = match.groups(default="")
        return f'<a href="{links[name]}{anchor}">{text}</a>' if name in links else text

    return re.sub(r'<a href="(\w+)\.ipynb(#[^"]*)?">(.*?)</a>', replace, html)


def _is_notice(output: Any) -> bool:
    return output.get("metadata", {}).get("miml") == "notice"


def _cell(cell: Any) -> str:
    if cell.cell_type != "code":
        return markdown2html_mistune(cell.source)
    code = highlight.Highlight2HTML(pygments_lexer="python")(cell.source)
    outputs = [_output(output) for output in cell.outputs if not _is_notice(output)]
    return "\n".join([f"<details><summary>code</summary>{code}</details>", *outputs])


def _link_text(file: Path) -> str:
    return file.suffix[1:].upper() if file.parent.name in ("tables", "figures") else file.name


def _output(output: Any) -> str:
    data, metadata = output.get("data", {}), output.get("metadata", {})
    if "image/png" in data:
        alt = escape(metadata.get("image/png", {}).get("alt", ""))
        html = f'<img src="data:image/png;base64,{data["image/png"].strip()}" alt="{alt}">'
    elif "text/html" in data:
        html = data["text/html"]
    elif "text/markdown" in data:
        html = markdown2html_mistune(data["text/markdown"])
    else:
        html = f"<pre>{escape(output.get('text') or data.get('text/plain', ''))}</pre>"
    downloads = " ".join(
        f'<a href="{escape(file)}" download>{escape(_link_text(Path(file)))}</a>'
        for file in metadata.get("miml_files", ())
    )
    return f'<div class="output">{html}</div>' + f'<p class="files">{downloads}</p>' * bool(
        downloads
    )
