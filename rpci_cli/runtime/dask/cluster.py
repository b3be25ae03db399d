"""Starts a Dask cluster, or joins one."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from distributed import Client, LocalCluster, Security

from rpci_cli.runtime.dask.executor import Dask
from rpci_cli.runtime.dask.slurm import slurm_cluster
from rpci_cli.runtime.dask.slurm_settings import STATUS_PAGES
from rpci_cli.runtime.errors import UsageError
from rpci_cli.runtime.session import current, scratch_folder

CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "2s",
    "distributed.admin.tick.cycle": "10s",
    "distributed.client.scheduler-info-interval": "1m",
    # The scheduler ends with the command. Without these, it looks four times a second.
    "distributed.scheduler.idle-timeout": "1000d",
    "distributed.scheduler.no-workers-timeout": "1000d",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.large-graph-warning-threshold": "2GB",
    # Or a local worker that takes 15 s to start again, as on a busy machine, is closed for good.
    "distributed.deploy.lost-worker-timeout": "1h",
}
LOCAL_RESTART_SECONDS = 60


@contextmanager
def dask_executor(
    scheduler: str | None, slurm_jobs: int | None, slurm: Mapping[str, Any], worker_timeout: float
) -> Iterator[Dask]:
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(CONFIG))
        target: Any = scheduler
        jobs = None
        if target is None and slurm_jobs:
            target, jobs = stack.enter_context(slurm_cluster(slurm_jobs, slurm, _new_keys()))
        elif target is None:
            target = stack.enter_context(_local_cluster())
        try:
            # The workers of another's scheduler may be out of this machine's reach.
            client = Client(target, set_as_default=False, direct_to_workers=not scheduler)
            stack.enter_context(client)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UsageError(
                f"The Dask scheduler at {target} can't be reached ({error}). Check the address, "
                "and for tls:// the certificates in Dask's config."
            ) from None
        # Local workers wait in no queue, and one that died while starting is never replaced.
        patience = worker_timeout if scheduler or slurm_jobs else LOCAL_RESTART_SECONDS
        yield Dask(client, min(patience, worker_timeout), jobs)


def _new_keys() -> Security:
    """Keys for this run alone, in its scratch space, which only its owner can read."""
    made, folder = Security.temporary(), scratch_folder()
    files = {part: folder / f"{part}.pem" for part in ("key", "cert")}
    for part, path in files.items():
        path.write_text(getattr(made, f"tls_worker_{part}"))
    roles = ("client", "scheduler", "worker")
    paths = {f"tls_{role}_{part}": str(path) for role in roles for part, path in files.items()}
    return Security(require_encryption=True, tls_ca_file=str(files["cert"]), **paths)


def _local_cluster() -> LocalCluster:
    # With TLS on loopback too: whoever can reach a scheduler can run code as its owner, and a
    # cluster's nodes are shared.
    return LocalCluster(
        n_workers=current().threads,
        threads_per_worker=1,
        host="127.0.0.1",
        security=_new_keys(),
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": STATUS_PAGES, "dashboard": False},
        local_directory=str(scratch_folder()),
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )
