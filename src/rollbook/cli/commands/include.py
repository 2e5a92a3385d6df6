from rollbook.cli import annotations, options


def command(
    path: annotations.Path,
    run: annotations.Run = None,
    where: options.Where = None,
    everything: annotations.Everything = False,
) -> None:
    """Bring excluded runs back into the analysis."""
    from rollbook.transfer.annotations import include

    annotations.remark(include, "Included", path, run, where, everything)
