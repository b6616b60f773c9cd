// The report in a browser. Screenshots are written to $SCREENSHOTS.
/* global document, getComputedStyle, createDotLayers */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { after, test } from "node:test";

import {
  checkCanvasesHaveData,
  dispatchTouches,
  getChartHandle,
  getPageData,
  getTexts,
  getXRange,
  hasHorizontalOverflow,
  openReport,
} from "./browser.js";

const { MEMWARDEN, GENERATE_RECORD, SCREENSHOTS } = process.env;
const workDirectory = mkdtempSync(join(tmpdir(), "memwarden-report-"));
after(() => rmSync(workDirectory, { recursive: true, force: true }));

function editRecord(recordPath, edit) {
  using database = new DatabaseSync(recordPath);
  edit(database);
  return recordPath;
}

function copyFixture(name) {
  const recordPath = join(workDirectory, `${name}.db`);
  copyFileSync(join(import.meta.dirname, "../fixtures/record-v1.db"), recordPath);
  return recordPath;
}

function generateRecord(name, options) {
  const recordPath = join(workDirectory, `${name}.db`);
  execFileSync(GENERATE_RECORD, [recordPath, "--name", name, ...options.split(" ")]);
  return recordPath;
}

const runReport = (recordPaths, ...options) =>
  execFileSync(MEMWARDEN, ["report", ...options, ...recordPaths.flatMap((path) => ["--record", path])]);

function writeReport(...recordPaths) {
  const pagePath = `${recordPaths[0]}.html`;
  runReport(recordPaths, "-o", pagePath);
  return pagePath;
}

const saveScreenshot = (page, name) => page.screenshot({ path: join(SCREENSHOTS, `${name}.png`), fullPage: true });
const formatCount = (count) => count.toLocaleString("en");

// From 1 to 7 November. node001 is overcommitted, and has a gap on the 2nd. node002 is in a dry run.
const mixedRecords = [
  generateRecord("node001", "--days 6.5 --slots 16 --sample-interval 600 --overcommit --slot-mib 1600 --gap 30 42"),
  generateRecord("node002", "--days 6.5 --slots 8 --sample-interval 600 --dry-run --seed 2"),
];
const mixedReport = writeReport(...mixedRecords);
const mixedSummary = JSON.parse(runReport(mixedRecords, "--json"));

for (const colorScheme of ["light", "dark"]) {
  test(`every chart is drawn in the ${colorScheme} scheme`, async (t) => {
    const page = await openReport(t, mixedReport, { colorScheme });
    assert.deepEqual(await checkCanvasesHaveData(page), Array(11).fill(true));
    const red = await page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
    assert.equal(red < 128, colorScheme === "dark");
    assert.equal(await hasHorizontalOverflow(page), false);
    await saveScreenshot(page, colorScheme);
  });
}

test("a format 1 record has its totals, and no overcommit", async (t) => {
  const page = await openReport(t, writeReport(copyFixture("fixture")));
  assert.deepEqual((await getTexts(page, "#totals .figure")).slice(0, 2), ["5", "2"]);
  assert.deepEqual((await getTexts(page, "#violations h3")).toSorted(), ["102.0", "103.0"]);
  assert.deepEqual(await checkCanvasesHaveData(page), Array(4).fill(true));
  assert.equal(await page.locator("#overcommit").isVisible(), false);
});

test("evictions and dry runs are not shown as holds", async (t) => {
  const page = await openReport(t, mixedReport);
  const { totals, overcommit } = mixedSummary;
  assert.ok(totals.evicted > 0 && totals.dry_run_held > 0 && overcommit.lent_gib_hours > 0);
  assert.equal((await getTexts(page, "#totals .figure"))[1], formatCount(totals.held));
  assert.deepEqual((await getTexts(page, "#overcommit .figure")).slice(0, 2), [
    `${formatCount(Math.round(overcommit.lent_gib_hours))} GiB-hours`,
    formatCount(overcommit.jobs_gained),
  ]);
  assert.match(await page.locator("#overcommit").textContent(), new RegExp(`${totals.evicted} jobs requeued`));
  const causes = await getTexts(page, "#cause-holds button");
  assert.ok(causes.includes("Node short") && !causes.includes("Evicted"));
  for (const [query, badgePattern, expectedCount] of [
    ["outcome:evicted", /^Evicted and requeued$/, totals.evicted],
    ["outcome:dry-run", /^Dry run: /, totals.dry_run_held],
    ["outcome:held", /^Held: /, totals.held],
  ]) {
    await page.fill("#filter", query);
    for (const badge of await getTexts(page, ".badge")) assert.match(badge, badgePattern);
    assert.match(await page.textContent("#violation-range"), new RegExp(` of ${expectedCount}$`));
  }
});

test("the scatter", async (t) => {
  const page = await openReport(t, mixedReport, { permissions: ["clipboard-read"] });
  const chart = await getChartHandle(page, "#scatter");
  const dots = await page.evaluate(
    (scatter) => createDotLayers(scatter).flatMap((layer) => layer.dots),
    (await getPageData(page)).scatter,
  );
  const getDistanceToNeighbor = (dot) =>
    Math.min(...dots.filter((other) => other !== dot).map((other) => Math.hypot(other.x - dot.x, other.y - dot.y)));
  const isolatedDot = dots.find((dot) => getDistanceToNeighbor(dot) > 0.3);

  await t.test("jitter moves no dot across the line", () => {
    assert.equal(dots.length, mixedSummary.totals.jobs);
    assert.ok(new Set(dots.map((dot) => dot.x)).size > dots.length / 2);
    assert.deepEqual(
      dots.filter(({ job: [, , request, peak], x, y }) => peak > request !== y > x),
      [],
    );
  });

  await t.test("an isolated dot is opaque", async () => {
    const alpha = await chart.evaluate(
      (chart, { x, y }) =>
        chart.ctx.getImageData(chart.valToPos(x, "x", true), chart.valToPos(y, "y", true), 1, 1).data[3],
      isolatedDot,
    );
    assert.equal(alpha, 255);
  });

  await t.test("a clicked dot's id can be copied", async () => {
    const position = await chart.evaluate(
      (chart, { x, y }) => ({ x: chart.valToPos(x, "x"), y: chart.valToPos(y, "y") }),
      isolatedDot,
    );
    await page.click("#scatter .u-over", { position });
    await page.click("text=Copy id");
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), isolatedDot.job[0]);
  });

  await t.test("Enter selects a dot", async () => {
    await page.press("#scatter .u-over", "Enter");
    const id = await page.textContent("#selected-job code");
    assert.ok(id !== isolatedDot.job[0] && dots.some((dot) => dot.job[0] === id));
  });
});

test("after Back, the controls and the data agree", async (t) => {
  const page = await openReport(t, mixedReport);
  const readState = async () => ({
    nodeIndex: await page.locator("#node-selector").evaluate((selector) => selector.selectedIndex),
    chartLabel: await page.getAttribute("#node-chart .u-over", "aria-label"),
    filter: await page.inputValue("#filter"),
    ids: await getTexts(page, "#violations h3"),
  });
  const initialState = await readState();
  await page.selectOption("#node-selector", { index: 1 });
  await page.fill("#filter", "owner:jnovak");
  const expectedState = await readState();
  assert.match(expectedState.chartLabel, /node002/);
  assert.notDeepEqual(expectedState.ids, initialState.ids);
  await page.goto("about:blank");
  await page.goBack();
  assert.deepEqual(await readState(), expectedState);
});

test("the node chart", async (t) => {
  const page = await openReport(t, mixedReport);
  const chart = await getChartHandle(page, "#node-chart");
  const plotArea = await page.locator("#node-chart .u-over").boundingBox();
  const getPageX = async (time) =>
    plotArea.x + (await chart.evaluate((chart, time) => chart.valToPos(time, "x"), time));
  const getTime = (day, hour) => Date.UTC(2026, 10, day, hour) / 1000;

  await t.test("marks the least available memory", async () => {
    const marker = await page.locator("#node-chart .marker").boundingBox();
    assert.ok(Math.abs(marker.x - (await getPageX(mixedSummary.node_memory[0].min_available_time))) < 2);
    assert.match(await page.textContent("#node-minimum"), /of 25 GiB, on \d Nov 2026/);
  });

  await t.test("has no line in a gap", async () => {
    const bluePixelAlphas = await chart.evaluate(
      (chart, time) => {
        const { data } = chart.ctx.getImageData(chart.valToPos(time, "x", true), chart.bbox.top, 1, chart.bbox.height);
        return [...data].filter((_, index) => index % 4 === 3 && data[index - 1] - data[index - 3] > 100);
      },
      getTime(2, 11),
    );
    assert.deepEqual(bluePixelAlphas, []);
  });

  await t.test("shows only the date of the zoomed range", async () => {
    await page.mouse.move(await getPageX(getTime(4, 6)), plotArea.y + 50);
    await page.mouse.down();
    await page.mouse.move(await getPageX(getTime(4, 18)), plotArea.y + 50, { steps: 3 });
    await page.mouse.up();
    await page.mouse.move(0, 0);
    const tickLabels = await chart.evaluate((chart) => chart.axes[0]._values);
    assert.deepEqual(tickLabels.join(" ").match(/\d+ Nov/g), ["4 Nov"]);
    assert.match(await page.textContent("#node-chart .u-legend .u-value"), /^4 Nov 2026/);
  });
});

test("each chart zooms by keyboard and by touch, and has a reset button", async (t) => {
  const page = await openReport(t, mixedReport, { hasTouch: true });
  for (const selector of ["#node-chart", "#scatter", "#violations article:first-child .chart"]) {
    const chart = await getChartHandle(page, selector);
    const plotArea = page.locator(`${selector} .u-over`);
    const [fullMin, fullMax] = await getXRange(chart);
    const assertVisiblePercents = async (expected) => {
      const percents = (await getXRange(chart)).map((x) => Math.round((100 * (x - fullMin)) / (fullMax - fullMin)));
      assert.deepEqual(percents, expected, selector);
    };
    for (const [key, expected] of [
      ["+", [25, 75]],
      ["ArrowRight", [30, 80]],
      ["-", [0, 100]],
      ["+", [25, 75]],
      ["0", [0, 100]],
    ]) {
      await plotArea.press(key);
      await assertVisiblePercents(expected);
    }

    await plotArea.evaluate((element) => element.scrollIntoView({ block: "center" }));
    const { x, y, width, height } = await plotArea.boundingBox();
    const getTouchPoints = (...fractions) =>
      fractions.map((fraction, id) => ({ id, x: x + width * fraction, y: y + height / 2 }));
    await dispatchTouches(page, [getTouchPoints(0.4, 0.6), getTouchPoints(0.3, 0.7)]);
    await assertVisiblePercents([25, 75]);
    await dispatchTouches(page, [getTouchPoints(0.6), getTouchPoints(0.4)]);
    await assertVisiblePercents([35, 85]);
    await page.click(`${selector} .reset`);
    await assertVisiblePercents([0, 100]);
  }
});

test("the filter isolates an id or an owner, and combines terms", async (t) => {
  const recordPath = editRecord(generateRecord("filter", "--days 2 --slots 16 --sample-interval 600"), (database) =>
    database.exec(`
      DELETE FROM runs WHERE id NOT IN (SELECT run FROM verdicts ORDER BY run LIMIT 4);
      UPDATE runs SET short_id = edits.column2, owner = edits.column3
        FROM (SELECT id, row_number() OVER (ORDER BY id) AS number FROM runs) AS numbered,
             (VALUES (1, '12.1', 'bob'), (2, '12.10', 'bobby'), (3, '112.1', 'bob'), (4, '13.0', 'Ann "B" Lee')) AS edits
        WHERE runs.id = numbered.id AND numbered.number = edits.column1`),
  );
  const page = await openReport(t, writeReport(recordPath));
  for (const [query, expectedIds] of [
    ["12.1", ["12.1"]],
    ["id:12", []],
    ["cluster:12", ["12.1", "12.10"]],
    ["BOB", ["112.1", "12.1"]],
    ["bo", ["112.1", "12.1", "12.10"]],
    ["owner:bobby", ["12.10"]],
    ["bob cluster:12", ["12.1"]],
    ["bobby 13.0", []],
  ]) {
    await page.fill("#filter", query);
    assert.deepEqual((await getTexts(page, "#violations h3")).toSorted(), expectedIds, query);
    assert.equal(await page.locator("#violations canvas").count(), expectedIds.length);
  }
  await page.click("#owner-holds >> text=Ann");
  assert.deepEqual(await getTexts(page, "#violations h3"), ["13.0"]);
});

test("the tables total each owner's idle memory, and rank clusters", async (t) => {
  const page = await openReport(t, mixedReport);
  assert.deepEqual(
    await getTexts(page, '#idle-owners [data-title="Idle GiB-hours"]'),
    mixedSummary.by_owner.map((owner) => formatCount(Math.round(owner.idle_gib_hours))),
  );
  await page.click("#idle-clusters > button");
  assert.deepEqual(
    await getTexts(page, '#idle-clusters [data-title="Cluster"]'),
    mixedSummary.most_idle_clusters.map((group) => group.cluster),
  );
});

test("a narrow window shows every suggestion", async (t) => {
  const page = await openReport(t, mixedReport, { viewport: { width: 360, height: 740 } });
  await saveScreenshot(page, "narrow");
  for (const width of [360, 700, 920]) {
    await page.setViewportSize({ width, height: 740 });
    await page.waitForFunction(() => document.documentElement.scrollWidth <= document.documentElement.clientWidth);
    const areVisible = await page
      .locator('[data-title="Suggested"]')
      .evaluateAll((cells) =>
        cells.map(
          (cell) =>
            cell.checkVisibility() &&
            cell.getBoundingClientRect().right <= cell.closest(".card").getBoundingClientRect().right,
        ),
      );
    assert.deepEqual(areVisible, Array(16).fill(true), `width ${width}`);
  }
});

test("a large report pages its holds, and says that the scatter is a sample", async (t) => {
  const recordPath = generateRecord("large", "--days 1 --slots 16 --jobs-per-slot-day 100 --sample-interval 120");
  const copyCount = 36;
  const page = await openReport(t, writeReport(...Array(copyCount).fill(recordPath)));
  const { totals } = JSON.parse(runReport([recordPath], "--json"));
  assert.equal((await getTexts(page, "#totals .figure"))[0], formatCount(totals.jobs * copyCount));
  assert.match(
    await page.textContent("#scatter-omitted"),
    /^Of the [\d,]+ within request, a random sample of 50,000 is drawn\.$/,
  );
  assert.ok((await getTexts(page, "#scatter-legend span")).includes(`${formatCount(totals.held * copyCount)} held`));
  const [newestId] = await getTexts(page, "#violations h3");
  for (let pageIndex = 0; pageIndex < copyCount / 9; ++pageIndex) await page.click("#older");
  assert.equal(await page.textContent("#violation-range"), `37\u201345 of ${formatCount(totals.held * copyCount)}`);
  assert.notEqual((await getTexts(page, "#violations h3"))[0], newestId);
  assert.equal(await page.locator("#violations canvas").count(), 9);
});

test("markup in names stays text", async (t) => {
  const name = `</script><!--<script><img src=x onerror="throw 1">'&amp;${"W".repeat(300)}`;
  const recordPath = editRecord(copyFixture("markup"), (database) => {
    database.prepare("UPDATE runs SET job_id = :name, short_id = :name, owner = :name, rule = :name").run({ name });
    database.prepare("UPDATE verdicts SET rule = ?").run(name);
    database.prepare("UPDATE sessions SET node = ?").run(name);
  });
  const page = await openReport(t, writeReport(recordPath, recordPath));
  await page.press("#scatter .u-over", "Enter");
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await hasHorizontalOverflow(page), false);
  for (const selector of ["#violations h3", '[data-title="Owner"]', '[data-title="Cluster"]', "#selected-job code"])
    assert.deepEqual(new Set(await getTexts(page, selector)), new Set([name]), selector);
  assert.deepEqual(
    (await getTexts(page, "option")).map((text) => text.startsWith(name)),
    [true, true],
  );
});

test("with no node rows, the node section is hidden", async (t) => {
  const page = await openReport(
    t,
    writeReport(editRecord(copyFixture("runs"), (database) => database.exec("DELETE FROM node"))),
  );
  assert.equal(await page.locator("#node-section").isVisible(), false);
  assert.deepEqual(await checkCanvasesHaveData(page), Array(3).fill(true));
});

test("an empty record says so", async (t) => {
  const recordPath = editRecord(copyFixture("empty"), (database) =>
    database.exec("DELETE FROM runs; DELETE FROM node"),
  );
  const page = await openReport(t, writeReport(recordPath));
  assert.equal(await page.textContent("#period"), "There is no data.");
  assert.equal((await getTexts(page, "#totals .figure"))[0], "0");
  assert.equal(await page.locator("canvas").count(), 0);
  assert.equal(await page.locator(".empty:visible").count(), 5);
});
