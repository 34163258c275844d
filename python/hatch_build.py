"""Puts the smelt binary in the wheel: the one that SMELT_BINARY names, or else one that Go builds."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BinaryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        platform = os.environ.get("SMELT_WHEEL_PLATFORM") or sysconfig.get_platform()
        name = "smelt.exe" if platform.startswith("win") else "smelt"
        binary = os.environ.get("SMELT_BINARY") or self.build(os.path.join(self.scratch.name, name))
        build_data["force_include"][binary] = f"smelt/bin/{name}"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + platform.replace("-", "_").replace(".", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def build(self, binary: str) -> str:
        if not shutil.which("go"):
            raise RuntimeError("building Smelt from its source needs Go; install that, or install a released wheel")
        command = ["go", "build", "-ldflags=-s -w", "-o", binary, "./cmd/smelt"]
        subprocess.run(command, cwd=self.root, env={**os.environ, "CGO_ENABLED": "0"}, check=True)
        return binary
