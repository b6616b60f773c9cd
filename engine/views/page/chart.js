// What the charts share: axes, reference lines, and the lifetime of uPlot instances.
/* exported createSizeAxis, convertMibToBytes, drawLine, mountChart, unmountCharts */

const chartFont = "12px system-ui, sans-serif";

/**
 * @param {uPlot.Axis} options
 * @returns {uPlot.Axis}
 */
const createAxis = (options) => ({
  stroke: () => getColor("muted"),
  grid: { stroke: () => getColor("grid"), width: 1 },
  ticks: { show: false },
  font: chartFont,
  labelFont: chartFont,
  ...options,
});

/** @param {uPlot.Axis} [options] */
const createSizeAxis = (options) =>
  createAxis({
    size: 64,
    incrs: Array.from({ length: 36 }, (_, exponent) => 2 ** exponent * bytesPerMib),
    values: (_, sizes) => sizes.map((size) => formatSize(size, 2)),
    ...options,
  });

/** @param {(number | null)[]} sizes */
const convertMibToBytes = (sizes) => sizes.map((mib) => (mib === null ? null : mib * bytesPerMib));

/**
 * Draws a line between two points in scale units, clipped to the plot area.
 * @param {uPlot} chart
 * @param {{colorName: string, dash?: number[]}} style
 * @param {...[x: number, y: number]} points
 */
function drawLine(chart, { colorName, dash = [] }, ...points) {
  const { ctx, bbox } = chart;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.strokeStyle = getColor(colorName);
  ctx.lineWidth = 1.25 * devicePixelRatio;
  ctx.setLineDash(dash);
  ctx.beginPath();
  for (const [x, y] of points) ctx.lineTo(chart.valToPos(x, "x", true), chart.valToPos(y, "y", true));
  ctx.stroke();
  ctx.restore();
}

/** @type {Map<Element, uPlot>} */
const chartsByContainer = new Map();

const resizeObserver = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const chart = chartsByContainer.get(target);
    if (chart && chart.width !== target.clientWidth) chart.setSize({ width: target.clientWidth, height: chart.height });
  }
});

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const chart of chartsByContainer.values()) chart.redraw(false);
});

/**
 * @param {HTMLElement} container
 * @param {{label: string, zoom: Zoom} & Omit<uPlot.Options, "width">} options
 * @param {uPlot.AlignedData} data
 */
function mountChart(container, { label, zoom, ...options }, data) {
  // Zoom applies the selection, so uPlot must not.
  const drag = { setScale: false, x: true, y: Boolean(zoom.view.y), dist: 4 };
  const cursor = { ...options.cursor, drag };
  const chart = new uPlot({ ...options, cursor, width: container.clientWidth }, data, container);
  zoom.attach(chart, label);
  chartsByContainer.set(container, chart);
  resizeObserver.observe(container);
  return chart;
}

/**
 * Destroys the charts in `ancestor`, and empties it.
 * @param {HTMLElement} ancestor
 */
function unmountCharts(ancestor) {
  for (const [container, chart] of chartsByContainer) {
    if (!ancestor.contains(container)) continue;
    resizeObserver.unobserve(container);
    chart.destroy();
    chartsByContainer.delete(container);
  }
  ancestor.replaceChildren();
}
