from rollbook.cli import options, remarking


def command(
    path: remarking.Path,
    run: remarking.Run = None,
    where: options.Where = None,
    everything: remarking.Everything = False,
) -> None:
    """Bring excluded runs back into the analysis."""
    from rollbook.transfer.housekeeping import include

    remarking.remark(include, "Included", path, run, where, everything)
