"""Starts a client program with blaslt or without it."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARY = Path(os.environ.get("BUILD", "build")).resolve() / "lib/libcublasLt.so.13"


def start(script: str, *arguments: str, ours: bool, **variables: str) -> "subprocess.Popen[str]":
    """Runs a script of this folder, with pipes for its input and output."""
    environment = os.environ | variables
    if ours:
        environment["LD_PRELOAD"] = str(LIBRARY)
    command = [sys.executable, str(HERE / script), *arguments]
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
