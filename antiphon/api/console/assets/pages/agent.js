// One agent: editing its draft, publishing it, and resolving conflicts with other editors.

import { confirm, dialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { actor, when } from "../format.js";
import { problems, reveal } from "../forms.js";
import { badge, busy, button, heading, notice, segments, toast } from "../parts.js";
import { server } from "../server.js";
import { connect } from "./agent-connect.js";
import { changes, differences } from "./agent-diff.js";
import { withAllSections, configForm, configJson } from "./agent-form.js";
import { history } from "./agent-history.js";

const STATE_DELAY_MS = 150;
const TABS = { form: "Build", json: "JSON", history: "History", connect: "Connect" };

export async function agent(context) {
  const { me, link, refresh } = context;
  const id = context.pathParts[0];
  const route = `${context.route}/agents/${id}`;
  let [stored, choices] = await Promise.all([server.get(route), server.get(`${context.route}/choices`)]);
  // A draft remembers the version that it began from, so one published since is never replaced unseen.
  let seen = stored.draft
    ? { version: stored.draft.base_version, revision: stored.draft.revision }
    : seenOf(stored);
  let config = withAllSections(configOf(stored));
  let saved = structuredClone(config);
  let tab = "form";
  let stateTimer;
  const errors = problems();
  const [state, body, warning] = [h(".state"), h(".stack"), h("div")];
  const editor = h("form.stack", {
    onsubmit: (event) => event.preventDefault(),
    oninput: drawStateSoon,
    onclick: drawStateSoon,
  });
  editor.addEventListener("invalid", ({ target }) => reveal(target), true);
  // Such as JSON that does not parse yet: it is in its control, but not in `config`.
  const unreadable = () => [...editor.elements].find(({ validity }) => validity.customError);
  const unsaved = () => changes(saved, config).length > 0 || Boolean(unreadable());
  context.warnOnLeave(unsaved);

  /** Sends a change. After a conflict the editor chooses; if they keep theirs, it is sent again. */
  async function send(method, rest, body, mine = body.config) {
    try {
      return await server[method](route + rest, { ...seen, ...body });
    } catch (error) {
      if (error.status !== 409) throw error;
      const now = await server.get(route);
      const theirs =
        now.draft && now.draft.revision !== seen.revision ? now.draft : (now.latest ?? now.draft);
      const choice = await resolveConflict(error.message, theirs, mine);
      if (choice === "theirs") load(now, theirs?.config);
      if (choice !== "mine") return;
      seen = seenOf(now);
      return send(method, rest, body, mine);
    }
  }

  function load(now, replacement = configOf(now)) {
    [stored, seen, config, saved] = [now, seenOf(now), withAllSections(replacement), withAllSections(configOf(now))];
    draw();
  }

  async function saveDraft() {
    const sent = structuredClone(config);
    const result = await send("put", "/draft", { config: sent });
    if (!result) return false;
    [seen.revision, saved] = [result.revision, sent];
    stored = await server.get(route);
    drawState();
    return true;
  }

  async function publish() {
    const sent = structuredClone(config);
    const result = await send("post", "/versions", { config: sent });
    if (!result) return;
    const { version } = result;
    if (version < seen.version)
      return restore(version, `Version ${version} is identical to this, so nothing was published. `);
    toast(
      version === seen.version
        ? `Nothing has changed since version ${version}.`
        : `Published version ${version}.`,
    );
    [seen, saved] = [{ version, revision: null }, sent];
    stored = await server.get(route);
    // The stored config has its defaults filled in.
    if (unsaved()) drawState();
    else load(stored);
  }

  async function restore(version, reason = "") {
    const lost = seen.revision || unsaved() ? " The draft and any unsaved changes are discarded." : "";
    const warning = `${reason}Restoring publishes a copy of it as the latest, for all new sessions that pin no version.${lost}`;
    if (!(await confirm(`Restore version ${version}?`, warning, "Restore", () => true))) return;
    const old = await server.get(`${route}/versions/${version}`);
    const result = await send("post", `/versions/${version}/restore`, {}, old.config);
    if (!result) return;
    load(await server.get(route));
    toast(`Restored version ${version} as version ${result.version}.`);
  }

  async function discard() {
    const warning = stored.latest
      ? `The agent goes back to version ${stored.latest.version}.`
      : "This agent was never published, so nothing of it remains.";
    if (
      !(await confirm("Discard the draft?", warning, "Discard", () => server.delete(`${route}/draft`, seen)))
    )
      return;
    context.warnOnLeave(() => false);
    if (stored.latest) await refresh();
    else location.hash = link("agents");
  }

  function action(label, work, style) {
    const run = () => {
      errors.clear();
      if (editor.reportValidity()) return busy(editor, work, errors.show);
    };
    return button(label, run, style);
  }
  const discarding = button("Discard draft", discard, "quiet");
  const saving = action("Save draft", async () => (await saveDraft()) && toast("Draft saved."));
  const testing = action(
    "Save & test",
    async () => (await saveDraft()) && (location.hash = link(`playground?agent=${id}`)),
  );
  const bar = h(
    ".savebar",
    errors.element,
    state,
    h(".actions", discarding, saving, testing, action("Publish", publish, "primary")),
  );

  // Comparing a large config takes too long to do at each keystroke.
  function drawStateSoon() {
    clearTimeout(stateTimer);
    stateTimer = setTimeout(drawState, STATE_DELAY_MS);
  }

  function drawState() {
    const { latest, draft } = stored;
    fill(
      state,
      latest ? badge(`Version ${latest.version} is live`, "good") : badge("Not published"),
      unsaved()
        ? badge("Unsaved changes", "warn")
        : draft &&
            h(
              "small",
              "Draft saved ",
              when(draft.saved_at),
              draft.saved_by.startsWith("member:") && ` by ${actor(draft.saved_by)}`,
            ),
    );
    discarding.hidden = !seen.revision;
    const stale = latest && latest.version !== seen.version;
    fill(
      warning,
      stale &&
        notice(
          "warn",
          h(
            "p",
            `Version ${latest.version} was published after this draft began. When you save or publish, you will see the differences and choose.`,
          ),
        ),
    );
  }

  function draw() {
    const views = {
      form: () => configForm(config, choices, link),
      json: () => configJson(config, (parsed) => (config = parsed)),
      history: () => history(route, stored, restore),
      connect: () => connect(me, id, stored.latest, choices, link),
    };
    fill(body, views[tab]());
    bar.hidden = !["form", "json"].includes(tab);
    errors.clear();
    drawState();
  }

  const tabs = segments("View", TABS, tab, (next) => {
    if (unreadable()) {
      unreadable().reportValidity();
      tabs.querySelector(`[value=${tab}]`).checked = true;
      return;
    }
    tab = next;
    draw();
  });
  draw();
  fill(editor, warning, body, bar);
  const saveOnKey = (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    saving.click();
  };
  addEventListener("keydown", saveOnKey, { signal: context.signal });
  return [
    heading([h("a", { href: link("agents") }, "Agents"), h("span.slash", " / "), id], null, tabs),
    editor,
  ];
}

const configOf = ({ draft, latest }) => (draft ?? latest)?.config;
const seenOf = ({ draft, latest }) => ({
  version: latest?.version ?? null,
  revision: draft?.revision ?? null,
});

/** Resolves to "mine", "theirs" or undefined. */
function resolveConflict(message, theirs, mine) {
  const source = theirs?.revision
    ? `the draft saved by ${actor(theirs.saved_by)}`
    : theirs && `version ${theirs.version}`;
  return dialog(
    "This agent has changed",
    (close) =>
      h(
        ".stack",
        h("p", message, source && ` Keeping yours makes these changes to ${source}:`),
        theirs && differences(theirs.config, mine),
        h(
          ".actions",
          button("Cancel", () => close()),
          button("Load theirs", () => close("theirs")),
          button("Keep mine", () => close("mine"), "danger"),
        ),
      ),
    "wide",
  );
}
