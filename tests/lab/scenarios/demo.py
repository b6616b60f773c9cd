"""Submits a few jobs, and prints the outcome of each and what the access point's commands say about them."""

import sys

from node import run_as_user, run_command
from pool import HELD, start_pool, submit_job

NO_RETRY = "+MemwardenRetry = false"
JOBS = {
    "reserves 64 GiB of address space and touches 50 MiB": ("load virtual 50 15",),
    "reads and writes a 300 MiB file": ("load cache 300 5",),
    "uses 260 MiB for two seconds": ("load spike 260 10",),
    "grows toward 1200 MiB, with automatic retry turned off": ("load heap 1200 120", NO_RETRY),
    "uses 300 MiB": ("load heap 300 20",),
}


def print_command(*arguments):
    print(f"\n$ {' '.join(arguments)}\n{run_as_user('alice', *arguments).stdout}")


sys.stdout.reconfigure(line_buffering=True)
print("Starting HTCondor and memwarden. The policy allows twice the request, for 10 s. Retries may request 1000 MiB.")
start_pool(site_config="MEMWARDEN_RETRY_MAX_MB = 1000\nPERIODIC_EXPR_INTERVAL = 3\n")
print("Submitting five jobs, each with request_memory = 200.")
jobs = {description: submit_job(*arguments) for description, arguments in JOBS.items()}
*_, runaway, retried = jobs.values()
retried.wait_until_running()
print(f"\n$ memwarden status\n{run_command('memwarden status').stdout}\nWaiting for the jobs.\n")
for description, job in jobs.items():
    ad = job.assert_finished_after_release() if job is retried else job.wait_for_outcome()
    print(f"Job {job.id} {description}.")
    if ad["JobStatus"] == HELD:
        print(f"  Held. {ad['HoldReason']}")
        continue
    if "LastHoldReason" in ad:
        print(f"  Held. {ad['LastHoldReason']}\n  Retried with {job.evaluate_integer('RequestMemory')} MiB.")
    print(f"  Finished, with a true peak of {ad['ChirpMemwardenPeakMB']} MiB.")
print_command("memwarden", "explain", runaway.id)
print_command("memwarden", "advise", retried.cluster)
run_command("memwarden report --output /mnt/report.html")
print("The node's report is in build/lab/demo/report.html.")
