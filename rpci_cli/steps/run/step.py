"""`rpci run`."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from rpci_cli.formats.atomic import check_output
from rpci_cli.options.report import ReportOptions, RunNotes
from rpci_cli.options.run import RunOptions
from rpci_cli.runtime.messages import log, noting_warnings
from rpci_cli.runtime.process import release_freed_memory
from rpci_cli.runtime.session import using_threads
from rpci_cli.steps.registry import load_command
from rpci_cli.steps.run.chain import Chain
from rpci_cli.steps.run.messages import naming_config_keys
from rpci_cli.steps.run.names import check_names
from rpci_cli.steps.run.overlap import (
    has_threads_to_spare,
    start_ranking,
    start_scoring,
    start_writing,
)
from rpci_cli.steps.run.plan import FILES, JOINED, PlannedStep, plan_steps
from rpci_cli.steps.run.resume import Resumption, files_read
from rpci_cli.steps.shared.step import write_output
from rpci_cli.steps.shared.table_step import TableStep
from rpci_cli.study.folder import ResultsFolder, locked_folder
from rpci_cli.study.save import HeadStart


def run(options: RunOptions) -> None:
    assert options.output
    steps = plan_steps(options, options.output)
    inputs = {*options.input_paths(), *(path for step in steps for path in files_read(step))}
    with locked_folder(options.output) as folder:
        for step in steps:
            for name, path in step.files.items():
                check_output(path, inputs, step.options.writes_folder and name == "output")
        with closing(
            _Run(steps, folder, {path.resolve() for path in inputs}, options.force)
        ) as one:
            one.finish()
    log.info("The results are in %s.", folder.path)


class _Run:
    def __init__(
        self, steps: Sequence[PlannedStep], folder: ResultsFolder, inputs: set[Path], force: bool
    ) -> None:
        self.steps, self.folder = list(steps), folder
        self.resumption = Resumption(steps, folder, force)
        self.study_steps = {step.command: step for step in steps if step.adds_to_study}
        self.last_study_step = next(reversed(self.study_steps.values()), None)
        usual = {folder.path / name for files in FILES.values() for name in files.values()}
        usual |= {path for path, own in folder.files.items() if "plot" in own.causes}
        self.removable = usual - inputs - self.resumption.edited.keys()
        self.chain: Chain | None = None
        self.saved: Chain | None = None  # until its file is opened
        self.head_start: HeadStart | None = None
        self.n_announced = 0
        self.warnings: dict[str, list[str]] = {}  # by step

    def finish(self) -> None:
        for step in self.steps:
            if not self.resumption.due_files(step):
                continue
            if not step.reads_study:
                self._take_on_table(step)
            else:
                chain = self._chain_towards(step)
                for command in step.follows[len(chain.steps) :]:
                    self._work_ahead(chain, step)
                    self._take(chain, self.study_steps[command])
                self._work_ahead(chain, step)
                self._take(chain, step)
        self._announce_up_to(len(self.steps))
        self.folder.remove_stale(self.resumption.current, self.removable)

    def close(self) -> None:
        if self.head_start:
            self.head_start.give_up()

    def _work_ahead(self, chain: Chain, last: PlannedStep) -> None:
        """Before each of the steps that lead up to `last`, and before that itself."""
        coming = {*last.follows[len(chain.steps) :], last.command}
        if last is not self.last_study_step or not has_threads_to_spare():
            return
        path = self.resumption.due_files(last).get("output")
        is_time = not self.head_start and coming <= set(JOINED)
        # A file that isn't ours gives way only at the end, and may be a link to another folder.
        if is_time and path and not self.folder.must_give_way(path):
            self.head_start = start_writing(chain, last, path)
        if chain.steps[-1:] == ("cluster",) and "annotate" not in coming:
            start_scoring(chain, self._due_steps())

    def _due_steps(self) -> list[PlannedStep]:
        return list(filter(self.resumption.due_files, self.steps))

    def _chain_towards(self, step: PlannedStep) -> Chain:
        """The study in hand, unless the folder has one that is further on."""
        start = self.resumption.best_start(step.follows)
        if self.chain and not self.chain.is_spoilt and len(self.chain.steps) >= len(start.steps):
            return self.chain
        missing = step.follows[len(start.steps) :]
        first = self.study_steps[missing[0]] if missing else step
        with self._speaking_for(first):
            self.chain = Chain(first, start)
        if self.saved and self.saved.steps == start.steps and start.path in self.resumption.written:
            self.chain.study.take_over(self.saved.study, self.saved.has_lasting_counts)
        self.saved = None
        if not self.n_announced:
            check_names(self.chain.study, self.steps[self.steps.index(first) :])
        return self.chain

    def _take(self, chain: Chain, step: PlannedStep) -> None:
        self._announce(step)
        resumption = self.resumption
        if isinstance(step.options, ReportOptions):
            step.options.in_run(self._notes_before(step))
        with self._speaking_for(step), using_threads(step.options.threads):
            outputs = chain.take(step)
            for name, path in (due := resumption.due_files(step)).items():
                self.folder.make_way(path)
                if self.head_start and self.head_start.path == path:
                    start_ranking(chain, self._due_steps())
                    self.head_start.save(chain.study)
                    self.head_start = None
                else:
                    write_output(outputs[name], path, step.options)
                added = dict(chain.added) if outputs[name] is chain.study else {}
                self.folder.enter(path, resumption.causes[step.command], added)
                resumption.written.add(path)
        # Until the new h5ad is there, the earlier results stay whole, in case a step fails.
        if due and len(chain.steps) == len(self.study_steps):
            self.folder.remove_stale(resumption.current, self.removable)
        is_last = step.adds_to_study and len(chain.steps) == len(self.study_steps)
        if is_last or chain.source in due.values():
            # The tables are made from the file that they will stand beside.
            self.chain, self.saved = None, chain
            chain.study.annotations.obsp.clear()  # which is large, and read again only if needed
            release_freed_memory()

    def _take_on_table(self, step: PlannedStep) -> None:
        self._announce(step)
        command, path = load_command(step.command), step.files["output"]
        assert isinstance(command, TableStep)
        with self._speaking_for(step):
            table = command.compute(step.options)
        self.folder.make_way(path)
        write_output(table, path, step.options)
        self.folder.enter(path, self.resumption.causes[step.command], {})

    @contextmanager
    def _speaking_for(self, step: PlannedStep) -> Iterator[None]:
        """Its warnings are kept in the folder, for a report that a later run may write."""
        noted = self.warnings.setdefault(step.command, [])
        with naming_config_keys(step.command), noting_warnings(noted):
            yield
        self.folder.note_warnings(step.command, self.resumption.current[step.command], noted)

    def _notes_before(self, report: PlannedStep) -> RunNotes:
        earlier, causes = self.steps[: self.steps.index(report)], self.resumption.current
        return RunNotes(
            {
                step.command: step.options.as_recorded()["settings"]
                for step in earlier
                if step.command in report.tables.values()
            },
            {
                step.command: self.folder.warnings_of(step.command, causes[step.command])
                for step in earlier
            },
        )

    def _announce(self, step: PlannedStep) -> None:
        number = self.steps.index(step) + 1
        self._announce_up_to(number - 1)
        log.info("[%d/%d] %s", number, len(self.steps), step.command)
        self.n_announced = max(self.n_announced, number)

    def _announce_up_to(self, number: int) -> None:
        for at in range(self.n_announced, number):
            log.info("[%d/%d] %s is up to date.", at + 1, len(self.steps), self.steps[at].command)
        self.n_announced = max(self.n_announced, number)


COMMAND = run
