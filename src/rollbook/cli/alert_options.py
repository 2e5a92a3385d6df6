from typing import Annotated

import typer

Notify = Annotated[
    list[str] | None,
    typer.Option(metavar="URL", help="Send each fault, and the study's completion, to this apprise URL."),
]
OnFault = Annotated[
    str | None,
    typer.Option(metavar="COMMAND", help="Run this for each of those, with it as JSON on standard input."),
]
