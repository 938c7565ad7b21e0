// What an agent may do on the page. Its arguments come from an LLM that a visitor or a page's text can steer.

import { FIELDS, findClickable, findContent, findField, namesOf, normalise } from "./page-targets.js";

const FILLABLE_TYPES = /^(text|textarea|search|email|tel|url|number|date|time|datetime-local|month|week|select-one)$/;
const SECRET_NAME = new RegExp(
  [
    "pass ?(word|code|phrase)|passwd|\\b(pass|pwd?|pin|otp|totp|ssn)\\b|one time code|(security|verification) code",
    "\\bcards?\\b|card ?(n[uor]|holder|name|exp|code)|credit ?card|\\bcc\\b|\\bcc(n[uoa]|exp)|cvv|cvc|\\b(csc|pan)\\b",
    "expir|\\bexp\\b|^mm yy|\\b(iban|bic|swift|routing)\\b|sort code|account (number|no)\\b|\\bbank\\b",
  ].join("|"),
);
const SCROLL_SCREENS = 0.8; // how far "up" and "down" go

let highlighting;

/** By function name. Each throws if it finds nothing to act on or refuses. */
export const PAGE_ACTIONS = new Map(
  Object.entries({
    web_navigate: ({ path }) => navigate(text(path)),
    web_scroll: ({ direction }) => scroll(direction),
    web_scroll_to: ({ target }) => reveal(found(findContent(text(target)))),
    web_highlight: ({ target }) => highlight(found(findContent(text(target)))),
    web_clear_highlight: () => clearHighlight(),
    web_fill: ({ target, value }) => fill(found(findField(text(target))), text(value)),
    web_click: ({ target }) => click(found(findClickable(text(target)))),
  }),
);

export function clearHighlight() {
  highlighting?.cancel();
}

function text(value) {
  if (typeof value !== "string" && typeof value !== "number") throw new Error("An argument is missing.");
  return String(value);
}

function found(element) {
  if (!element) throw new Error("No visible element fits the target, or several do.");
  return element;
}

function onThisSite(address) {
  const url = new URL(address, document.baseURI);
  // A blob: URL has the page's origin too.
  if (url.origin !== location.origin || url.protocol !== location.protocol || url.username || url.password) {
    throw new Error("That leads away from this site.");
  }
  return url.href;
}

function navigate(path) {
  const href = onThisSite(path);
  // A single-page application routes clicks on its own links, which keeps the call going.
  const link = [...document.querySelectorAll("a[href]:not([target], [download], [data-method])")].find(
    (each) => each.href === href && !each.closest("[data-leadlock-ignore]"),
  );
  if (link) link.click();
  else location.assign(href);
}

function motion() {
  return matchMedia("(prefers-reduced-motion: reduce)").matches ? "instant" : "smooth";
}

function scroll(direction) {
  const box = scrollingBox();
  const screen = SCROLL_SCREENS * box.clientHeight;
  const distances = { up: -screen, down: screen, top: -box.scrollHeight, bottom: box.scrollHeight };
  if (!Object.hasOwn(distances, direction)) throw new Error("There is no such direction.");
  box.scrollBy({ top: distances[direction], behavior: motion() });
}

/** The page, or in an application that fills the window, the pane in its middle. */
function scrollingBox() {
  const page = document.scrollingElement;
  const overflows = (box) => box.scrollHeight > box.clientHeight + 1;
  if (overflows(page)) return page;
  const middle = document.elementsFromPoint(innerWidth / 2, innerHeight / 2);
  return middle.find((box) => overflows(box) && /auto|scroll/.test(getComputedStyle(box).overflowY)) ?? page;
}

function reveal(element) {
  const tall = element.getBoundingClientRect().height > innerHeight;
  element.scrollIntoView({ behavior: motion(), block: tall ? "start" : "center" });
}

function highlight(element) {
  clearHighlight();
  reveal(element);
  // An animation, unlike a style, leaves the page's own attributes alone.
  const ring = { outline: "3px solid #f59e0b", outlineOffset: "4px" };
  highlighting = element.animate([ring, ring], { fill: "forwards" });
}

/** A password or payment field, by any sign that a page gives of one. */
function isSecret(field) {
  const masked = (getComputedStyle(field).webkitTextSecurity ?? "none") !== "none";
  const legend = field.closest("fieldset")?.querySelector("legend")?.textContent ?? "";
  const words = [...namesOf(field), field.getAttribute("autocomplete") ?? "", legend].map((name) =>
    name
      .replace(/([a-z])([A-Z])/g, "$1 $2")
      .toLowerCase()
      .replace(/[^a-z]+/g, " ")
      .trim(),
  );
  return field.type === "password" || masked || words.some((name) => SECRET_NAME.test(name));
}

function fill(field, value) {
  if (!field.matches(FIELDS) || !FILLABLE_TYPES.test(field.type) || isSecret(field)) {
    throw new Error("That field is not for an agent to fill.");
  }
  if (field.matches(":disabled") || field.readOnly) throw new Error("That field cannot be changed.");
  if (field.maxLength >= 0 && value.length > field.maxLength) throw new Error("The value is too long.");
  if (field instanceof HTMLSelectElement) {
    const fits = (option) =>
      !option.disabled && [option.value, option.text].map(normalise).includes(normalise(value));
    value = found([...field.options].find(fits)).value;
  }
  reveal(field);
  // React replaces the element's own setter, and would ignore an event that follows a call to it.
  Reflect.set(Object.getPrototypeOf(field), "value", value, field);
  for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
}

function click(element) {
  // The click reaches every ancestor as it is rendered, and the control of any label among them.
  for (let node = element; node; node = node.assignedSlot ?? node.parentNode ?? node.host) {
    if (node instanceof Element) checkClick(node.control ?? node);
  }
  reveal(element);
  element.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, composed: true }));
}

function checkClick(element) {
  if (element.matches(":disabled, [type=file], [download], [data-leadlock-ignore]")) {
    throw new Error("That is not for an agent to click.");
  }
  if (element.matches("a, area")) onThisSite(element.href.baseVal ?? element.href);
  if (element.form && ["submit", "image"].includes(element.type)) {
    onThisSite(element.getAttribute("formaction") ?? element.form.getAttribute("action") ?? "");
    // The browser may have filled them in.
    const fields = [...document.querySelectorAll(FIELDS)].filter((field) => field.form === element.form);
    if (fields.some(isSecret)) throw new Error("Only the visitor may send a password or payment details.");
  }
}
