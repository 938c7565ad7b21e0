// What the browser keeps about a visitor: between visits, and across a page load that the agent caused.

const TEXT_CHARACTERS = 200;
const RESUME_WITHIN_MS = 15_000;

export class Visitor {
  #key;

  /** @param {string} path of the demo or share */
  constructor(path) {
    this.#key = `antiphon:${path}`;
  }

  variables() {
    const known = read("localStorage", this.#key);
    if (!known) return {};
    return { returning_visitor: "true", visitor_name: known.name, last_interest: known.interest };
  }

  remember(facts = {}) {
    const known = { ...read("localStorage", this.#key) };
    for (const field of ["name", "interest"]) {
      if (typeof facts[field] === "string")
        known[field] = facts[field].slice(0, TEXT_CHARACTERS) || undefined;
    }
    write("localStorage", this.#key, known);
  }

  forget() {
    write("localStorage", this.#key, null);
  }

  /** Makes the next page of this tab start a call, if it loads soon. */
  resumeOnNextPage(muted) {
    write("sessionStorage", this.#key, { at: Date.now(), muted });
  }

  /** The call that the previous page asked to resume. Reading it clears it. @returns {{muted: boolean} | null} */
  callToResume() {
    const left = read("sessionStorage", this.#key);
    write("sessionStorage", this.#key, null);
    return Date.now() - left?.at < RESUME_WITHIN_MS ? left : null;
  }
}

// Even reading `window.localStorage` throws if the visitor has blocked it. Calls work without storage.
function read(storage, key) {
  try {
    return JSON.parse(window[storage].getItem(key));
  } catch {
    return null;
  }
}

function write(storage, key, value) {
  try {
    if (value) window[storage].setItem(key, JSON.stringify(value));
    else window[storage].removeItem(key);
  } catch {}
}
