"""The pages of the site that are made from other files: the README, changelog, examples and commands."""

import re
from html import escape
from pathlib import Path

import typer
from mkdocs.structure.files import File

from rollbook.cli.app import JOBS, build_app

PROJECT = Path(__file__).parents[1]
_EXAMPLE_LINK = re.compile(r"\]\(((?:\.\./)*)(examples/[^)]+)\)")


def on_files(files, config):
    readme = (PROJECT / "README.md").read_text()
    linked = {
        path
        for text in [readme, *(page.content_string for page in files.documentation_pages())]
        for _, path in _EXAMPLE_LINK.findall(text)
    }
    changelog = (PROJECT / "CHANGELOG.md").read_text()
    made = {"index.md": readme.replace("](docs/", "]("), "CHANGELOG.md": changelog.replace("](docs/", "](")}
    for path in linked:
        source = PROJECT / path
        made[f"{path}.md"] = f"# {path}\n\n````{source.suffix[1:]}\n{source.read_text()}````\n"
    for path, content in made.items():
        files.append(File.generated(config, path, content=content))
    return files


def on_page_markdown(markdown, **_):
    # The examples and the changelog lie beside docs/ in the repository, and inside it on the site.
    markdown = markdown.replace("../CHANGELOG.md", "CHANGELOG.md")
    markdown = _EXAMPLE_LINK.sub(lambda link: f"]({link[1][3:]}{link[2]}.md)", markdown)
    return re.sub(r"<!-- commands.*-->", lambda _: _commands(), markdown)


def _commands():
    commands = typer.main.get_command(build_app()).commands
    if unplaced := set(commands).difference(*JOBS.values()):
        raise ValueError(f"rollbook.cli.app.JOBS lacks {', '.join(unplaced)}")
    lines = []
    for job, names in JOBS.items():
        lines += [f"## {job}", ""]
        for name in names:
            command = commands[name]
            context = command.context_class(command, info_name=name)
            usage = " ".join(command.collect_usage_pieces(context))
            lines += [f"### {name}", "", f"`rollbook {name} {usage}`", "", _text(command.help), ""]
            lines += ["| Argument | Meaning |", "|---|---|"]
            for flag, meaning in filter(None, (one.get_help_record(context) for one in command.params)):
                lines.append(f"| <code>{_text(flag)}</code> | {_text(' '.join(meaning.split()))} |")
            lines.append("")
    return "\n".join(lines)


def _text(words):
    """Help is plain text, but for the backticks around code."""
    parts = words.split("`")
    parts[::2] = [re.sub(r"([*_|\[\]])", r"\\\1", escape(part, quote=False)) for part in parts[::2]]
    return "`".join(parts)
