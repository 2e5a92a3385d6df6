"""Recognises a secret by the name of its setting, such as `hub_token`, or by its form."""

import re
from functools import lru_cache
from typing import Any

MASK = "***"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SERVICE = (
    "anthropic|aws|azure|cohere|comet|deepseek|discord|gemini|git_?hub|gitlab|google|groq|hf|hugging_?face"
    "|kaggle|mistral|neptune|open_?ai|open_?router|slack|telegram|together|wandb"
)
# The kinds of name, from the surest down. The less sure the name, the more its value must look the part.
# Only the end of a name counts: `token_budget` and `password_file` hold no secret.
_PASSWORD = re.compile(r"(password|passwd|passphrase|(db|smtp|user|proxy|redis)_(pass|pwd))s?$")
_CREDENTIAL = re.compile(
    rf"(^|_)((client|api|app|jwt|{_SERVICE})_?secret|secrets|credentials|webhook_url"
    rf"|(api|access|auth|hub|bearer|refresh|session|{_SERVICE})_?tokens?|({_SERVICE})_(pat|auth)"
    rf"|token_({_SERVICE})"
    r"|(api|access|account|secret|private|auth|client|licen[cs]e|signing|encryption|subscription|ssh"
    rf"|{_SERVICE})_?keys?(_(id|{_SERVICE}))?)$"
)
# A game has a `secret` too, so a few plain words stay.
_LIKELY = re.compile(r"^token$|(^|_)(secret|credential|authorization|bearer|jwt|cookies?|webhook)$")
# In work on language models, most tokens are words of a vocabulary, so any words and numbers stay.
_TOKEN = re.compile(r"_token$")
# These are ordinary settings as a rule, as in `obs_key`, so only a value that looks random is masked.
_DOUBTFUL = re.compile(
    r"^(key|tokens)$|(^|_)(auth|pw|pwd|pass|(app|master|service|user)_key|token_(value|str))$"
    r"|(^|_)((api|secret)_?key|password|secret)_(?!(file|path|dir|env|var|name|hash))"
)
_PLAIN_WORDS = re.compile(r"([A-Z]?[a-z]{1,12}\b[ -]?|[a-z]{1,12}_|[A-Z]{1,12}$){1,4}|.{1,6}")
_WORD_OR_NUMBER = re.compile(r"\d{0,5}([A-Z]?[a-z]{1,15}|[A-Z]{1,12})?([A-Z][a-z]{2,12}){0,2}\d{0,5}")
_OPAQUE = re.compile(r"[\w.+/=:~-][^\s<>]{7,}")
_RANDOM = re.compile(r"(?=.*\d)(?:(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+=]{10,}|[\w-]*?[A-Za-z0-9]{20}[\w=-]*)")
_NO_VALUE = re.compile(r"none|null|true|false|~|\?\?\?|\$[{(].*|(?-i:\$[A-Z_]+)|[{\[].*|", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d{1,9}(\.\d+)?([eE][-+]?\d+)?|\d+(\.\d+)+[.+a-z]*\d*")  # Or a version.

_KNOWN_FORMS = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:hf|gh[pousr]|gsk|npm|r8)_[A-Za-z0-9]{30,}|(?:github_pat|wandb_v1)_\w{30,}"
    r"|sk-(?=[\w-]{0,60}[A-Za-z0-9]{20})[\w-]+|(?:glpat|xox[abprs])-[\w-]{20,}|A[KS]IA[A-Z0-9]{16}\b"
    r"|(?:AIza|nvapi-|pypi-Ag)[\w-]{35,}|\d{8,10}:AA[\w-]{33}|(?<![_-])eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+)"
    r"|(?<=Bearer )(?![a-z]{1,16}\b)[\w.~+/=-]{8,}|(?<=hooks\.slack\.com/services/)[\w/]+"
    r"|(?<=discord\.com/api/webhooks/)[\w/-]+"
    r"|(?:(?<=[?&]sig=)|(?<=[?&]key=)|(?<=[?&-]Signature=))[\w%+/=-]{16,}"
)
_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)(.*?)(?=-----END|\Z)", re.DOTALL)
_KEY_LINE = re.compile(r"(?<!\\)\w[\w+/=]{3,}")
# A web address with a user and no password has a token for its user.
_URL_LOGIN = re.compile(
    r"(://[^\s/:@]*:)[^\s/\"']+(?=@)|(https?://)[^\s/:@\"'{$]+(?=@[^\s/@]*(?![^\s/]))",
)
# Each form has the name in its only group, and ends where the value begins.
_NAMED = re.compile(
    r"(?<![\w.-])(?:"
    r"(--[\w.-]+)(?:[ \t]+(?![-=])|[\"'],(?:[^()]{0,200}?default=|[ \t]*)(?=[\"'][^-]))"  # Flags, argparse
    r"|(?:ENV|setenv|set -g?x) (\w+)[ \t]+"  # Dockerfiles, csh and fish
    r"|name: [\"']?(\w+)[\"']?\n[-+ ]*value: "  # Kubernetes
    r"|[\w.]{0,30}(?:get|getenv|putenv|setdefault)\([\"'](\w+)[\"'], ?(?:default=)?(?=[\"'])"
    # `name=`, `"name": `, `["name"] = `, `name: str = `, and `|name|` in a Markdown table
    r"|([\w.-]+)(?:\\*[\"']?\]?(?:: ?(?:str|Optional\[str\])(?: \| None)?)?[ \t]*[:=](?![=/])|[ \t]*\|)[ \t]*"
    r")"
)
_VARIABLE = re.compile(r"[A-Z_0-9]+=")
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1)[^\\\n])*)\1""")
# JSON within a text of JSON has a backslash before each quote.
_ESCAPED = re.compile(r"""(\\+")([^"\n]*?)\1""")
_BARE = re.compile(r"""(?:(?:Bearer|Basic|Token) )?(?:(?!\\[n"])[^\s"'|&,;)}\]])+""")

# A longer literal is data, such as an image in a notebook.
_LITERAL = re.compile(r"(?<![\w+/-])\w[\w+/-]{15,199}(?![\w+/-])", re.ASCII)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_HEX = re.compile(r"(?=.*\d)(?=.*[a-fA-F])[0-9a-fA-F]{32,}")
_SPEAKS_OF_KEYS = re.compile(r"key|token(?!iz)|secret|passw|login|auth|credential|webhook", re.IGNORECASE)
_SPEAKS_OF_HASHES = re.compile(r"sha|md5|hash|digest|checksum|commit|\brev|^index |@$", re.IGNORECASE)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> re.Pattern[str] | None:
    """`None` for a name that suggests no secret."""
    words = "_".join(_WORD.findall(name[-100:])).lower()
    kinds = (_PASSWORD, _CREDENTIAL, _LIKELY, _TOKEN, _DOUBTFUL)
    return next((kind for kind in kinds if kind.search(words)), None)


def holds_secrets(name: str) -> bool:
    """All that is filed under `credentials` or `api_keys` is secret, whatever its own name."""
    return kind_of(name) in (_PASSWORD, _CREDENTIAL, _LIKELY)


def is_secret(name: str, value: Any) -> bool:
    """Switches, absent values and references such as `${oc.env:KEY}` are settings, and stay."""
    kind = kind_of(name)
    if kind is None or not isinstance(value, str | int | float) or _NO_VALUE.fullmatch(text := str(value)):
        return False
    if kind is _PASSWORD:
        return True
    if not isinstance(value, str) or _NUMBER.fullmatch(text):
        return False
    if kind is _DOUBTFUL:
        # A short `key` is mostly a name, as PyMARL's for its env.
        return looks_random(text) and (name.lstrip("-+").lower() != "key" or len(text) >= 24)
    if kind is _CREDENTIAL or re.search("secret|passw", text):
        return True
    if kind is _TOKEN:
        return bool(_OPAQUE.fullmatch(text)) and not is_words(text)
    return not _PLAIN_WORDS.fullmatch(text)


def is_secret_variable(name: str, value: str) -> bool:
    """A name in the environment need only hint at a key, as `LAB_KEY` does, if its value is long too."""
    hinted = len(value) >= 20 and _SPEAKS_OF_KEYS.search(name) and looks_random(value)
    return bool(hinted) or is_secret(name, value)


def is_words(text: str) -> bool:
    """Whether it consists of words and small numbers, as `layer_12` and `meanPool` do."""
    return all(_WORD_OR_NUMBER.fullmatch(part) for part in re.findall(r"[A-Za-z0-9]+", text))


def looks_random(value: Any) -> bool:
    return isinstance(value, str) and len(value) < 500 and bool(_RANDOM.fullmatch(value))


def may_hold_key(text: str) -> bool:
    return any(map(looks_random, re.findall(r"[A-Za-z0-9]{10,}", text)))


def without_known_forms(text: str) -> str:
    text = _PRIVATE_KEY.sub(lambda found: found[1] + _KEY_LINE.sub(MASK, found[2]), text)
    text = _URL_LOGIN.sub(lambda found: (found[1] or found[2]) + MASK, text)
    return _KNOWN_FORMS.sub(MASK, text)


def without_named(text: str, *, is_code: bool = False, is_prose: bool = False) -> str:
    """In code, a value without quotes is an expression. In prose, "the password: open sesame" is a story."""
    kept, done = [], 0
    for named in _NAMED.finditer(text):
        name, at = named[named.lastindex or 0], named.end()
        if at < done or not kind_of(name):
            continue
        is_shell = name.startswith("--") or _VARIABLE.fullmatch(named[0])
        if quoted := _QUOTED.match(text, at) or _ESCAPED.match(text, at):
            start, end = quoted.span(2)
        elif (is_shell or not is_code) and (bare := _BARE.match(text, at)):
            start, end = bare.span()
        else:
            continue
        value = text[start:end]
        if is_secret(name, value) and not (is_prose and kind_of(name) is not _CREDENTIAL and is_words(value)):
            kept += [text[done:start], MASK]
            done = end
    return "".join([*kept, text[done:]])


def random_literals(text: str) -> set[str]:
    """Those that may be keys. Less is asked of one that follows a word such as `login`, and hashes stay."""
    found = set()
    for literal in _LITERAL.finditer(text):
        before = text[max(literal.start() - 200, 0) : literal.start()]
        line = before.rpartition("\n")[2]
        if _SPEAKS_OF_HASHES.search(line) and not _SPEAKS_OF_KEYS.search(line):
            continue
        is_near = bool(_SPEAKS_OF_KEYS.search(before))
        # A key may hold slashes, or be one part of a path.
        for part in {literal[0], *literal[0].split("/")}:
            if _is_random_literal(part, is_near):
                found.add(part)
    return found


def _is_random_literal(literal: str, is_near: bool) -> bool:
    """Random text changes between capitals, small letters and digits every two characters or so."""
    pieces = _PIECE.findall(literal)
    length, numbers = sum(map(len, pieces)), sum(map(str.isdigit, pieces))
    if length < (16 if is_near else 20) or length < 7 / 8 * len(literal):
        return False
    if is_near and numbers >= 2 and looks_random(literal):
        return True
    pace = 3.5 if numbers >= 2 and length >= 32 and literal.isalnum() else 2.6
    return bool(_HEX.fullmatch(literal.replace("-", ""))) or length <= pace * len(pieces)
