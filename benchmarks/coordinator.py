"""What a further cell costs the coordinating process, on a local Dask cluster.

It is the slope of the CPU time between two sizes, with Dask's scheduler and without the workers.
The cells are shallow, so that millions fit on a small machine, and blocks are cut to the 500 cells
that they hold at the usual depth.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median_high

from data import CONTRAST, FOLDER
from measure import RPCI, markdown_row, markdown_table

from rpci_cli.runtime.process import tune_process

BASE_CELLS = 100_000
SHAPE = ["--genes", "20000", "--depth", "220", "--batches", "10", "--cells", str(BASE_CELLS)]
VALUES_PER_BLOCK = 1 << 17
STEP = 1 << 24
# The search for differences works on a sample, so its cost has a bound. Repeated cells make it
# find far more, which would pass for a cost per cell.
SMALL_SAMPLE = ["--settings", "tested_cells=4000"]
COMMANDS = {
    "integrate": ["--embedding-only", *SMALL_SAMPLE, "-o", "out.h5ad"],
    "de": [*CONTRAST, "-o", "out.tsv"],
}
NAMES = "writing the names"


def repeat_cells(source: Path, target: Path, copies: int) -> None:
    """The same cells again under new names, which is far quicker than simulating more."""
    import h5py
    import numpy as np
    import pandas as pd

    from rpci_cli.formats.h5ad.elements import read_element, write_element

    with h5py.File(source) as old, h5py.File(target, "w") as new:
        obs = pd.concat([read_element(old["obs"])] * copies, ignore_index=True)
        new.attrs.update(old.attrs)
        write_element(new, "obs", obs.rename(index="cell{}".format))
        old.copy("var", new)
        matrix = new.create_group("X")
        matrix.attrs.update({**old["X"].attrs, "shape": (len(obs), old["X"].attrs["shape"][1])})
        sizes = np.diff(old["X/indptr"][:]).astype(np.int64)
        matrix["indptr"] = np.r_[0, np.tile(sizes, copies).cumsum()]
        for name, stored in old["X"].items():
            if name == "indptr":
                continue
            longer = matrix.create_dataset(name, (copies * len(stored),), np.uint16)
            for start in range(0, len(stored), STEP):
                part = stored[start : start + STEP].astype(np.uint16)
                for at in range(start, len(longer), len(stored)):
                    longer[at : at + len(part)] = part


def cpu_seconds(job: Callable[[], object]) -> tuple[float, float]:
    """In the program, and in the kernel."""
    before = os.times()
    job()
    after = os.times()
    return after.user - before.user, after.system - before.system


def cost_of_command(command: str, threads: str, counts: Path, folder: Path) -> tuple[float, float]:
    from rpci_cli.cli.main import invoke
    from rpci_cli.core.stream import matrix

    matrix.VALUES_PER_BLOCK = VALUES_PER_BLOCK
    *flags, name = COMMANDS[command]
    words = [command, counts, "--executor", "dask", "--threads", threads, *flags, folder / name]

    def run() -> None:
        if code := invoke(list(map(str, words))):
            raise SystemExit(code)

    cost = cpu_seconds(run)
    (folder / name).unlink()
    return cost


def cost_of_names(counts: Path, folder: Path) -> tuple[float, float]:
    import h5py

    from rpci_cli.formats.h5ad.elements import read_element, write_element

    with h5py.File(counts) as file:
        names = read_element(file["obs"])[[]]

    def write() -> None:
        with h5py.File(folder / "names.h5", "w") as file:
            write_element(file, "obs", names)

    return cpu_seconds(write)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=20, help=f"of {BASE_CELLS:,} cells")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--workers", default="2")
    parser.add_argument("--repeats", type=int, default=3, help="of which the median is taken")
    given = parser.parse_args()
    tune_process()
    FOLDER.mkdir(exist_ok=True)
    if not (base := FOLDER / "shallow.h5ad").exists():
        subprocess.run([RPCI, "simulate", *SHAPE, "-o", base], check=True)
    jobs = {name: partial(cost_of_command, name, given.workers) for name in given.commands}
    millions = (given.copies - 1) * BASE_CELLS / 1e6
    heads = ["job", f"{BASE_CELLS:,} cells", "a further cell", "in the kernel", "range"]
    print(markdown_table(heads))
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        repeat_cells(base, many := Path(folder, "many.h5ad"), given.copies)
        for name, job in (jobs | {NAMES: cost_of_names}).items():
            job(base, Path(folder))  # to warm up
            runs = []
            for _ in range(given.repeats):
                small, large = (job(counts, Path(folder)) for counts in (base, many))
                slopes = (sum(large) - sum(small)) / millions, (large[1] - small[1]) / millions
                runs.append((*slopes, sum(small)))
            *slopes, seconds = median_high(runs)
            row = [name, f"{seconds:.1f} s", *(f"{slope:.2f} µs" for slope in slopes)]
            row.append(f"{min(runs)[0]:.2f} to {max(runs)[0]:.2f} µs")
            print(markdown_row(row), flush=True)


if __name__ == "__main__":
    main()
