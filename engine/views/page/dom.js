// Element construction, and the view state that is stored in the URL.
/* exported getElement, createName, createEmptyNote, createButton, createBar, getColor, renderLegend, readUrlState,
   writeUrlState */
"use strict";

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 * @returns {T}
 */
function getElement(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof (type ?? HTMLElement))) throw new TypeError(`#${id} is missing or has the wrong type`);
  return /** @type {T} */ (element);
}

/**
 * append() converts a string to a text node, so a job's text is never parsed as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [className]
 * @param {...(Node | string)} children
 */
function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * Creates an element that truncates `name` with an ellipsis, and shows all of it in a tooltip.
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {string} name
 */
const createName = (tag, name) => Object.assign(createElement(tag, "name", name), { title: name });

/** @param {string} text */
const createEmptyNote = (text) => createElement("p", "empty", text);

/**
 * @param {string} label
 * @param {() => void} onclick
 */
const createButton = (label, onclick) => Object.assign(createElement("button", "", label), { type: "button", onclick });

/** @param {string} colorName a custom property of style.css, without its dashes */
const getColor = (colorName) => getComputedStyle(document.documentElement).getPropertyValue(`--${colorName}`).trim();

/**
 * @param {HTMLElement} element
 * @param {string} colorName
 */
function setSwatch(element, colorName) {
  element.style.setProperty("--swatch", `var(--${colorName})`);
  return element;
}

/**
 * @param {HTMLElement} container
 * @param {{colorName: string, label: string}[]} entries
 */
function renderLegend(container, entries) {
  container.replaceChildren(
    ...entries.map((entry) => setSwatch(createElement("span", "", entry.label), entry.colorName)),
  );
}

/** @param {...[fraction: number, colorName: string]} segments */
function createBar(...segments) {
  const fills = segments.map(([fraction, colorName]) => {
    const fill = setSwatch(createElement("div"), colorName);
    fill.style.width = `${fraction > 0 ? Math.max(fraction * 100, 1.5) : 0}%`;
    return fill;
  });
  return createElement("div", "bar", ...fills);
}

// The URL fragment is the only store of the selected node and the filter. The controls have autocomplete="off", so that
// the browser does not restore other values into them after a Back.
/** @param {string} key */
const readUrlState = (key) => new URLSearchParams(location.hash.slice(1)).get(key) ?? "";

/**
 * @param {string} key
 * @param {string} value
 */
function writeUrlState(key, value) {
  const state = new URLSearchParams(location.hash.slice(1));
  if (value) state.set(key, value);
  else state.delete(key);
  history.replaceState(null, "", `#${state}`);
}
