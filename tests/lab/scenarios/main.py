"""main.py MODULE.FUNCTION...: runs these scenarios in the guest, and prints PASS or FAIL for each."""

import importlib
import sys
import time
import traceback

from node import Log, reset_node, run_command

DUMP_POOL_STATE = """systemctl -q is-active condor || exit
attributes='JobStatus NumJobStarts ExitCode RequestMemory MemoryUsage HoldReasonCode HoldReason'
condor_q -all -af:jh $attributes; condor_history -limit 20 -af:jh $attributes; condor_status
cp -r /var/log/condor /mnt/condor-logs-{}; tail -v -n 5 /home/*/*.err"""

failure_count = 0
for name in sys.argv[1:]:
    module, function = name.split(".")
    start_time = time.monotonic()
    try:
        reset_node()
        summary = getattr(importlib.import_module(module), function)()
        print(f"PASS {name} ({time.monotonic() - start_time:.0f} s){': ' + summary if summary else ''}", flush=True)
    except Exception:  # noqa: BLE001 - the next scenario runs after any failure
        failure_count += 1
        log_tail = "\n".join(Log.read_text().splitlines()[-60:])
        print(f"FAIL {name} ({time.monotonic() - start_time:.0f} s)\n{traceback.format_exc()}{log_tail}", flush=True)
        print(run_command(DUMP_POOL_STATE.format(name), check=False).stdout, flush=True)
sys.exit(failure_count > 0)
