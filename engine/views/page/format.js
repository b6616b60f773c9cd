// Numbers, sizes and times as text.
/* exported bytesPerMib, formatCount, formatQuantity, formatPercent, formatSize, formatMib, formatDuration, formatTime,
   formatOwner */

const bytesPerMib = 2 ** 20;

/** @param {number} count */
const formatCount = (count) => count.toLocaleString("en", { maximumFractionDigits: count < 10 ? 1 : 0 });

/**
 * @param {number} count
 * @param {string} noun singular
 */
const formatQuantity = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {number} part
 * @param {number} total
 */
function formatPercent(part, total) {
  if (total <= 0) return "\u2013";
  const percent = (100 * part) / total;
  return `${Number(percent < 1 ? percent.toPrecision(2) : percent.toFixed(1))}%`;
}

/** @param {number} unixSeconds */
const formatTime = (unixSeconds) =>
  new Date(unixSeconds * 1000).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** @param {number} bytes */
const formatMib = (bytes) => `${Math.ceil(bytes / bytesPerMib)} MiB`;

/** @param {string} owner */
const formatOwner = (owner) => owner || "(no owner)";

/**
 * @param {number | null | undefined} bytes
 * @param {number} [fractionDigits] the maximum
 */
function formatSize(bytes, fractionDigits = 1) {
  if (bytes === null || bytes === undefined) return "";
  /** @type {[number, string][]} */
  const units = [
    [2 ** 40, "TiB"],
    [2 ** 30, "GiB"],
  ];
  const [unitBytes, unitName] = units.find(([size]) => bytes >= size) ?? [bytesPerMib, "MiB"];
  return bytes === 0 ? "0" : `${Number((bytes / unitBytes).toFixed(fractionDigits))} ${unitName}`;
}

/**
 * @param {number} seconds
 * @param {number} stepSeconds the interval between axis ticks, which limits the unit so that labels are distinct
 */
function formatDuration(seconds, stepSeconds) {
  /** @type {[number, string][]} */
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ];
  const [unitSeconds, unitName] = units.find(([size]) => seconds >= 2 * size && stepSeconds >= size / 6) ?? [1, "s"];
  return seconds === 0 ? "0" : `${Number((seconds / unitSeconds).toFixed(unitSeconds === 1 ? 3 : 1))} ${unitName}`;
}
