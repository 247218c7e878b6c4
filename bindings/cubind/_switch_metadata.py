"""What `importlib.metadata` learns of cuda-bindings under the switch, where it is not installed."""

import os
from importlib.metadata import Distribution
from pathlib import Path


class Bindings(Distribution):
    def __init__(self, version: str) -> None:
        self._metadata = f"Metadata-Version: 2.1\nName: cuda-bindings\nVersion: {version}\n"

    def read_text(self, filename: str) -> str | None:
        return self._metadata if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(__file__).parents[1] / path
