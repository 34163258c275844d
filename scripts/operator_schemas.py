"""Writes parser/schemas.txt: the attributes and inputs of each operator that docs/operators.md lists.

Run it after adding an operator or an opset. It needs the packages onnx and onnxruntime.
"""

import re
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.capi import _pybind_state

ROOT = Path(__file__).resolve().parent.parent


def supported() -> set[tuple[str, str]]:
    """The domain and type of each operator in the manual."""
    lists = re.findall(r"^## `([\w.]+)` \(\d+\)\n\n(.*?)\.$", (ROOT / "docs/operators.md").read_text(), re.S | re.M)
    return {("" if domain == "ai.onnx" else domain, op) for domain, ops in lists for op in re.split(r",\s+", ops)}


def main() -> None:
    wanted = supported()
    facts: dict[tuple[str, str, int], str] = {}
    # ONNX Runtime adds its own domain and some experimental operators. Where both have a version, ONNX's counts.
    for schema in [*_pybind_state.get_all_operator_schema(), *onnx.defs.get_all_schemas_with_history()]:
        if (schema.domain, schema.name) in wanted:
            fact = " ".join([str(len(schema.inputs)), *sorted(schema.attributes)])
            facts[schema.domain, schema.name, schema.since_version] = fact
    sources = f"onnx {onnx.__version__} and onnxruntime {onnxruntime.__version__}"
    lines = [
        f"# Written by scripts/operator_schemas.py from {sources}.",
        "# Each line has an operator, the first opset in which it holds, the number of inputs, and the attributes.",
    ]
    previous = None
    for (domain, op, since), fact in sorted(facts.items()):
        if (domain, op, fact) != previous:
            lines.append(f"{domain}.{op} {since} {fact}".lstrip("."))
        previous = domain, op, fact
    (ROOT / "parser/schemas.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
