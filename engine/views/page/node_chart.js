// One node's memory over time, and the node selector.
/* exported renderNodes */

/** @type {({key: keyof NodeSeries, colorName: string} & uPlot.Series)[]} */
const nodeLines = [
  { key: "total_mib", label: "Installed", colorName: "neutral", dash: [5, 4] },
  { key: "requested_mib", label: "Requested", colorName: "request" },
  { key: "used_mib", label: "In use", colorName: "used" },
  { key: "job_usage_mib", label: "Used by jobs", colorName: "usage", fill: () => `${getColor("usage")}24` },
  { key: "unaccounted_mib", label: "Unaccounted", colorName: "muted" },
  { key: "lent_mib", label: "Lent", colorName: "evicted" },
];

/**
 * Labels each tick with its time of day, and adds the date to the first tick of each day.
 * @param {number[]} times
 * @param {number} stepSeconds
 */
function formatTimeTicks(times, stepSeconds) {
  const dates = times.map((time) => new Date(time * 1000));
  const days = dates.map((date) => date.toLocaleDateString("en-GB", { day: "numeric", month: "short" }));
  if (stepSeconds >= 86400) return days;
  return dates.map((date, index) => {
    const timeOfDay = date.toLocaleTimeString("en-GB", { timeStyle: stepSeconds < 60 ? "medium" : "short" });
    return days[index] === days[index - 1] ? timeOfDay : `${timeOfDay}\n${days[index]}`;
  });
}

/**
 * Returns the index of the point with the least available memory in `interval`, or -1 if it has no point.
 * @param {NodeSeries} series
 * @param {Interval} interval
 */
function findMinAvailableIndex(series, [startTime, endTime]) {
  let minIndex = -1;
  let minAvailable = Infinity;
  for (const [index, time] of series.time.entries()) {
    const available = (series.total_mib[index] ?? Infinity) - (series.used_mib[index] ?? 0);
    if (time >= startTime && time <= endTime && available < minAvailable) [minIndex, minAvailable] = [index, available];
  }
  return minIndex;
}

/**
 * @param {uPlot} chart
 * @param {HTMLElement} marker
 * @param {number} time
 */
function positionMarker(chart, marker, time) {
  const fraction = chart.valToPos(time, "x") / chart.over.clientWidth;
  marker.hidden = fraction < 0 || fraction > 1.001;
  marker.style.left = `${fraction * 100}%`;
  marker.classList.toggle("label-left", fraction > 0.5);
}

/**
 * @param {NodeMemory} node
 * @param {NodeSeries} series
 */
function renderNodeChart(node, series) {
  const container = getElement("node-chart");
  unmountCharts(container);
  getElement("node-minimum").textContent =
    `Least memory available: ${formatSize(node.min_available_bytes)} of ${formatSize(node.total_bytes)}, ` +
    `on ${formatTime(node.min_available_time)}.`;

  const [startTime, endTime] = [series.time[0], series.time[series.time.length - 1]];
  const zoom = new Zoom({ x: startTime < endTime ? [startTime, endTime] : [startTime - 60, startTime + 60] });
  /**
   * With no cursor, the legend shows the visible point that has the least available memory.
   * @param {(value: number) => string} format
   * @returns {uPlot.Series.Value}
   */
  const createLegendValue = (format) => (chart, _, seriesIndex, cursorIndex) => {
    const value = chart.data[seriesIndex][cursorIndex ?? findMinAvailableIndex(series, zoom.view.x)];
    return value === null || value === undefined ? "\u2013" : format(value);
  };
  const lines = nodeLines.filter(({ key }) => key !== "lent_mib" || series.lent_mib.some(Boolean));
  const marker = createElement("div", "marker", createElement("span", "", "least available"));
  const chart = mountChart(
    container,
    {
      label: `Memory of ${node.name} over time`,
      zoom,
      height: 310,
      padding: [20, 24, 0, 0],
      scales: {
        x: { range: () => zoom.view.x },
        y: { range: (_, _min, max) => [0, Math.max(max, bytesPerMib) * 1.06] },
      },
      axes: [
        createAxis({ space: 80, size: 44, values: (_, times, _axis, _space, step) => formatTimeTicks(times, step) }),
        createSizeAxis(),
      ],
      cursor: { y: false },
      legend: { markers: { width: 0, fill: (_, index) => `var(--${lines[index - 1]?.colorName})` } },
      series: [
        { label: "Time", value: createLegendValue(formatTime) },
        ...lines.map(({ label, colorName, dash, fill }) => ({
          label,
          dash,
          fill,
          stroke: () => getColor(colorName),
          width: 1.25,
          points: { show: series.time.length < 3 },
          value: createLegendValue(formatSize),
        })),
      ],
      hooks: {
        draw: [
          (chart) => positionMarker(chart, marker, node.min_available_time),
          (chart) => chart.setLegend({}, false),
        ],
      },
    },
    [series.time, ...lines.map(({ key }) => convertMibToBytes(series[key]))],
  );
  chart.over.append(marker);
}

/**
 * @param {NodeMemory[]} nodes
 * @param {NodeSeries[]} seriesByNode
 */
function renderNodes(nodes, seriesByNode) {
  getElement("node-section").hidden = nodes.length === 0;
  if (nodes.length === 0) return;
  const selector = getElement("node-selector", HTMLSelectElement);
  selector.hidden = nodes.length === 1;
  for (const { name, min_available_bytes: minAvailable, total_bytes: total } of nodes)
    selector.append(new Option(`${name} (min. ${formatPercent(minAvailable, total)} available)`));
  const renderSelectedNode = () => renderNodeChart(nodes[selector.selectedIndex], seriesByNode[selector.selectedIndex]);
  const restoreSelection = () => {
    const name = readUrlState("node");
    selector.selectedIndex = Math.max(
      0,
      nodes.findIndex((node) => node.name === name),
    );
    renderSelectedNode();
  };
  selector.addEventListener("change", () => {
    writeUrlState("node", nodes[selector.selectedIndex].name);
    renderSelectedNode();
  });
  addEventListener("hashchange", restoreSelection);
  restoreSelection();
}
