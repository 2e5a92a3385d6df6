"""Reads every record of a run to find damage, and seals or masks it if asked to."""

from typing import Any

from rollbook.cache import disk as disk_cache
from rollbook.core.masking import hide
from rollbook.core.model import OWN_FORMAT, EpisodeSeries, Histogram, Source
from rollbook.core.rollouts import AT, ID
from rollbook.query.rollouts import names_in, values_of
from rollbook.query.run_view import RunView, taken
from rollbook.store.cleaning import clean_run
from rollbook.store.io.s3 import is_remote
from rollbook.store.sealing import seal_run

_TEXT_ROWS = 4096


def _missing_attachments(source: Source) -> list[str]:
    problems = []
    for attachment in source.attachments():
        try:
            if not isinstance(attachment.content, Histogram):
                attachment.content.size()
        except (FileNotFoundError, PermissionError) as error:
            problems.append(f"the attachment {attachment.name!r} at step {attachment.step}: {error}")
    return problems


def _read_texts(source: Source, stretch: EpisodeSeries) -> int:
    """Damage then shows among the source's problems. Returns the number of episodes."""
    for start in range(0, len(stretch.step) if stretch.codes else 0, _TEXT_ROWS):
        codes = taken(stretch, slice(start, start + _TEXT_ROWS)).codes
        for name in [*names_in(codes, AT), *names_in(codes, ID)]:
            values_of(source, codes, name)
    return len(stretch.step)


def _mask(source: Source) -> tuple[int, list[str]]:
    """The number of files that were rewritten, and the problems."""
    if source.info.format != OWN_FORMAT:
        return 0, ["is another tool's log, and is not masked; `rollbook import` makes a masked copy"]
    if is_remote(source.path):
        return 0, ["is in a bucket, and is not masked; mask a local copy, and put that in its place"]
    if source.info.status == "running" or source.problems:
        return 0, ["is running or damaged, and is not masked"]
    cleaned = clean_run(source.path)
    return cleaned.files, [f"{path} still holds a secret; rename or remove it" for path in cleaned.left]


@disk_cache.bypassed()
def check_run(member: RunView, seal: bool, assume_dead: bool, mask: bool) -> dict[str, Any]:
    source = member.source
    points = sum(len(series.step) for series in source.scalars())
    episodes = sum(_read_texts(source, stretch) for stretch in source.episodes())
    problems = _missing_attachments(source)
    sealable = seal and source.info.format == OWN_FORMAT and not is_remote(source.path)
    sealed = len(seal_run(source.path, assume_dead=assume_dead)) if sealable else 0
    unsealed = source.unsealed()
    counts = {"points": points, "episodes": episodes, "sealed": sealed, "unsealed": unsealed}
    if mask:
        counts["masked"], unmasked = _mask(source)
        problems += unmasked
    return {
        "run": hide(member.id),
        "status": member.info.status,
        **counts,
        "problems": [*source.problems, *problems],
    }
