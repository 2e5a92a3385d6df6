"""The tables of keys in the study file's reference, made from the keys' declarations."""

import re
from dataclasses import MISSING

from rollbook.analysis.study import study_file
from rollbook.analysis.study.schema import keys_of
from rollbook.analysis.study.settings import Settings
from tests.support import PROJECT

PAGE = PROJECT / "docs" / "reference" / "study-file.md"
_TABLES = re.compile(
    r"(?<=<!-- keys: python -m tests.manual writes them -->\n).*?(?=<!-- end of keys -->)", re.S
)


def refreshed(text):
    return _TABLES.sub(lambda _: _tables(Settings), text)


def _tables(section, prefix=""):
    rows, inner = ["| Key | Default | Meaning |", "|---|---|---|"], []
    for name, key in keys_of(section).items():
        meaning = key.description.replace("*", r"\*").replace("|", r"\|").replace("[", r"\[")
        if key.section:
            title = f"[[{prefix}{name}]]" if key.is_list else f"[{prefix}{name}]"
            inner.append(f"### `{title}`\n\n{meaning}\n\n{_tables(key.section, f'{prefix}{name}.')}")
        else:
            rows.append(f"| `{name}` | {_default(key.default)} | {meaning} |")
    return "\n".join([*rows, "", ""]) + "".join(inner)


def _default(value):
    if value is MISSING:
        return "required"
    return "" if value in (None, (), {}) else f"`{study_file.line('key', value).removeprefix('key = ')}`"
