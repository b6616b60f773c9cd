#!/usr/bin/env bash
# Times `memwarden report --pool` against only reading the same job ads. The mock condor_history is `cat`.
# usage: pool_report.sh BIN_DIRECTORY [JOB_COUNT]
set -euo pipefail
bin_directory=$1
work_directory=$(mktemp -d)
trap 'rm -r "$work_directory"' EXIT

"$bin_directory/job_ads" rows "${2:-1000000}" >"$work_directory/rows"
printf '#!/bin/sh\n' >"$work_directory/condor_q"
printf '#!/bin/sh\nexec cat %s\n' "$work_directory/rows" >"$work_directory/condor_history"
chmod +x "$work_directory"/condor_*
export PATH=$work_directory:$PATH

measure_command() {
  python3 - "$@" <<'PYTHON'
import resource, subprocess, sys
subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{sys.argv[1]:16}{usage.ru_utime + usage.ru_stime:6.2f} s of CPU time{usage.ru_maxrss // 1024:6} MiB")
PYTHON
}

for _ in 1 2 3; do
  measure_command "read" "$bin_directory/job_ads" read
  measure_command "report --pool" "$bin_directory/memwarden" report --pool -o "$work_directory/report.html"
done
du -h "$work_directory/rows" "$work_directory/report.html"
