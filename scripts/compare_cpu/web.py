"""Time the target wasm beside onnxruntime-web under Node.js. Run `npm install` in this folder first."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import onnx
from cases import Case, find_cases
from engines import has_signed_activations, output_of, with_unsigned_activations


def prepare(case: Case, smelt: str, folder: Path) -> Path:
    dims = [f"--dim={name}={extent}" for name, extent in case.dims().items()]
    output_of(smelt, "compile", case.model, "--target=wasm", "--no-board", *dims, "-o", folder)
    output_of("make", "-C", folder)
    model = onnx.load(case.model)
    onnx.save(model, folder / "given.onnx")
    if has_signed_activations(model):
        onnx.save(with_unsigned_activations(model), folder / "unsigned.onnx")
    for index, array in enumerate(case.inputs.values()):
        array.tofile(folder / f"input_{index}.bin")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", help="the folders of test cases")
    parser.add_argument("--smelt", default="smelt", help="the command")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cases = [case for given in arguments.cases for case in find_cases(given, scratch)]
        folders = [prepare(case, arguments.smelt, scratch / case.name) for case in cases]
        subprocess.run(["node", Path(__file__).with_name("web.mjs"), *folders], check=True)


if __name__ == "__main__":
    main()
