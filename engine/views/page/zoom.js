// Zoom and pan for a uPlot chart, by mouse, keyboard, touch and buttons.
/* exported Zoom */

/** @typedef {[min: number, max: number]} Interval */
/** @typedef {{x: number, y: number}} PlotPosition fractions of the plot area, from its bottom left corner */

const maxZoomFactor = 4096;
const plotCenter = { x: 0.5, y: 0.5 };

class Zoom {
  /** @type {uPlot | undefined} */
  #chart;
  #bounds;
  #view;
  #resetButton = Object.assign(
    createButton("Reset zoom", () => this.#reset()),
    { className: "reset", disabled: true },
  );
  /** @type {Map<number, PlotPosition>} */
  #touchPositions = new Map();

  /** @param {{x: Interval, y?: Interval}} bounds the full range of each scale that can be zoomed */
  constructor(bounds) {
    this.#bounds = bounds;
    this.#view = { ...bounds };
  }

  /** The visible range of each scale. The chart's `range` options must return these. */
  get view() {
    return this.#view;
  }

  /**
   * @param {uPlot} chart
   * @param {string} label the chart's accessible name
   */
  attach(chart, label) {
    this.#chart = chart;
    const { over } = chart;
    Object.assign(over, { tabIndex: 0, role: "application" });
    over.ariaLabel = `${label}. Plus and minus zoom, the arrow keys pan, and 0 resets.`;
    over.addEventListener("keydown", (event) => this.#handleKey(event));
    over.addEventListener("dblclick", () => this.#reset());
    over.addEventListener("pointerdown", (event) => this.#handleTouch(event, over));
    over.addEventListener("pointermove", (event) => this.#handleTouch(event, over));
    over.addEventListener("lostpointercapture", (event) => this.#touchPositions.delete(event.pointerId));
    (chart.hooks.setSelect ??= []).push(() => this.#zoomToSelection(chart));
    const zoomIn = Object.assign(
      createButton("+", () => this.#transform(0.5)),
      { ariaLabel: "Zoom in" },
    );
    const zoomOut = Object.assign(
      createButton("\u2212", () => this.#transform(2)),
      { ariaLabel: "Zoom out" },
    );
    chart.root.before(createElement("div", "zoom-controls", zoomIn, zoomOut, this.#resetButton));
  }

  /** @param {(axis: "x" | "y", min: number, length: number) => Interval} getInterval from the current interval */
  #updateView(getInterval) {
    for (const axis of /** @type {const} */ (["x", "y"])) {
      const [bounds, current] = [this.#bounds[axis], this.#view[axis]];
      if (!bounds || !current) continue;
      const fullLength = bounds[1] - bounds[0];
      const [min, max] = getInterval(axis, current[0], current[1] - current[0]);
      const length = Math.max(max - min, fullLength / maxZoomFactor);
      const start = Math.max(bounds[0], Math.min((min + max - length) / 2, bounds[1] - length));
      this.#view[axis] = length > fullLength * 0.999 ? bounds : [start, start + length];
    }
    this.#resetButton.disabled = this.#view.x === this.#bounds.x && this.#view.y === this.#bounds.y;
    this.#chart?.setScale("x", { min: this.#view.x[0], max: this.#view.x[1] });
  }

  #reset() {
    // A disabled button cannot keep the focus.
    if (document.activeElement === this.#resetButton) this.#chart?.over.focus();
    this.#transform(maxZoomFactor);
  }

  /**
   * Multiplies the visible length by `factor`, and moves the point at `source` to `target`.
   * @param {number} factor
   * @param {PlotPosition} [source]
   * @param {PlotPosition} [target]
   */
  #transform(factor, source = plotCenter, target = plotCenter) {
    this.#updateView((axis, min, length) => {
      const start = min + (source[axis] - target[axis] * factor) * length;
      return [start, start + length * factor];
    });
  }

  /** @param {uPlot} chart */
  #zoomToSelection(chart) {
    const { left, top, width, height } = chart.select;
    chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width === 0 || height === 0) return;
    this.#updateView((axis) =>
      axis === "x"
        ? [chart.posToVal(left, "x"), chart.posToVal(left + width, "x")]
        : [chart.posToVal(top + height, "y"), chart.posToVal(top, "y")],
    );
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    /** @type {Record<string, (() => void) | undefined>} */
    const handlers = {
      "+": () => this.#transform(0.5),
      "=": () => this.#transform(0.5),
      "-": () => this.#transform(2),
      0: () => this.#reset(),
      ArrowLeft: () => this.#transform(1, { x: 0.4, y: 0.5 }),
      ArrowRight: () => this.#transform(1, { x: 0.6, y: 0.5 }),
      ArrowDown: this.#bounds.y && (() => this.#transform(1, { x: 0.5, y: 0.4 })),
      ArrowUp: this.#bounds.y && (() => this.#transform(1, { x: 0.5, y: 0.6 })),
    };
    const handler = handlers[event.key];
    if (!handler || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    handler();
  }

  /**
   * One finger pans. Two fingers zoom, and the point under the stationary one stays fixed.
   * @param {PointerEvent} event
   * @param {HTMLElement} plotArea
   */
  #handleTouch(event, plotArea) {
    if (event.pointerType !== "touch") return;
    const { left, bottom, width, height } = plotArea.getBoundingClientRect();
    const position = { x: (event.clientX - left) / width, y: (bottom - event.clientY) / height };
    const previous = this.#touchPositions.get(event.pointerId);
    this.#touchPositions.set(event.pointerId, position);
    if (!previous) return;
    const anchor = [...this.#touchPositions.values()].find((other) => other !== position);
    if (!anchor) return this.#transform(1, previous, position);
    /** @param {PlotPosition} point */
    const getDistance = (point) => Math.max(1, Math.hypot((point.x - anchor.x) * width, (point.y - anchor.y) * height));
    this.#transform(getDistance(previous) / getDistance(position), anchor, anchor);
  }
}
