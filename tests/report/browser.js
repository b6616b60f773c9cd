// One headless Chromium for all tests, and functions that inspect a report in it.
/* global document, chartsByContainer */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
});
after(() => browser.close());

// The test fails if the page throws, or logs an error such as a Content-Security-Policy violation.
export async function openReport(testContext, path, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, timezoneId: "UTC", ...options });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  testContext.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(pathToFileURL(path).href);
  return page;
}

export const getTexts = (page, selector) => page.locator(selector).allTextContents();

export const getPageData = async (page) => JSON.parse(await page.locator("#data").textContent());

export const getChartHandle = (page, selector) =>
  page.evaluateHandle((selector) => chartsByContainer.get(document.querySelector(selector)), selector);

export const getXRange = (chart) => chart.evaluate(({ scales }) => [scales.x.min, scales.x.max]);

export const hasHorizontalOverflow = (page) =>
  page.evaluate(() => document.documentElement.scrollWidth > document.documentElement.clientWidth);

// For each canvas, whether it has a blue pixel. Only job usage is blue: axes and grids are gray.
export const checkCanvasesHaveData = (page) =>
  page.locator("canvas").evaluateAll((canvases) =>
    canvases.map((canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return data.some((red, index) => index % 4 === 0 && data[index + 3] > 100 && data[index + 2] - red > 100);
    }),
  );

// `steps` holds the touch points of each event, from touchStart to the last touchMove.
export async function dispatchTouches(page, steps) {
  const session = await page.context().newCDPSession(page);
  for (const [index, touchPoints] of steps.entries())
    await session.send("Input.dispatchTouchEvent", { type: index === 0 ? "touchStart" : "touchMove", touchPoints });
  await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
}
