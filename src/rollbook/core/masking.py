"""Masks secrets, both before a run is written and when any run is read.

A secret is known by the name of its setting, such as `hub_token`, or by its form, such as the password
in a URL. Masking twice changes nothing, so a config compares equal whether or not it was stored masked.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

MASK = "***"
# Most settings are of these types, in which only the name can show a secret.
_NO_TEXT = {int, float, bool, type(None)}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r"(password|passwd|passphrase|(db|smtp|user|proxy|redis)_(pass|pwd))s?$")
_SERVICE = (
    "anthropic|aws|azure|cohere|comet|deepseek|gemini|git_?hub|gitlab|google|groq|hf|hugging_?face|kaggle"
    "|mistral|neptune|open_?ai|open_?router|together|wandb"
)
# Only the end of a name counts: `token_budget` and `password_file` hold no secret.
_CREDENTIAL = re.compile(
    r"(^|_)((client)?secrets?|credentials?|authorization|bearer|jwt|cookies?|webhook(_url)?"
    rf"|(api|access|auth|hub|{_SERVICE})_?tokens?|({_SERVICE})_(pat|auth)|token_({_SERVICE})"
    r"|(api|access|account|secret|private|auth|client|licen[cs]e|signing|encryption|subscription|ssh"
    rf"|{_SERVICE})_?keys?(_(id|{_SERVICE}))?)$"
)
# These names are ordinary settings too, as in `obs_key`, so only a value that looks random is masked.
_DOUBTFUL = re.compile(
    r"^(key|tokens)$|(^|_)(auth|pw|pwd|pass|(app|master|service|user)_key|token_(value|str))$"
    r"|(^|_)((api|secret)_?key|password|secret)_(?!(file|path|dir|env|var|name|hash))"
)
_RANDOM = re.compile(r"(?=.*\d)(?:(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+=]{10,}|[\w-]*?[A-Za-z0-9]{20}[\w=-]*)")
_TOKEN = re.compile(r"(^|_)token$")
# In work on language models, most tokens are words of a vocabulary.
_VOCABULARY = re.compile(
    r"(^|_)(pad|padding|[bes]os|eo[dt]|unk|unknown|sep|cls|class|mask|stop|start|end|begin|special|per|by|max"
    r"|min|num|n|first|last|next|new|image|video|audio|action|state|reward|think|answer|step|good|bad|yes|no"
    r"|prefix|suffix|split|placeholder|target|positive|negative)_token$"
)
_OPAQUE = re.compile(r"[\w.+/=:~-][^\s<>]*")

_KNOWN_FORMS = re.compile(
    r"(?<![A-Za-z0-9])(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|(?:github_pat|wandb_v1)_\w{30,}"
    r"|sk-(?=[\w-]{0,60}[A-Za-z0-9]{20})[\w-]+|(?:glpat|xox[abprs])-[\w-]{20,}|A[KS]IA[A-Z0-9]{16}\b"
    r"|AIza[\w-]{35}|(?<![_-])eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+)"
    r"|(?<=Bearer )[\w.~+/=-]{8,}|(?<=hooks\.slack\.com/services/)[\w/]+"
    r"|(?:(?<=[?&]sig=)|(?<=[?&]key=)|(?<=[?&-]Signature=))[\w%+/=-]{16,}"
)
_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)(.*?)(?=-----END|\Z)", re.DOTALL)
_KEY_LINE = re.compile(r"(?<!\\)\w[\w+/=]{3,}")
# A web address with a user and no password has a token for its user.
_URL_LOGIN = re.compile(
    r"(://[^\s/:@]*:)[^\s/\"']+(?=@)|(https?://)[^\s/:@\"'{$]+(?=@[^\s/@]*(?![^\s/]))",
)
# `name=`, `"name": `, `["name"] = `, `name: str = `, `--name `, and `|name|` in a Markdown table.
_NAMED = re.compile(
    r"(?<![\w.-])(?:(--[\w.-]+)(?:[ \t]+(?![-=])|[\"'],[ \t]*(?:type=str, )?(?:default=)?(?=[\"'][^-]))"
    r"|([\w.-]+)(?:\\*[\"']?\]?(?:: ?(?:str|Optional\[str\])(?: \| None)?)?[ \t]*[:=](?![=/])"
    r"|[ \t]*\|)[ \t]*)"
)
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1)[^\\\n])*)\1""")
# JSON within a text of JSON has a backslash before each quote.
_ESCAPED = re.compile(r"""(\\+")([^"\n]*?)\1""")
_BARE = re.compile(r"""(?:(?:Bearer|Basic|Token) )?[^\s"'|&,;)}\]]+""")
_NO_VALUE = re.compile(r"none|null|true|false|~|\?\?\?|\$[{(].*|(?-i:\$[A-Z_]+)|[{\[].*|", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d{1,9}(\.\d+)?([eE][-+]?\d+)?")


@lru_cache(maxsize=4096)
def _kind(name: str) -> re.Pattern[str] | None:
    words = "_".join(_WORD.findall(name[-100:])).lower()
    kinds = [_PASSWORD, _CREDENTIAL, *([] if _VOCABULARY.search(words) else [_TOKEN]), _DOUBTFUL]
    return next((kind for kind in kinds if kind.search(words)), None)


def _is_secret(name: str, value: Any) -> bool:
    """Switches, absent values and references such as `${oc.env:KEY}` are settings, and stay."""
    kind = _kind(name)
    if kind is None or not isinstance(value, str | int | float) or _NO_VALUE.fullmatch(text := str(value)):
        return False
    if kind is _PASSWORD:
        return True
    if kind is _DOUBTFUL:
        # A short `key` is mostly a name, as PyMARL's for its env.
        return _looks_random(value) and (name.lstrip("-+").lower() != "key" or len(text) >= 24)
    is_text = isinstance(value, str) and not _NUMBER.fullmatch(text)
    return is_text and (kind is _CREDENTIAL or bool(_OPAQUE.fullmatch(text)))


def _looks_random(value: Any) -> bool:
    return isinstance(value, str) and len(value) < 500 and bool(_RANDOM.fullmatch(value))


def mask(value: Any, name: str = "") -> Any:
    """A copy of plain data, such as a config, with each secret replaced by `***`.

    Args:
        value: Nested dicts, lists, text and numbers. Anything else is returned as it is.
        name: The name of the setting that holds `value`.
    """
    if isinstance(value, dict):
        # All that is filed under `credentials` or `api_keys` is secret, whatever its own name.
        inherits = _kind(name) in (_PASSWORD, _CREDENTIAL)
        # Kubernetes and its like list variables as `{"name": "HF_TOKEN", "value": ...}`.
        if isinstance(label := value.get("name"), str) and _is_secret(label, value.get("value")):
            value = value | {"value": MASK}
        return {
            key: item
            if type(item) in _NO_TEXT and not inherits and not _kind(str(key))
            else mask(item, name if inherits and not _kind(str(key)) else str(key))
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        items = [mask(item, flag or name) for flag, item in zip(_flags_before(value), value, strict=False)]
        return items if isinstance(value, list) else tuple(items)
    if _is_secret(name, value):
        return MASK
    if not isinstance(value, str):
        return value
    return _mask_word(value) if len(value) < 1000 else mask_text(value)


def _flags_before(items: Sequence[Any]) -> list[str]:
    """For each item of what may be a command line, the flag whose value it is."""
    return [_flag(before, item) for before, item in zip([None, *items], items, strict=False)]


def _flag(before: Any, item: Any) -> str:
    if not isinstance(before, str) or "=" in before or (isinstance(item, str) and item.startswith("-")):
        return ""
    # A name without dashes, as in a list of pairs or of overrides, may as well be one of a list of names.
    return before if before.startswith("-") or (_kind(before) and _looks_random(item)) else ""


@lru_cache(maxsize=4096)
def _mask_word(text: str) -> str:
    # The shell has taken the quotes off an argument, so its value runs to its end.
    name, equals, value = text.partition("=")
    if equals and re.fullmatch(r"[-+][\w.+-]+", name) and _is_secret(name, value):
        return f"{name}={MASK}"
    return mask_text(text)


def mask_text(text: str, *, is_code: bool = False) -> str:
    """Text with each secret replaced by `***`, and as many lines as before.

    Args:
        text: A command, a URL, a printed config or the like.
        is_code: Whether it is a program, where a value without quotes is an expression and no secret.
    """
    text = _PRIVATE_KEY.sub(lambda found: found[1] + _KEY_LINE.sub(MASK, found[2]), text)
    text = _URL_LOGIN.sub(lambda found: (found[1] or found[2]) + MASK, text)
    text = _KNOWN_FORMS.sub(MASK, text)
    kept, done = [], 0
    for named in _NAMED.finditer(text):
        name, at = named[1] or named[2], named.end()
        if at < done or not _kind(name):
            continue
        if quoted := _QUOTED.match(text, at) or _ESCAPED.match(text, at):
            start, end = quoted.span(2)
        elif (named[1] or not is_code) and (bare := _BARE.match(text, at)):
            start, end = bare.span()
        else:
            continue
        if _is_secret(name, text[start:end]):
            kept += [text[done:start], MASK]
            done = end
    return "".join([*kept, text[done:]])
