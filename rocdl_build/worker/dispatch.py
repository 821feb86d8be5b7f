"""Runs one job, and tells the input's faults from our own."""

import contextlib
import importlib
import os
import time
from types import ModuleType

from rocdl_build.digests import Blobs
from rocdl_build.errors import Bug, Diagnostic
from rocdl_build.protocol import Answer, AnyJob, Failure, Job, ParseJob, Reply, Result, StageJob
from rocdl_build.spec import shipped
from rocdl_build.worker import ops, steps
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Failed, Log, Refusal


def new_context() -> ir.Context:
    ops.kept_manager.cache_clear()
    context = ir.Context()
    context.enable_multithreading(False)
    context.emit_error_diagnostics = True
    return context


def job_module(job: Job[Result]) -> ModuleType:
    return importlib.import_module(f"{__package__}.jobs.{job.__struct_config__.tag}")


def import_code_for(job: AnyJob) -> None:
    """So that not every fork imports it again. If it fails, so will the job, which reports it."""
    with contextlib.suppress(Exception):
        job_module(job)
        shipped.mlir_facts()
        if isinstance(job, ParseJob):
            shipped.table("data/older-syntax")
        if isinstance(job, StageJob):
            for action in job.actions:
                steps.conditions(action)


def prepare_for_builds() -> None:
    """Loads what most builds need. If something fails, so will a job, which reports it."""
    rewrites = [f"rocdl_build.rewrites.{name.replace('-', '_')}" for name in shipped.usual_rewrite_names()]
    jobs = [f"{__package__}.jobs.{name}" for name in ("parse", "stage", "codegen")]
    with contextlib.suppress(Exception):
        for name in (*jobs, *rewrites, "elftools.elf.elffile"):
            importlib.import_module(name)
        shipped.table("data/older-syntax")


def run_job(job: AnyJob, context: ir.Context) -> Answer:
    log, blobs, started = Log(), Blobs(), time.perf_counter()
    os.ftruncate(2, 0)
    handler = context.attach_diagnostic_handler(log.handle)
    try:
        with context, ir.Location.unknown():
            result = job_module(job).run(job, log, blobs)
        log.drain_llvm_output()
        log.stop_on_error()
        return Reply(result, blobs, tuple(log.items), time.perf_counter() - started)
    except Refusal as refusal:
        log.add(refusal.diagnostic)
    except (Failed, ir.MLIRError) as error:
        log.drain_llvm_output()
        if not log.failed:
            log.add(Diagnostic("error", str(error)))
    except OSError as error:
        log.add(Diagnostic("error", f"the compiler could not use a file: {error}"))
    except Exception as error:
        return Failure(cause="bug", bug=Bug.of(error))
    finally:
        handler.detach()
    log.drain_llvm_output()
    return Failure(tuple(log.items))
