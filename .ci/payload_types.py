"""Writes the board's payloads as TypeScript, so that tsc checks the page against what the server sends."""

import sys
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict

import numpy as np

from rollbook.board import payloads

PLAIN = {str: "string", int: "number", float: "number", bool: "boolean", NoneType: "null", Any: "any"}
PLAIN[np.ndarray] = "number[]"
PLAIN[payloads.Finding] = "{code: string, runs: string[], message: string}"


def typescript(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is None:
        return kind.__name__ if is_typeddict(kind) else PLAIN[kind]
    if origin is list or parts[-1] is ...:
        return f"Array<{typescript(parts[0])}>"
    names = list(map(typescript, parts))
    listed = ", ".join(names)
    return {UnionType: " | ".join(names), dict: f"Record<{listed}>", tuple: f"[{listed}]"}[origin]


def interface(record: Any) -> str:
    fields = (
        f"{name}{'?' * (name in record.__optional_keys__)}: {typescript(kind)};"
        for name, kind in get_type_hints(record).items()
    )
    return f"  interface {record.__name__} {{ {' '.join(fields)} }}\n"


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.parent.mkdir(exist_ok=True)
    interfaces = map(interface, filter(is_typeddict, vars(payloads).values()))
    target.write_text(f"declare namespace Api {{\n{''.join(interfaces)}}}\n")
