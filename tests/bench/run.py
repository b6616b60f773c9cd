#!/usr/bin/env python3
"""The benchmarks. Each part prints a table; docs/performance.md gives their method."""

import argparse
import json
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

LAB = runpy.run_path(str(Path(__file__).resolve().parent.parent / "lab" / "run.py"))
MEASURE = "python3 -B measure.py"


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [heading, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print()
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip(), flush=True)


def run_in_guest(
    build_directory: Path, name: str, *commands: str, cpus: int = 1, qemu: str = ""
) -> list[dict[str, Any]]:
    """The lines of JSON that the commands print, in one boot."""
    guest = LAB["Guest"](name, memory=4096, cpus=cpus, qemu=qemu)
    with LAB["boot_guest"](
        guest, " && ".join(commands), {"memwarden.deb": build_directory / "memwarden.deb"}
    ) as process:
        lines = [line for line in process.stdout if not print(f"[{name}] {line}", end="", file=sys.stderr)]
    if process.returncode != 0:
        sys.exit(f"the {name} benchmark failed")
    return [json.loads(line) for line in lines if line.startswith("{")]


def benchmark_race(build_directory: Path) -> None:
    runs = ("kernel 256", "oomd 256", "memwarden 256", "kernel 2560", "memwarden 2560")
    kernel, oomd, memwarden, kernel_large, memwarden_large = run_in_guest(
        build_directory, "race", *(f"race {run}" for run in runs)
    )

    def format_row(
        label: str, key: str, unit: str, first: dict[str, Any], second: dict[str, Any], target: str
    ) -> list[str]:
        values = [f"{run['daemon']} {run[key]} {unit} at {run['jobs']}" for run in (first, second)]
        return [label, *values, f"{first[key] / second[key]:.2f}", target]

    cpu, stop, memory = ("cpu_ms_per_s", "ms/s"), ("stop_ms", "ms"), ("peak_rss_mib", "MiB")
    print_table(
        ("", "A", "B", "A / B", "Target"),
        [
            format_row("CPU with idle jobs", *cpu, oomd, memwarden, "at least 20"),
            format_row("Time to stop a growing job", *stop, oomd, memwarden, "at least 10"),
            format_row("", *stop, memwarden, kernel, "at most 2"),
            format_row("Peak resident memory", *memory, memwarden, oomd, "at most 2"),
            format_row("2560 jobs: time to stop", *stop, memwarden_large, memwarden, "about 1"),
            format_row("", *stop, memwarden_large, kernel_large, "at most 2"),
            format_row("2560 jobs: CPU", *cpu, memwarden_large, memwarden, "at most 10"),
            format_row("2560 jobs: CPU to start", "start_cpu_ms", "ms", memwarden_large, memwarden, "at most 10"),
            format_row("2560 jobs: memory", *memory, memwarden_large, memwarden, "at most 10"),
        ],
    )


def benchmark_busy(build_directory: Path) -> None:
    rows = run_in_guest(build_directory, "busy", f"{MEASURE} measure_busy_node")
    print_table(
        ("CPU with 256 idle jobs and", "oomd", "memwarden", "oomd / memwarden"),
        [
            (
                row["workload"],
                f"{row['oomd']:.1f} ms/s",
                f"{row['memwarden']:.2f} ms/s",
                f"{row['oomd'] / row['memwarden']:.1f}",
            )
            for row in rows
        ],
    )


def benchmark_slowdown(build_directory: Path) -> None:
    # The guest's clock counts instructions, since the emulator's own speed varies by more than the target.
    rows = run_in_guest(build_directory, "slowdown", f"{MEASURE} measure_slowdown", qemu="-icount shift=1,sleep=off")
    print_table(
        ("A job within its request", "Baseline", "Monitored", "Slowdown", "Target"),
        [
            (
                row["workload"],
                f"{row['baseline']:.3f} s",
                f"{row['monitored']:.3f} s",
                f"{row['monitored'] / row['baseline'] - 1:.2%}",
                "under 1%",
            )
            for row in rows
        ],
    )


def benchmark_pool(build_directory: Path) -> None:
    rows = run_in_guest(build_directory, "pool", f"{MEASURE} measure_pool", cpus=2)
    print_table(("In a pool", ""), [(row["name"], f"{row['value']:.2f} {row['unit']}") for row in rows])


def benchmark_node_commands(build_directory: Path) -> None:
    status_commands = [
        step for jobs in (16, 2560) for step in (f"{MEASURE} start_idle_jobs {jobs}", f"{MEASURE} measure_status")
    ]
    rows = run_in_guest(build_directory, "commands", f"{MEASURE} measure_exec", *status_commands)
    print_table(("In the lab", "Time"), [(row["command"], f"{row['seconds'] * 1000:.0f} ms") for row in rows])


def time_command(name: str, *command: str | Path) -> tuple[str, str, str]:
    """The median of three runs, and the peak resident memory as GNU time reports it."""
    seconds, kib = [], 0
    for _ in range(3):
        start_time = time.perf_counter()
        result = subprocess.run(
            ["time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
        )
        seconds.append(time.perf_counter() - start_time)
        kib = int(result.stderr.split()[-1])
    return name, f"{statistics.median(seconds) * 1000:.0f} ms", f"{kib / 1024:.0f} MiB"


def benchmark_commands(build_directory: Path) -> None:
    memwarden, rows = build_directory / "bin/memwarden", []
    with tempfile.TemporaryDirectory(dir=build_directory) as directory:
        policy, record = Path(directory) / "policy.toml", Path(directory) / "record.db"
        for count in (5000, 5):
            rules = (
                f'[[rule]]\nname = "r{index}"\nmatch = {{ group = "g{index}*" }}\nhard = "200%"\n'
                for index in range(count)
            )
            policy.write_text('[default]\nsoft = "90%"\n' + "".join(rules))
            rows.append(time_command(f"check, {count} rules", memwarden, "check", policy))
        for days in (1, 30, 300):
            print(f"generating {days} days of a node with 256 slots", file=sys.stderr)
            record.unlink(missing_ok=True)
            summary = subprocess.check_output(
                [build_directory / "bin/generate_record", record, "--days", str(days)], text=True
            )
            rows.append((f"{days} days: {summary.split()[0]} jobs, {record.stat().st_size / 1e6:.1f} MB", "", ""))
            for command in (["explain", "4100020.0"], ["replay", "--policy", str(policy)], ["report"]):
                rows.append(time_command(f"  {command[0]}", memwarden, *command, "--record", record))
    print_table(("On this machine", "Time", "Memory"), rows)


def benchmark_micro(build_directory: Path) -> None:
    subprocess.run([build_directory / "bin/micro_benchmarks"], check=True)


PARTS: dict[str, Callable[[Path], None]] = {
    "race": benchmark_race,
    "slowdown": benchmark_slowdown,
    "busy": benchmark_busy,
    "pool": benchmark_pool,
    "node-commands": benchmark_node_commands,
    "commands": benchmark_commands,
    "micro": benchmark_micro,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; the parts are {', '.join(PARTS)}")
    for name in options.parts or PARTS:
        PARTS[name](options.build.resolve())
