// The list of held and evicted jobs, with a usage chart for each.
/* exported renderViolations, applyFilter */

const cardsPerPage = 9;
const durationTickSteps = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].concat(
  [1, 2, 6, 12, 24, 48, 168, 720].map((hours) => hours * 3600),
);

/**
 * @param {HTMLElement} container
 * @param {Violation} violation
 * @param {UsageSeries} series
 */
function renderUsageChart(container, violation, series) {
  const { soft_bytes: softLimit, hard_bytes: hardLimit, elapsed_seconds: violationTime } = violation;
  const peak = Math.max(1, ...series.usage_mib) * bytesPerMib;
  const visibleLimits = [softLimit, hardLimit].filter((limit) => limit !== null).filter((limit) => limit < 2 * peak);
  const maxSize = 1.08 * Math.max(peak, Math.max(...series.with_cache_mib) * bytesPerMib, ...visibleLimits);
  const endTime = 1.02 * Math.max(series.elapsed_seconds.at(-1) ?? 0, violationTime, 0.1);
  const zoom = new Zoom({ x: [0, endTime] });
  /** @param {uPlot} chart */
  const drawReferenceLines = (chart) => {
    const [startTime, endTime] = zoom.view.x;
    for (const [colorName, limit] of Object.entries({ request: softLimit, held: hardLimit }))
      if (limit !== null) drawLine(chart, { colorName, dash: [5, 4] }, [startTime, limit], [endTime, limit]);
    drawLine(chart, { colorName: "text" }, [violationTime, 0], [violationTime, maxSize]);
  };
  mountChart(
    container,
    {
      label: `Memory usage of job ${violation.id}`,
      zoom,
      height: 170,
      padding: [8, 18, 0, 0],
      scales: { x: { time: false, range: () => zoom.view.x }, y: { range: [0, maxSize] } },
      axes: [
        createAxis({
          size: 26,
          space: 52,
          incrs: durationTickSteps,
          values: (_, ticks, _axis, _space, step) => ticks.map((seconds) => formatDuration(seconds, step)),
        }),
        createSizeAxis({ size: 62, space: 26 }),
      ],
      legend: { show: false },
      cursor: { x: false, y: false, points: { show: false } },
      series: [
        {},
        { stroke: () => getColor("neutral"), width: 1, points: { show: false } },
        { stroke: () => getColor("usage"), fill: () => `${getColor("usage")}24`, width: 1.75, points: { show: false } },
      ],
      hooks: { draw: [drawReferenceLines] },
    },
    [series.elapsed_seconds, convertMibToBytes(series.with_cache_mib), convertMibToBytes(series.usage_mib)],
  );
}

/** @param {Violation} violation */
function createBadge({ outcome, cause }) {
  const causeLabel = causeLabels[cause].toLowerCase();
  const [colorName, label] = {
    held: ["held", `Held: ${causeLabel}`],
    evicted: ["evicted", "Evicted and requeued"],
    dry_run_held: ["dry-run", `Dry run: ${causeLabel}`],
    dry_run_evicted: ["dry-run", "Dry run: eviction"],
  }[outcome];
  return setSwatch(createElement("span", "badge", label), colorName);
}

/**
 * @param {HTMLElement} list
 * @param {Violation} violation
 * @param {UsageSeries | undefined} series
 * @returns {() => void} draws the chart; call it after all cards are appended, so that layout runs once
 */
function appendCard(list, violation, series) {
  const details = [formatTime(violation.time), violation.owner, violation.node].filter(Boolean).join(" \u00b7 ");
  const chartContainer = createElement("div", "chart");
  list.append(
    createElement(
      "article",
      "card",
      createElement("div", "heading", createName("h3", violation.id), createBadge(violation)),
      createElement("div", "note", createName("p", details)),
      chartContainer,
      createElement("p", "reason", violation.reason),
    ),
  );
  return () => series?.usage_mib.length && renderUsageChart(chartContainer, violation, series);
}

/**
 * Only the charts of the current page exist.
 * @param {Violation[]} matches
 * @param {Map<Violation, UsageSeries>} seriesByViolation
 * @param {number} pageIndex
 */
function renderViolationPage(matches, seriesByViolation, pageIndex) {
  const list = getElement("violations");
  const startIndex = pageIndex * cardsPerPage;
  const endIndex = Math.min(startIndex + cardsPerPage, matches.length);
  unmountCharts(list);
  const visible = matches.slice(startIndex, endIndex);
  for (const drawChart of visible.map((violation) => appendCard(list, violation, seriesByViolation.get(violation))))
    drawChart();
  if (visible.length === 0) list.append(createEmptyNote("No job matches the filter."));
  getElement("violation-range").textContent =
    visible.length > 0
      ? `${formatCount(startIndex + 1)}\u2013${formatCount(endIndex)} of ${formatCount(matches.length)}`
      : "";
  Object.assign(getElement("newer"), {
    disabled: pageIndex === 0,
    onclick: () => renderViolationPage(matches, seriesByViolation, pageIndex - 1),
  });
  Object.assign(getElement("older"), {
    disabled: endIndex === matches.length,
    onclick: () => renderViolationPage(matches, seriesByViolation, pageIndex + 1),
  });
}

/**
 * Sets the filter as if the user had typed `query`, and scrolls to the list.
 * @param {string} query
 */
function applyFilter(query) {
  const input = getElement("filter", HTMLInputElement);
  input.value = query;
  input.dispatchEvent(new Event("input"));
  input.focus({ preventScroll: true });
  getElement("violation-section").scrollIntoView();
}

/** @param {PageData} data */
function renderViolations({ violations, usage_series: usageSeries, summary: { totals } }) {
  getElement("violation-tools").hidden = violations.length === 0;
  if (violations.length === 0) return getElement("violations").append(createEmptyNote("No job was held or evicted."));
  const totalCount = totals.held + totals.evicted + totals.dry_run_held + totals.dry_run_evicted;
  getElement("violations-omitted").textContent = [
    violations.length < totalCount &&
      `The newest ${formatCount(violations.length)} of ${formatCount(totalCount)} are listed.`,
    usageSeries.length < violations.length &&
      `The newest ${formatCount(usageSeries.length)} have a chart; for another, run memwarden explain JOB.`,
  ]
    .filter(Boolean)
    .join(" ");
  renderLegend(getElement("violation-legend"), [
    { colorName: "usage", label: "usage" },
    { colorName: "neutral", label: "with page cache" },
    { colorName: "request", label: "soft limit" },
    { colorName: "held", label: "hard limit" },
    { colorName: "text", label: "time of the decision" },
  ]);

  const seriesByViolation = new Map(usageSeries.map((series, index) => [violations[index], series]));
  const input = getElement("filter", HTMLInputElement);
  const renderMatches = () => renderViolationPage(filterViolations(violations, input.value), seriesByViolation, 0);
  const restoreFilter = () => {
    input.value = readUrlState("filter");
    renderMatches();
  };
  input.addEventListener("input", () => {
    writeUrlState("filter", input.value);
    renderMatches();
  });
  addEventListener("hashchange", restoreFilter);
  restoreFilter();
}
