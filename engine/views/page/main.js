// The header and the headline figures, and the entry point.

/** @param {Summary} summary */
function renderHeader({ by_node: jobNodes, node_memory: nodes, start_time: startTime, end_time: endTime }) {
  const nodeNames = [...new Set([...jobNodes, ...nodes].map((node) => node.name))].filter(Boolean);
  if (nodeNames.length > 0) {
    document.title = `Memory on ${nodeNames.length === 1 ? nodeNames[0] : formatQuantity(nodeNames.length, "node")}`;
    getElement("title").textContent = document.title;
  }
  const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "local time";
  getElement("period").textContent =
    startTime === null || endTime === null
      ? "There is no data."
      : `${formatTime(startTime)} to ${formatTime(endTime)} (${timeZone})`;
}

/**
 * @param {string} label
 * @param {string} figure
 * @param {string} note
 */
const createTile = (label, figure, note) =>
  createElement(
    "div",
    "card",
    createElement("p", "note", label),
    createElement("p", "figure", figure),
    createElement("p", "note", note),
  );

/** @param {Summary} summary */
function renderTotals({ totals, by_owner: owners, median_peak_percent: medianPeakPercent }) {
  const ownerCount = owners.filter((owner) => owner.name).length;
  const dryRunNote = totals.dry_run_held > 0 ? `; a dry run would hold ${formatCount(totals.dry_run_held)} more` : "";
  getElement("totals").append(
    createTile("Jobs", formatCount(totals.jobs), `from ${formatQuantity(ownerCount, "owner")}`),
    createTile("Held", formatCount(totals.held), `${formatPercent(totals.held, totals.jobs)} of jobs${dryRunNote}`),
    createTile(
      "Median peak",
      medianPeakPercent === null ? "\u2013" : formatPercent(medianPeakPercent, 100),
      "of the job's request",
    ),
    createTile(
      "Requested but idle",
      formatPercent(totals.idle_gib_hours, totals.requested_gib_hours),
      `${formatCount(totals.idle_gib_hours)} GiB-hours`,
    ),
  );
}

/** @param {Overcommit | null} overcommit */
function renderOvercommit(overcommit) {
  const container = getElement("overcommit");
  container.hidden = !overcommit;
  if (!overcommit) return;
  if (overcommit.lent_gib_hours !== null)
    container.append(
      createTile(
        "Memory lent by overcommit",
        `${formatCount(overcommit.lent_gib_hours)} GiB-hours`,
        `at most ${formatSize(overcommit.max_lent_bytes)} on one node`,
      ),
    );
  container.append(
    createTile(
      "Jobs gained by overcommit",
      formatCount(overcommit.jobs_gained),
      `${formatCount(overcommit.gained_job_hours)} job-hours`,
    ),
    createTile(
      "Work lost to evictions",
      formatPercent(overcommit.lost_job_hours, overcommit.total_job_hours),
      `${formatCount(overcommit.lost_job_hours)} job-hours; ${formatQuantity(overcommit.evicted, "job")} requeued`,
    ),
  );
}

/** @param {PageData} data */
function renderReport(data) {
  const { summary } = data;
  renderHeader(summary);
  renderTotals(summary);
  renderOvercommit(summary.overcommit);
  renderHoldRankings(summary);
  renderIdleTables(summary);
  renderNodes(summary.node_memory, data.node_series);
  renderScatter(data.scatter, summary.totals.jobs);
  renderViolations(data);
}

renderReport(JSON.parse(getElement("data").textContent));
