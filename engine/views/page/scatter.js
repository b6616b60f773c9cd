// Each job's peak against its request. Both scales are log2 of bytes.
/* exported renderScatter */

/** @typedef {{job: ScatterJob, x: number, y: number}} Dot */
/** @typedef {{colorName: string, label: string, jobCount: number, dots: Dot[]}} DotLayer */

/** @type {{key: ScatterCategory, colorName: string, label: string}[]} in drawing order */
const scatterCategories = [
  { key: "within_request", colorName: "usage", label: "within request" },
  { key: "over_request", colorName: "request", label: "over request" },
  { key: "dry_run_evicted", colorName: "neutral", label: "would be evicted (dry run)" },
  { key: "dry_run_held", colorName: "dry-run", label: "would be held (dry run)" },
  { key: "evicted", colorName: "evicted", label: "evicted" },
  { key: "held", colorName: "held", label: "held" },
];

/**
 * Most jobs share a few requests, so a dot gets horizontal jitter. The jitter stops short of the line peak = request.
 * @param {ScatterJob} job
 * @param {number} index
 * @param {number} maxJitter
 * @returns {Dot}
 */
function createDot(job, index, maxJitter) {
  const [, , requestBytes, peakBytes] = job;
  const x = Math.log2(Math.max(requestBytes, bytesPerMib / 2));
  const y = Math.log2(Math.max(peakBytes, bytesPerMib / 2));
  const jitterTowardLine = Math.min(maxJitter, 0.8 * Math.abs(x - y));
  const [minX, maxX] = y > x ? [x - maxJitter, x + jitterTowardLine] : [x - jitterTowardLine, x + maxJitter];
  const goldenRatioFraction = (0.5 + (index * (Math.sqrt(5) - 1)) / 2) % 1;
  return { job, x: minX + goldenRatioFraction * (maxX - minX), y };
}

/** @param {Scatter} scatter */
function createDotLayers(scatter) {
  const dotCount = Object.values(scatter).reduce((sum, { sample }) => sum + sample.length, 0);
  const maxJitter = Math.min(0.3, 0.05 + dotCount / 2000);
  return scatterCategories.map(({ key, colorName, label }) => ({
    colorName,
    label,
    jobCount: scatter[key].job_count,
    dots: scatter[key].sample.map((job, index) => createDot(job, index, maxJitter)),
  }));
}

/**
 * @param {number[]} values
 * @returns {Interval}
 */
function getPaddedRange(values) {
  const min = values.reduce((left, right) => Math.min(left, right));
  const max = values.reduce((left, right) => Math.max(left, right));
  return [Math.floor(min - 0.25), Math.ceil(max + 0.25)];
}

/**
 * Bins the visible dots into square cells, and returns the first dot and the dot count of each, sparsest first.
 * @param {uPlot} chart
 * @param {Dot[]} dots
 */
function binDots(chart, dots) {
  const { left, top, width, height } = chart.bbox;
  const cellSize = 2 * devicePixelRatio;
  /** @type {Map<number, {x: number, y: number, dotCount: number}>} */
  const cells = new Map();
  for (const dot of dots) {
    const [x, y] = [chart.valToPos(dot.x, "x", true), chart.valToPos(dot.y, "y", true)];
    if (x < left || x > left + width || y < top || y > top + height) continue;
    const key = Math.floor(x / cellSize) * 65536 + Math.floor(y / cellSize);
    const cell = cells.get(key);
    if (cell) cell.dotCount++;
    else cells.set(key, { x, y, dotCount: 1 });
  }
  return [...cells.values()].sort((first, second) => first.dotCount - second.dotCount);
}

/**
 * Every dot is opaque, so that an isolated one is visible. Density is a shade toward the text color.
 * @param {uPlot} chart
 * @param {DotLayer[]} layers
 */
function drawDots(chart, layers) {
  const { ctx } = chart;
  const cellsByLayer = layers.map((layer) => binDots(chart, layer.dots));
  const cellCount = cellsByLayer.reduce((sum, cells) => sum + cells.length, 1);
  const radius = Math.max(1.75, 4.5 - 0.75 * Math.log10(cellCount)) * devicePixelRatio;
  const shadeColor = getColor("text");
  ctx.save();
  for (const [index, cells] of cellsByLayer.entries()) {
    const color = getColor(layers[index].colorName);
    const maxDotCount = Math.max(16, cells.at(-1)?.dotCount ?? 0);
    for (const [dotCount, group] of Map.groupBy(cells, (cell) => cell.dotCount)) {
      ctx.fillStyle = `color-mix(in srgb, ${color}, ${shadeColor} ${(70 * Math.log(dotCount)) / Math.log(maxDotCount)}%)`;
      for (const { x, y } of group) {
        ctx.beginPath();
        ctx.arc(x, y, radius, 0, 2 * Math.PI);
        ctx.fill();
      }
    }
  }
  ctx.restore();
  const { min = 0, max = 0 } = chart.scales.x;
  drawLine(chart, { colorName: "muted", dash: [5, 4] }, [min, min], [max, max]);
}

/**
 * @param {uPlot} chart
 * @param {Dot[]} dots
 * @param {{left: number, top: number, maxDistance: number}} search in CSS pixels of the plot area
 */
function findNearestDot(chart, dots, { left, top, maxDistance }) {
  let nearestDot;
  for (const dot of dots) {
    const distance = Math.hypot(chart.valToPos(dot.x, "x") - left, chart.valToPos(dot.y, "y") - top);
    if (distance <= maxDistance) [nearestDot, maxDistance] = [dot, distance];
  }
  return nearestDot;
}

/** @param {ScatterJob} job */
function formatJobDetails([, owner, requestBytes, peakBytes, isLowerBound]) {
  const peak = `${isLowerBound ? "at least " : ""}${formatMib(peakBytes)}`;
  return `${formatOwner(owner)}: requested ${formatMib(requestBytes)}, peak ${peak}`;
}

/** @param {ScatterJob} job */
function renderSelectedJob(job) {
  const id = createElement("code", "", job[0]);
  const copyButton = createButton("Copy id", () => {
    getSelection()?.selectAllChildren(id);
    // Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
    copyButton.textContent = document.execCommand("copy") ? "Copied" : "Copy failed";
  });
  getElement("selected-job").replaceChildren(id, copyButton, createElement("span", "", formatJobDetails(job)));
}

/**
 * Hovering shows a tooltip. A click, a tap or Enter selects a job.
 * @param {uPlot} chart
 * @param {Dot[]} dots
 */
function enableDotSelection(chart, dots) {
  const { over, hooks } = chart;
  const tooltip = Object.assign(createElement("div", "tooltip"), { hidden: true });
  const ring = Object.assign(createElement("div", "selection-ring"), { hidden: true });
  over.append(tooltip, ring);
  /** @type {Dot | undefined} */
  let selectedDot;
  const positionRing = () => {
    if (!selectedDot) return;
    const [left, top] = [chart.valToPos(selectedDot.x, "x"), chart.valToPos(selectedDot.y, "y")];
    ring.hidden = left < 0 || left > over.clientWidth || top < 0 || top > over.clientHeight;
    Object.assign(ring.style, { left: `${left}px`, top: `${top}px` });
  };
  /** @param {Parameters<typeof findNearestDot>[2]} search */
  const selectNearestDot = (search) => {
    selectedDot = findNearestDot(chart, dots, search) ?? selectedDot;
    if (selectedDot) renderSelectedJob(selectedDot.job);
    positionRing();
  };
  (hooks.draw ??= []).push(positionRing);
  (hooks.setCursor ??= []).push(() => {
    const { left = -1, top = -1 } = chart.cursor;
    const dot = left < 0 ? undefined : findNearestDot(chart, dots, { left, top, maxDistance: 12 });
    tooltip.hidden = !dot;
    if (dot) tooltip.textContent = `${dot.job[0]} ${formatJobDetails(dot.job)}`;
  });
  over.addEventListener("click", (event) => {
    const { left, top } = over.getBoundingClientRect();
    selectNearestDot({ left: event.clientX - left, top: event.clientY - top, maxDistance: 20 });
  });
  over.addEventListener("keydown", ({ key }) => {
    if (key === "Enter")
      selectNearestDot({ left: over.clientWidth / 2, top: over.clientHeight / 2, maxDistance: Infinity });
  });
}

/**
 * @param {DotLayer[]} layers
 * @param {number} totalJobCount
 */
function describeOmittedJobs(layers, totalJobCount) {
  const sentences = layers
    .filter(({ dots, jobCount }) => dots.length < jobCount)
    .map(
      ({ dots, jobCount, label }) =>
        `Of the ${formatCount(jobCount)} ${label}, a random sample of ${formatCount(dots.length)} is drawn.`,
    );
  const noRequestCount = layers.reduce((count, layer) => count - layer.jobCount, totalJobCount);
  if (noRequestCount > 0) sentences.push(`Not drawn: ${formatQuantity(noRequestCount, "job")} with no request.`);
  return sentences.join(" ");
}

/**
 * @param {Scatter} scatter
 * @param {number} totalJobCount
 */
function renderScatter(scatter, totalJobCount) {
  const container = getElement("scatter");
  const layers = createDotLayers(scatter).filter((layer) => layer.jobCount > 0);
  const dots = layers.flatMap((layer) => layer.dots);
  getElement("selected-job").hidden = dots.length === 0;
  if (dots.length === 0) return container.append(createEmptyNote("No job has a memory request."));
  const xRange = getPaddedRange(dots.map((dot) => dot.x));
  const yRange = getPaddedRange(dots.flatMap((dot) => [dot.x, dot.y]));
  const zoom = new Zoom({ x: xRange, y: yRange });
  /** @type {uPlot.Axis} */
  const logAxis = {
    incrs: Array.from({ length: 16 }, (_, exponent) => 2 ** (exponent - 12)),
    values: (_, exponents, _axis, _space, step) =>
      exponents.map((power) => formatSize(2 ** power, step < 0.25 ? 3 : 1)),
  };
  const chart = mountChart(
    container,
    {
      label: "Peak against request; Enter selects the job nearest the center",
      zoom,
      height: 400,
      padding: [10, 26, 0, 0],
      scales: { x: { time: false, range: () => zoom.view.x }, y: { range: () => zoom.view.y ?? yRange } },
      axes: [
        createAxis({ ...logAxis, label: "Request", size: 28, space: 64 }),
        createAxis({ ...logAxis, label: "Peak", size: 70 }),
      ],
      legend: { show: false },
      cursor: { x: false, y: false, points: { show: false } },
      series: [{}, { paths: () => null, points: { show: false } }],
      hooks: { draw: [(chart) => drawDots(chart, layers)] },
    },
    [xRange, yRange],
  );
  enableDotSelection(chart, dots);
  const legend = layers.map((layer) => ({ ...layer, label: `${formatCount(layer.jobCount)} ${layer.label}` }));
  renderLegend(getElement("scatter-legend"), legend);
  getElement("scatter-omitted").textContent = describeOmittedJobs(layers, totalJobCount);
}
