"""A study as TOML, both ways. Whatever is wrong in a file is named with its line and the nearest choice."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, get_args, get_type_hints

import msgspec
import tomlkit

from rollbook.analysis.study.figure_settings import BANDS
from rollbook.analysis.study.settings import Settings
from rollbook.core.configs import flatten_config
from rollbook.core.text import suggest

_SCALES = ("atari-human", "minmax", "none")
_CHOICES = {
    "how": ("final", "last", "best", "auc"),
    "better": ("higher", "lower"),
    "band": BANDS,
    "statistic": ("iqm", "mean", "median", "optimality_gap"),
    "interval": ("calibrated", "percentile"),
}
_POSITIVE, _COUNT = Annotated[float, msgspec.Meta(gt=0, lt=1e300)], Annotated[int, msgspec.Meta(ge=1)]
_LIMITS = {
    **dict.fromkeys(["until", "step_scale"], _POSITIVE),
    **dict.fromkeys(["seeds", "bins", "reps"], _COUNT),
    "share": Annotated[float, msgspec.Meta(gt=0, le=1)],
    "level": Annotated[float, msgspec.Meta(gt=0, lt=1)],
    "smooth": Annotated[float, msgspec.Meta(ge=0, lt=1)],
    "macro_prefix": Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z]+\Z")],
    "normalize": str | dict[str, tuple[float, float]],
}
_MOST_BYTES = 2**20


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments of a `Study`, with its paths made relative to the file."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"{path} does not exist")
    if file.stat().st_size > _MOST_BYTES:
        raise ValueError(f"{path} is too large for a study file, whose limit is 1 MiB")
    try:
        text = file.read_text(encoding="utf-8-sig")
        table = tomlkit.parse(text).unwrap()
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8, as TOML must be; save it again in that encoding") from None
    except tomlkit.exceptions.TOMLKitError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None

    def beside(given: str) -> str:
        return (
            given if "://" in given else os.path.normpath(file.absolute().parent / os.path.expanduser(given))
        )

    for source in table["sources"] if isinstance(table.get("sources"), list) else ():
        if isinstance(source, dict) and isinstance(source.get("path"), str):
            source["path"] = beside(source["path"])
    places = {key: f"{path}, line {line}" for key, line in _lines(text)}
    options = _checked(table, Settings, "", Settings(places=places), str(path))
    options["paths"] = [beside(given) for given in options.get("paths", ())]
    if not options["paths"] and not options.get("sources"):
        raise ValueError(f'{path} names no runs; add paths = ["runs"], or a [[sources]] entry')
    if isinstance(scale := options.get("normalize"), str) and scale not in _SCALES:
        options["normalize"] = beside(scale)
        if not os.path.isfile(options["normalize"]):
            raise ValueError(
                f"{places['normalize']}: {scale!r} is no file or scale; {suggest(scale, _SCALES)}"
            )
    return options | {"places": places}


def _lines(text: str) -> Iterator[tuple[str, int]]:
    """The line of each key and entry, which the parser does not keep."""
    section, counts = "", dict[str, int]()
    for number, line in enumerate(text.split("\n"), 1):
        if entry := re.match(r"\s*\[\[\s*(\w+)\s*]]", line):
            counts[entry[1]] = counts.get(entry[1], -1) + 1
            section = f"{entry[1]}.{counts[entry[1]]}."
            yield from [(entry[1], number)] * (not counts[entry[1]])
            yield section[:-1], number
        elif header := re.match(r"\s*\[\s*(\w+)([\w.]*)\s*]\s*(#|$)", line):
            section = header[1] + (f".{counts[header[1]]}" if header[1] in counts else "") + f"{header[2]}."
            yield section[:-1], number
        elif key := re.match(r"""\s*["']?([\w-]+)[^=#]*=""", line):
            yield section + key[1], number


def _checked(table: Any, kind: Any, prefix: str, file: Settings, path: str) -> dict[str, Any]:
    def refusal(key: str, message: str) -> ValueError:
        return ValueError(f"{file.at((prefix + key).rstrip('.')) or f'{path}: '}{message}")

    hints = {name: hint for name, hint in get_type_hints(kind).items() if name != "places"}
    options: dict[str, Any] = {}
    for key, value in table.items():
        if key not in hints:
            if prefix and key in get_type_hints(Settings):
                raise refusal(key, f"{key!r} is a key of the study, and belongs above the first [[entry]]")
            raise refusal(key, f"there is no key {key!r}; {suggest(key, hints)}")
        inner = next(iter(get_args(hints[key])), None)
        if isinstance(inner, type) and is_dataclass(inner):
            if not isinstance(value, list) or not all(isinstance(one, dict) for one in value):
                raise refusal(key, f"each of the {key} is an entry under [[{key}]]")
            options[key] = [
                _entry(one, inner, f"{prefix}{key}.{number}.", file, path) for number, one in enumerate(value)
            ]
            names = [getattr(one, fields(inner)[0].name) for one in options[key]]
            for number, name in enumerate(names):
                if key in ("methods", "figures") and name in names[:number]:
                    raise refusal(f"{key}.{number}", f"two {key} are called {name!r}")
            continue
        if inner is str and isinstance(value, str) and re.match(r"tuple|.*Sequence", str(hints[key])):
            value = [value]
        if key in ("where", "rename", "env_titles") and isinstance(value, dict):
            value = flatten_config(value)  # TOML reads `optimizer.lr = 0.1` as a table.
        try:
            options[key] = msgspec.convert(value, _LIMITS.get(key, hints[key]))
        except msgspec.ValidationError as error:
            raise refusal(key, f"{key} cannot be {value!r}: {error}".replace("`", "")) from None
        if key in _CHOICES and value not in _CHOICES[key]:
            raise refusal(key, f"{key} cannot be {value!r}; {suggest(value, _CHOICES[key])}")
        if key == "color":
            options[key] = _colour(value, refusal(key, "").args[0])
    for one in fields(kind):
        if one.default is MISSING and one.default_factory is MISSING and one.name not in options:
            raise refusal("", f"this entry needs a {one.name}")
    return options


def _entry(table: Any, kind: Any, prefix: str, file: Settings, path: str) -> Any:
    """An entry may refuse its own values, with a `ValueError` that begins with the key."""
    options = _checked(table, kind, prefix, file, path)
    try:
        return kind(**options)
    except ValueError as error:
        raise ValueError(f"{file.at(prefix + str(error).split()[0]) or f'{path}: '}{error}") from None


def _colour(text: str, place: str) -> str:
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return text
    from matplotlib import colors

    if not colors.is_color_like(text):
        raise ValueError(
            f"{place}{text!r} is no colour such as '#d55e00'; {suggest(text, colors.CSS4_COLORS)}"
        )
    return colors.to_hex(text)


def line(key: str, value: Any) -> str:
    """`key = value`, on one line."""
    return f"{key} = {_inline(value).as_string()}"


def _inline(value: Any) -> Any:
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, Sequence) and not isinstance(value, str):
        array = tomlkit.array()
        array.extend(_inline(item) for item in value)
        return array
    return tomlkit.item("(none)" if value is None else value)


def written(settings: Any, prefix: str = "") -> str:
    """The keys that differ from their defaults."""
    plain, entries = [], []
    for one in fields(settings):
        value = getattr(settings, one.name)
        default = one.default if one.default_factory is MISSING else one.default_factory()
        if one.name == "places" or value == default or (value == [] and default == ()):
            continue
        if isinstance(value, tuple | list) and value and is_dataclass(value[0]):
            name = prefix + one.name
            entries += [f"\n[[{name}]]\n{written(entry, f'{name}.')}" for entry in value]
        else:
            plain.append(line(one.name, value) + "\n")
    return "".join(plain + entries)
