"""Which files make up which run. Of their content, this reads at most the first rows of tables."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from rollbook.readers import memorax
from rollbook.readers.configs import is_config
from rollbook.readers.dqn import dqn_logs, is_dqn_log
from rollbook.readers.events import is_event_file
from rollbook.readers.labels import Labels, seed_in
from rollbook.readers.part import Part
from rollbook.readers.rows import TABLE_SUFFIXES
from rollbook.readers.rows.cells import Block, find, key
from rollbook.readers.sb3.evaluations import is_evaluations
from rollbook.readers.sb3.monitors import is_monitor
from rollbook.readers.search import Search, bare_name
from rollbook.readers.tables import Table, UnopenedTable, tables_in
from rollbook.readers.tables.schema import ROW, downloaded, infer_schema, no_step_column, read_head

# Tables that a logger writes beside its other files.
_COMPANIONS = ("progress.csv", "progress.json", "progress.txt", "result.json")
_SPLITS = r"train(ing)?|eval(uation)?|test(ing)?|val(id(ation)?)?"
_SPLIT_TABLE = re.compile(rf"({_SPLITS})([_-](logs?|metrics|progress|stats))?")
# Names that say nothing about the run, whose name is then the folder's.
_FOLDER_TABLE = re.compile(rf"progress|result|metrics|scores|logs?|history|stats|{_SPLIT_TABLE.pattern}")
_EVALUATION = re.compile(r"(?<![a-z])(eval(s|uations?|uator)?|test)(?![a-z])", re.IGNORECASE)
# Folders that hold a piece of the run above them. torch's add_hparams names one after the time.
_ANNEX = re.compile(
    r"tb|tb_logs?|tensorboard(_logs?)?|summaries|monitors?|\d{10}\.\d+|\d{4}-\d\d-\d\d \d\d:.*"
)
_EVAL_FOLDER = re.compile(r"(eval(s|uations?)?|test|best_model)([_-](logs?|monitors?|env|results))?")
_SB3_EVENTS = re.compile(r"[A-Z][A-Za-z0-9]*_\d+")

Key = tuple[Path, str]


@dataclass
class RunFiles:
    """`place` is the run's folder, or its file without the extension. `name` tells apart runs in one file."""

    place: Path
    name: str = ""
    is_folder: bool = True
    events: list[Path] = field(default_factory=list)
    monitors: list[Path] = field(default_factory=list)
    eval_monitors: list[Path] = field(default_factory=list)
    evaluations: list[Path] = field(default_factory=list)
    tables: list[Part] = field(default_factory=list)
    configs: list[Path] = field(default_factory=list)
    labels: Labels = field(default_factory=Labels)  # What the files or their layout state.

    @property
    def data_files(self) -> list[Path]:
        tables = [path for table in self.tables for path in table.files]
        return [*self.events, *self.monitors, *self.eval_monitors, *self.evaluations, *tables]


def may_join_later(path: Path) -> bool:
    """Whether a file that appears in a run's folder is of a kind that loggers add as they go."""
    usual_table = path.suffix.lower() in TABLE_SUFFIXES and _FOLDER_TABLE.fullmatch(path.stem.lower())
    return bool(_is_log(path) or usual_table or memorax.seed_folder(path))


def _is_log(path: Path) -> bool:
    return is_event_file(path) or is_monitor(path) or is_evaluations(path)


class Grouping:
    def __init__(self, search: Search, files: Iterable[Path]) -> None:
        self.runs: dict[Key, RunFiles] = {}
        self.refusals: list[str] = []
        # About files that are often no logs at all, and worth a word only if nothing else is found.
        self.doubts: list[str] = []
        # Of each table that was opened: None if it has the step column asked for, else a message.
        self.step_misses: list[str | None] = []
        self._search = search
        self._folders: dict[Path, list[Path]] = defaultdict(list)
        self._configs: dict[Path, list[Path]] = defaultdict(list)
        for path in sorted(files, key=lambda path: path.parts):
            if _is_log(path):
                self._folders[path.parent].append(path)
            elif is_config(path):
                self._configs[path.parent].append(path)
            elif path.suffix.lower() in TABLE_SUFFIXES or search.one_file:
                self._folders[path.parent].append(path)
        self._subfolders: dict[Path, list[Path]] = defaultdict(list)
        for folder in {*self._folders, *self._configs}:
            self._subfolders[folder.parent].append(folder)
        for folder, paths in self._folders.items():
            for path in filter(_is_log, paths):
                self._add_log(path)
            self._add_tables(folder, [path for path in paths if not _is_log(path)])
        for run in self.runs.values():
            run.configs = self._configs_of(run)

    def _run(self, place: Path, name: str = "", *, is_folder: bool = True) -> RunFiles:
        name = name.replace("/", "-")
        return self.runs.setdefault((place, name), RunFiles(place, name, is_folder))

    def _has_own_labels(self, path: Path) -> bool:
        """Whether the file's name, and not its folder's, says which run it is."""
        search = self._search
        by_pattern = search.match_folder(path.parent) is None and search.match_file(path) is not None
        return by_pattern or (not is_event_file(path) and seed_in(bare_name(path)) is not None)

    def _add_log(self, path: Path) -> None:
        home = self._home(path)
        evaluates = bool(_EVALUATION.search(path.name) or _EVAL_FOLDER.fullmatch(path.parent.name))
        if self._has_own_labels(path):
            name = _EVALUATION.sub("", re.sub(r"[._-]?(monitor\.csv|evaluations\.npz)$", "", path.name))
            run = self._run(path.parent / (name.strip("._-") or path.name), is_folder=False)
        else:
            run = self._run(home)
        if is_event_file(path):
            run.events.append(path)
            if home != path.parent and _SB3_EVENTS.fullmatch(path.parent.name):
                run.labels = Labels(path.parent.name.rpartition("_")[0])
        elif is_evaluations(path):
            run.evaluations.append(path)
        else:
            (run.eval_monitors if evaluates else run.monitors).append(path)

    def _home(self, path: Path) -> Path:
        folder, parent = path.parent, path.parent.parent
        if folder == self._search.base:
            return folder
        above = self._folders.get(parent, [])
        if _ANNEX.fullmatch(folder.name):
            return parent if above or len(self._subfolders[parent]) > 1 or parent in self._configs else folder
        if not is_event_file(path):
            beside_train = folder.name == "train" and any(
                _EVAL_FOLDER.fullmatch(other.name) for other in self._subfolders[parent]
            )
            return parent if beside_train or _EVAL_FOLDER.fullmatch(folder.name) else folder
        if _SB3_EVENTS.fullmatch(folder.name) and any(map(is_monitor, above)):
            only_one = sum(bool(_SB3_EVENTS.fullmatch(other.name)) for other in self._subfolders[parent]) == 1
            return parent if only_one else folder
        return folder

    def _add_tables(self, folder: Path, paths: list[Path]) -> None:
        has_logs = (folder, "") in self.runs
        opened: list[tuple[Table, set[str]]] = []
        for path in paths:
            try:
                if has_logs and path.name.lower() in _COMPANIONS:
                    self._run(folder).tables.append(UnopenedTable(path))
                elif not self._add_known_layout(path):
                    opened += self._open(path)
            except (OSError, ValueError) as error:
                self._refuse(path, paths, str(error))
        holders = Counter(name for _, metrics in opened for name in metrics)
        by_split = Counter(
            n for t, metrics in opened if _SPLIT_TABLE.fullmatch(t.files[0].stem) for n in metrics
        )
        matched = self._search.match_folder(folder)
        is_seed_folder = seed_in(folder.name) is not None or (matched and matched.seed is not None)
        for table, metrics in opened:
            path = table.schema.path
            belongs = has_logs or (is_seed_folder and all(holders[name] == 1 for name in metrics))
            if download := downloaded(path):
                run = self._run(folder / (download[0].strip(".") or "run"), is_folder=False)
            elif (belongs or _FOLDER_TABLE.fullmatch(path.stem.lower())) and not self._has_own_labels(path):
                run = self._run(folder)
                if _SPLIT_TABLE.fullmatch(path.stem):
                    table = replace(table, shared=frozenset(name for name in metrics if by_split[name] > 1))
            else:
                run = self._run(path.with_suffix(""), is_folder=False)
            _attach(run, table)

    def _add_known_layout(self, path: Path) -> bool:
        if (folder := memorax.seed_folder(path)) and (table := memorax.metric_table(path)):
            run = self._run(folder)
            run.tables.append(table)
            run.labels = memorax.layout_labels(folder)
            return True
        if path.suffix.lower() == ".csv" and is_dqn_log(path):
            for log in dqn_logs(path):
                name = f"{log.env},{log.attempt + 1}" if log.attempt else log.env
                run = self._run(path.with_suffix(""), name, is_folder=False)
                run.tables.append(log)
                run.labels = Labels("dqn", log.env)
            return True
        return False

    def _open(self, path: Path) -> list[tuple[Table, set[str]]]:
        """The table and its metrics, if it holds one run. Several runs are added here and now."""
        step = self._search.step
        head = read_head(path, step)
        if path.suffix.lower() == ".json" and len(head.lines) < 2 and not self._is_expected(path):
            raise ValueError(f"{path} holds no table")
        schema = infer_schema(path, head, step)
        if step not in (None, ROW):
            self.step_misses.append(
                None if find(head.columns, [key(step)]) else no_step_column(path, head, step)
            )
        named_for_seed = any(seed_in(name) is not None for name in (path.stem, path.parent.name))
        tables = tables_in(schema, head, named_for_seed=named_for_seed)
        if len(tables) == 1:
            return [(tables[0], _metrics(tables[0], head))]
        for table in tables:
            name = ",".join(
                f"seed{value}" if role == "seed" else value for role, value in table.labels.items()
            )
            _attach(self._run(path.with_suffix(""), name or "unlabelled", is_folder=False), table)
        return []

    def _is_expected(self, path: Path) -> bool:
        return self._search.one_file or path.name.lower() in _COMPANIONS

    def _refuse(self, path: Path, siblings: list[Path], message: str) -> None:
        suffix = path.suffix.lower()
        if suffix not in (".json", ".txt") or self._is_expected(path):
            self.refusals.append(message)
        elif suffix == ".json" and any(other != path and other.stem == path.stem for other in siblings):
            self._configs[path.parent].append(path)
        else:
            self.doubts.append(message)

    def _configs_of(self, run: RunFiles) -> list[Path]:
        folder = run.place if run.is_folder else run.place.parent
        found = self._configs.get(folder, [])
        if self._search.one_file:
            stems = {path.stem for path in run.data_files}
            beside = (path for path in sorted(folder.iterdir()) if path not in run.data_files)
            found = [
                p
                for p in beside
                if is_config(p)
                or (p.stem in stems and p.name.lower() not in _COMPANIONS and p.suffix == ".json")
            ]
        if not run.is_folder:
            own = re.compile(rf"{re.escape(run.place.name)}([._-](config|args|h?params))?")
            shared = [path for path in found if path.stem.lower() in ("config", "args", "params", "hparams")]
            return shared + [path for path in found if own.fullmatch(path.stem)]
        # The Zoo keeps them in a folder named after the environment, and Hydra in a hidden one.
        inner = [each for each in sorted(self._subfolders.get(folder, [])) if each not in self._folders]
        zoo = [
            path for each in inner for path in self._configs[each] if path.name in ("args.yml", "config.yml")
        ]
        hydra = folder / ".hydra" / "config.yaml"
        return [*([hydra] if hydra.is_file() else []), *zoo, *found]


def _attach(run: RunFiles, table: Table) -> None:
    run.tables.append(table)
    run.labels |= Labels.of({role: value for role, value in table.labels.items() if role != "run"})


def _metrics(table: Table, head: Block) -> set[str]:
    return set(head.columns) - table.schema.identifying()
