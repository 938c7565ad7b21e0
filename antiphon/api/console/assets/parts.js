// What pages are laid out with.

import { fill, h } from "./dom.js";

const TOAST_MS = 6_000;
const toasts = h(".toasts", { role: "status" });

export function heading(title, summary, ...actions) {
  return h(
    "header.heading",
    h("div", h("h1", { tabIndex: -1 }, title), summary && h("p", summary)),
    h(".actions", actions),
  );
}

export function card(title, ...content) {
  return h(
    "section.card",
    h("header", Array.isArray(title) ? [h("h2", title[0]), title.slice(1)] : h("h2", title)),
    content,
  );
}

export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);
export const note = (...content) => h("p.note", content);
export const notice = (tone, ...content) => h(`.notice.${tone}`, content);
export const empty = (title, text, action) => h(".empty", h("h2", title), h("p", text), action);
export const tile = (label, value, detail) =>
  h(".tile", h("span", label), h("strong", value), detail && h("small", detail));

/** Each row is a list of cells. A column named "" holds actions. On a narrow screen the rows stack. */
export function table(columns, rows) {
  const cell = (content, i) =>
    columns[i] ? h("td", { "data-label": columns[i] }, h("div", content)) : h("td", h(".actions", content));
  const head = h(
    "tr",
    columns.map((name) => h("th", { scope: "col" }, name || h("span.visually-hidden", "Actions"))),
  );
  return h(
    "table",
    h("thead", head),
    h(
      "tbody",
      rows.map((row) => h("tr", row.map(cell))),
    ),
  );
}

export function toast(text, tone = "") {
  if (!toasts.isConnected) document.body.append(toasts);
  const shown = h(`p.${tone}`, text);
  fill(toasts, shown);
  setTimeout(() => shown.remove(), TOAST_MS);
}

/** Runs `work` once at a time, with the button marked busy. */
export async function busy(element, work, onError = (error) => toast(error.message, "bad")) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    onError(error);
  } finally {
    element.ariaBusy = null;
  }
}

export function button(label, work, style = "", props = {}) {
  const element = h(
    `button.${style}`,
    { type: "button", onclick: () => busy(element, work), ...props },
    label,
  );
  return element;
}

export function copyable(text, label) {
  const code = h("code", text);
  const copy = button(
    "Copy",
    async () => {
      getSelection().selectAllChildren(code); // so that it can be copied by hand where the page may not
      await navigator.clipboard?.writeText(text);
      copy.textContent = navigator.clipboard ? "Copied" : "Selected";
      setTimeout(() => (copy.textContent = "Copy"), 2_000);
    },
    "small",
    { "aria-label": `Copy ${label}` },
  );
  return h(".copyable", h("pre", { tabIndex: 0, "aria-label": label }, code), copy);
}

/** A group of radio buttons that looks like one control. `options` maps each value to its label. */
export function segments(label, options, chosen, onChange) {
  const choice = ([value, text]) =>
    h(
      "label",
      h("input", {
        type: "radio",
        name: label,
        value,
        checked: value === chosen,
        onchange: () => onChange(value),
      }),
      text,
    );
  return h(".segments", { role: "radiogroup", "aria-label": label }, Object.entries(options).map(choice));
}
