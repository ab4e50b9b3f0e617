"""A result's main numbers as MultiQC custom content.

Each tool has a `metrics` module with `by_sample(folder, summary, name)`, which returns
`{sample: {column title: number}}`; `name` is the result folder's, for a result with no samples.
"""

import json
from importlib import import_module
from pathlib import Path
from typing import Any


def write_multiqc(tables: Path, summary: dict[str, Any], name: str, target: Path) -> None:
    command = summary["command"]
    metrics = import_module(f"seqtools.{command.split()[0]}.metrics")
    section = f"seqtools_{command.replace(' ', '_')}"
    content = {
        "id": section,
        "section_name": f"seqtools {command}",
        "plot_type": "table",
        "pconfig": {"id": f"{section}_table", "title": f"seqtools {command}"},
        "data": metrics.by_sample(tables, summary, name),
    }
    target.write_text(json.dumps(content, indent=2) + "\n")
