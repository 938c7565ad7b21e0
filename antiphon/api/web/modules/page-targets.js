// Finds the element that an agent means, by its visible name or a CSS selector.

const OURS_OR_IGNORED = "antiphon-voice, [data-leadlock-ignore]";
const HEADINGS = "h1, h2, h3, h4, h5, h6, [role=heading]";
const CLICKABLE =
  "a, button, input, label, summary, [role=button], [role=link], [role=tab], [role=menuitem], " +
  "[role=option], [role=checkbox], [role=radio], [role=switch], [onclick]";
// Longer text is that of a container, which is slow to compare and whose children are searched anyway.
const NAME_CHARACTERS = 4_000;
export const FIELDS = "input, textarea, select";

export const normalise = (text) =>
  text
    .replace(/\s+/g, " ")
    .replace(/[\s*:]+$/, "")
    .trim()
    .toLowerCase();

/** What a visitor might call the element. */
export function namesOf(element, ownLabels = element.labels ?? []) {
  const labelledBy = (element.getAttribute("aria-labelledby") ?? "").split(" ");
  const labels = [...ownLabels, ...labelledBy.map((id) => document.getElementById(id))];
  const attributes = ["aria-label", "placeholder", "alt", "title", "name", "id"];
  if (element.matches("[type=submit], [type=button]")) attributes.push("value");
  return [
    element.matches(FIELDS) ? "" : element.textContent,
    // A label's text includes the options of a list inside it.
    ...labels.map((label) =>
      label?.textContent.replace(label.contains(element) ? element.textContent : "", ""),
    ),
    ...attributes.map((name) => element.getAttribute(name)),
  ].filter((name) => name && name.length <= NAME_CHARACTERS);
}

/** Something to look at. A heading wins over the link that leads to it, and an element over its parents. */
export function findContent(target) {
  const matches = find(target, "body *:not(script, style)");
  const best =
    matches.find((element) => element.matches(HEADINGS)) ?? matches.find((element) => !element.closest("a"));
  return best ?? matches[0];
}

export const findClickable = (target) => find(target, CLICKABLE, { unambiguous: true })[0];
export const findField = (target) => find(target, FIELDS, { unambiguous: true })[0];

/** With `unambiguous`, part of a name counts only if it fits one element. */
function find(target, kind, { unambiguous = false } = {}) {
  const wanted = normalise(target);
  if (!wanted) return [];
  // Reading `labels` searches the whole page, for each control.
  const labels = new Map();
  for (const label of document.querySelectorAll("label")) {
    if (label.control) labels.set(label.control, [...(labels.get(label.control) ?? []), label]);
  }
  const named = [...document.querySelectorAll(kind)]
    .map((element) => ({ element, names: namesOf(element, labels.get(element) ?? []).map(normalise) }))
    .filter(({ element, names }) => names.some((name) => name.includes(wanted)) && isAllowedTarget(element));
  // Before selectors, since words such as "Search" and "Address" are also the names of tags.
  const exact = named.filter(({ names }) => names.includes(wanted));
  if (exact.length) return innermost(exact);
  const selected = select(target).filter(isAllowedTarget);
  if (selected.length) return selected;
  const partial = innermost(named);
  return unambiguous && partial.length > 1 ? [] : partial;
}

/** Of matches in document order, where an element's descendants come right after it. */
function innermost(matches) {
  const elements = matches.map(({ element }) => element);
  return elements.filter(
    (element, i) => element.matches(HEADINGS) || !element.contains(elements[i + 1] ?? null),
  );
}

function select(selector) {
  try {
    return [...document.querySelectorAll(selector)];
  } catch {
    return []; // it was text
  }
}

function isAllowedTarget(element) {
  const visible = element.getClientRects().length > 0 && getComputedStyle(element).visibility === "visible";
  return visible && !element.closest(`${OURS_OR_IGNORED}, [inert]`);
}
