"""Smelt from Python: compile a model to C, quantise it, or run its generated code on NumPy arrays."""

from smelt.command import SmeltError, SmeltNotice
from smelt.session import NodeArg, Session, load
from smelt.tools import compile, quantize

__all__ = ["NodeArg", "Session", "SmeltError", "SmeltNotice", "compile", "load", "quantize"]
