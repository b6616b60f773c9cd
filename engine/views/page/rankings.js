// Bar lists of holds, and tables of idle memory.
/* exported renderHoldRankings, renderIdleTables */

/** @typedef {{label: string, query: string, totals: Totals}} HoldBar */

const holdBarCount = 5;
const collapsedRowCount = 8;

/** @param {Totals} totals */
const countHolds = (totals) => totals.held + totals.dry_run_held;

/**
 * @param {string} id of the container
 * @param {HoldBar[]} entries
 */
function renderHoldBars(id, entries) {
  const container = getElement(id);
  const ranked = entries
    .filter(({ totals }) => countHolds(totals) > 0)
    .sort((left, right) => countHolds(right.totals) - countHolds(left.totals))
    .slice(0, holdBarCount);
  for (const { label, query, totals } of ranked) {
    const maxCount = countHolds(ranked[0].totals);
    const dryRunCount = totals.dry_run_held > 0 ? ` + ${formatCount(totals.dry_run_held)}` : "";
    container.append(
      Object.assign(
        createButton(label, () => applyFilter(query)),
        { className: "name link", title: label },
      ),
      createBar([totals.held / maxCount, "held"], [totals.dry_run_held / maxCount, "dry-run"]),
      createElement("span", "count", formatCount(totals.held) + dryRunCount),
    );
  }
}

/** @param {Summary} summary */
function renderHoldRankings(summary) {
  getElement("hold-rankings").hidden = countHolds(summary.totals) === 0;
  getElement("no-holds").hidden = countHolds(summary.totals) > 0;
  getElement("cluster-holds-section").hidden = summary.most_held_clusters.length === 0;
  /** @type {(field: string, formatLabel: (name: string) => string) => (totals: NamedTotals) => HoldBar} */
  const createEntry = (field, formatLabel) => (totals) => ({
    label: formatLabel(totals.name),
    query: formatFilterTerm(field, totals.name),
    totals,
  });
  renderHoldBars("cause-holds", summary.by_cause.map(createEntry("cause", (cause) => causeLabels[cause])));
  renderHoldBars("owner-holds", summary.by_owner.map(createEntry("owner", formatOwner)));
  renderHoldBars(
    "cluster-holds",
    summary.most_held_clusters.map((totals) => ({
      label: `${totals.cluster} ${totals.owner}`,
      query: `${formatFilterTerm("cluster", totals.cluster)} ${formatFilterTerm("owner", totals.owner)}`,
      totals,
    })),
  );
  if (summary.totals.dry_run_held > 0)
    renderLegend(getElement("hold-legend"), [
      { colorName: "held", label: "held" },
      { colorName: "dry-run", label: "+ would be held (dry run)" },
    ]);
}

/**
 * @template {Totals} Row
 * @param {string} id of the container
 * @param {Row[]} rows in descending order of idle memory
 * @param {Record<string, (row: Row) => string | HTMLElement>} leadingColumns cell contents by column title
 */
function renderIdleTable(id, rows, leadingColumns) {
  const container = getElement(id);
  if (rows.length === 0) return container.append(createEmptyNote("No job requested more than its peak."));
  const columns = Object.entries(leadingColumns);
  columns.push(["Idle GiB-hours", (row) => formatCount(row.idle_gib_hours)]);
  /** @param {Row} row */
  const createRow = (row) => {
    const cells = columns.map(([title, getContent]) => {
      const cell = createElement("td", "", getContent(row));
      cell.dataset.title = title;
      return cell;
    });
    const bar = createBar([row.idle_gib_hours / rows[0].idle_gib_hours, "request"]);
    return createElement("tr", "", ...cells, createElement("td", "", bar));
  };
  const headerRow = createElement(
    "tr",
    "",
    ...columns.map(([title]) => createElement("th", "", title)),
    createElement("td"),
  );
  const body = createElement("tbody", "", ...rows.slice(0, collapsedRowCount).map(createRow));
  container.append(createElement("table", "", createElement("thead", "", headerRow), body));
  if (rows.length <= collapsedRowCount) return;
  const expandButton = createButton(`Show ${formatCount(rows.length - collapsedRowCount)} more`, () => {
    for (const row of rows.slice(collapsedRowCount)) body.append(createRow(row));
    expandButton.remove();
  });
  container.append(expandButton);
}

/**
 * Sizes are in MiB, the unit of request_memory, so that a suggestion can be copied.
 * @type {Record<string, (group: JobGroup) => string | HTMLElement>}
 */
const jobGroupColumns = {
  Owner: (group) => createName("div", formatOwner(group.owner)),
  Jobs: (group) => formatCount(group.jobs),
  Request: (group) => formatMib(group.request_bytes ?? 0),
  "Median peak": (group) => formatMib(group.median_peak_bytes),
  "95th percentile": (group) => formatMib(group.p95_peak_bytes),
  Suggested: ({ suggested_request_bytes: suggested, request_bytes: request }) =>
    suggested < (request ?? 0) ? createElement("strong", "", formatMib(suggested)) : "no lower",
};

/** @param {Summary} summary */
function renderIdleTables(summary) {
  renderIdleTable("idle-owners", summary.by_owner, {
    Owner: (owner) => createName("div", formatOwner(owner.name)),
    Jobs: (owner) => formatCount(owner.jobs),
    Held: (owner) => formatCount(owner.held),
    "Requested GiB-hours": (owner) => formatCount(owner.requested_gib_hours),
    Idle: (owner) => formatPercent(owner.idle_gib_hours, owner.requested_gib_hours),
  });
  getElement("idle-cluster-section").hidden = summary.most_idle_clusters.length === 0;
  const hasSeveralSchedds = new Set(summary.most_idle_clusters.map((group) => group.schedd)).size > 1;
  renderIdleTable("idle-clusters", summary.most_idle_clusters, {
    Cluster: (group) => createName("div", hasSeveralSchedds ? `${group.cluster} on ${group.schedd}` : group.cluster),
    ...jobGroupColumns,
  });
  renderIdleTable("idle-requests", summary.most_idle_requests, jobGroupColumns);
}
