from typing import Annotated

import typer

from rollbook.cli import options
from rollbook.extras import require


def command(
    paths: options.Paths,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default the first free one from 6060; 0 is any.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen at. Any other needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(
            envvar="ROLLBOOK_BOARD_TOKEN", help="Required of every request; made up if --host needs one."
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also answer to this name, such as a proxy's.")
    ] = None,
    prefix: Annotated[str, typer.Option(help="The path under which a proxy passes requests on.")] = "",
    cache: Annotated[
        int | None,
        typer.Option(
            metavar="MIB",
            min=16,
            help="Decoded data to keep; by default a quarter of the memory, up to 4096.",
        ),
    ] = None,
    pattern: options.Pattern = None,
    step: options.Step = None,
    rename: options.Rename = None,
) -> None:
    """Watch runs live in the browser, grouped over seeds."""
    for module in ("starlette", "uvicorn", "plotly"):
        require(module, "board")
    from rollbook.board.server import serve
    from rollbook.query.watching import Watch

    watch = Watch(paths, pattern=pattern, step=step, rename=options.renames(rename))
    serve(
        watch,
        host=host,
        port=port,
        token=token,
        more_hosts=allow_host,
        prefix=prefix,
        cache_bytes=cache and cache * 2**20,
        announce=lambda url: print(f"The board is at {url}  (Ctrl-C stops it)", flush=True),
    )
