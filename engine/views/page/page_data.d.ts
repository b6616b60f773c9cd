// The JSON in the page's #data element. docs/report.md documents Summary, which is also the output of `report --json`.
// Times are Unix seconds.

interface Totals {
  jobs: number;
  held: number;
  evicted: number;
  dry_run_held: number;
  dry_run_evicted: number;
  requested_gib_hours: number;
  idle_gib_hours: number;
}

interface NamedTotals extends Totals {
  name: string;
}

interface JobGroup extends Totals {
  owner: string;
  request_bytes: number | null;
  median_peak_bytes: number;
  p95_peak_bytes: number;
  suggested_request_bytes: number;
}

interface Cluster extends JobGroup {
  cluster: string;
  schedd: string;
}

interface NodeMemory {
  name: string;
  total_bytes: number;
  min_available_bytes: number;
  min_available_time: number;
}

interface Overcommit {
  lent_gib_hours: number | null;
  max_lent_bytes: number | null;
  jobs_gained: number;
  gained_job_hours: number;
  evicted: number;
  lost_job_hours: number;
  total_job_hours: number;
}

interface Summary {
  start_time: number | null;
  end_time: number | null;
  totals: Totals;
  median_peak_percent: number | null;
  by_cause: NamedTotals[];
  by_owner: NamedTotals[];
  by_node: NamedTotals[];
  most_idle_requests: JobGroup[];
  most_idle_clusters: Cluster[];
  most_held_clusters: Cluster[];
  node_memory: NodeMemory[];
  overcommit: Overcommit | null;
}

// Parallel arrays. A null size marks a gap in the record.
interface NodeSeries {
  time: number[];
  total_mib: (number | null)[];
  requested_mib: (number | null)[];
  used_mib: (number | null)[];
  job_usage_mib: (number | null)[];
  unaccounted_mib: (number | null)[];
  lent_mib: (number | null)[];
}

type Outcome = "held" | "evicted" | "dry_run_held" | "dry_run_evicted";
type ScatterCategory = "within_request" | "over_request" | Outcome;
type ScatterJob = [id: string, owner: string, requestBytes: number, peakBytes: number, isLowerBound: boolean];
type Scatter = Record<ScatterCategory, { job_count: number; sample: ScatterJob[] }>;

interface UsageSeries {
  elapsed_seconds: number[];
  usage_mib: number[];
  with_cache_mib: number[];
}

interface Violation {
  id: string;
  cluster: string;
  owner: string;
  node: string;
  cause: string;
  outcome: Outcome;
  time: number;
  elapsed_seconds: number;
  reason: string;
  soft_bytes: number | null;
  hard_bytes: number | null;
}

interface PageData {
  summary: Summary;
  // Parallel to summary.node_memory.
  node_series: NodeSeries[];
  scatter: Scatter;
  // Newest first.
  violations: Violation[];
  // Parallel to a prefix of violations.
  usage_series: UsageSeries[];
}
