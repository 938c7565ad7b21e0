import { ask, confirm, showOnce } from "../dialogs.js";
import { h } from "../dom.js";
import { field, form, lines, numeric, text, toggle } from "../forms.js";
import { badge, button, card, heading, note, toast } from "../parts.js";
import { server } from "../server.js";

export async function settings({ me, route, warnOnLeave, refresh }) {
  const { stored, effective } = await server.get(route);
  const project = structuredClone(stored);
  // Only what was edited is sent, so that another admin's changes to other fields stand.
  const changes = () => {
    const wanted = { ...project, concurrency: project.concurrency ?? null };
    if (!project.models?.length && stored.models?.length !== 0) wanted.models = null;
    return Object.entries(wanted).filter(
      ([key, value]) => JSON.stringify(value) !== JSON.stringify(stored[key]),
    );
  };
  warnOnLeave(() => changes().length > 0);

  async function save() {
    const send = () => server.patch(route, Object.fromEntries(changes()));
    if (!project.disabled || stored.disabled) await send();
    else if (
      !(await confirm(
        `Disable ${stored.name}?`,
        "Its keys are refused and its calls end at once.",
        "Disable project",
        send,
      ))
    )
      return;
    await refresh();
    toast("Settings saved.");
  }

  const also = (key) => {
    const more = effective[key].filter((each) => !stored[key]?.includes(each));
    return more.length ? ` The server also allows ${more.join(", ")}.` : "";
  };
  const amount = (label, key, hint, props) =>
    field(label, numeric(project, key, { min: 0, required: true, ...props }), hint);
  const fields = h(
    "fieldset.stack",
    { disabled: !me.superAdmin },
    card(
      "Project",
      h(
        ".columns",
        field("Name", text(project, "name", { required: true, maxLength: 200 })),
        field("ID", h("input.code", { value: stored.id, readOnly: true })),
      ),
      toggle("Disabled", project, "disabled", "Refuses its keys and ends its calls."),
    ),
    card(
      "Allowlists",
      field(
        "Browser origins",
        lines(project, "origins", { placeholder: "https://app.example.com" }),
        `One a line, with no path. HTTPS, unless the host is localhost.${also("origins")}`,
      ),
      field(
        "Webhook origins",
        lines(project, "webhookOrigins", { placeholder: "https://api.example.com" }),
        "Where agents' webhooks and MCP servers may be. HTTPS only.",
      ),
      field(
        "Language models",
        lines(project, "models"),
        `One model ID a line. Empty means the server's default.${also("models")}`,
      ),
    ),
    card(
      "Capacity",
      h(
        ".columns",
        amount("Sessions at once", "concurrency", "Tickets and calls. Empty follows the server.", {
          required: false,
          placeholder: stored.concurrency === null ? effective.concurrency : "",
        }),
        amount("Sessions a day", "dailySessions", "In any 24 hours."),
        amount("Hands-free calls at once", "liveCalls", "Over all demos and shares."),
        amount("Hands-free minutes a day", "dailyMinutes", "In a UTC day."),
      ),
      toggle("Pause hands-free calls", project, "paused", "Demos and shares refuse visitors."),
    ),
  );
  return [
    heading(
      "Settings",
      me.superAdmin ? "Changes apply to new sessions, on every replica." : "A super admin can change these.",
    ),
    h(
      ".stack.narrow",
      form(save, fields, me.superAdmin && h(".actions", h("button.primary", "Save settings"))),
      me.superAdmin && secrets(route, stored),
    ),
  ];
}

function secrets(route, project) {
  async function setCredential() {
    const credential = {};
    const input = field(
      "Credential",
      text(credential, "key", { type: "password", required: true }),
      "It is stored encrypted, and cannot be read back.",
    );
    if (
      await ask("Set the LLM credential", input, "Save credential", () =>
        server.put(`${route}/credential`, credential),
      )
    )
      redraw(true);
  }
  async function removeCredential() {
    const warning = "New sessions will use the server's credential, if it has one.";
    if (
      await confirm("Remove the LLM credential?", warning, "Remove", () =>
        server.delete(`${route}/credential`),
      )
    )
      redraw(false);
  }
  async function rotate() {
    const warning =
      "New calls sign with the new secret, so your receivers refuse them until they have it. Calls in progress keep the old one.";
    const made = await confirm("Rotate the webhook secret?", warning, "Rotate", () =>
      server.post(`${route}/webhook-secret`),
    );
    if (made) await showOnce("Webhook secret", made.webhookSecret, "Give it to your webhook receivers.");
  }
  // In place, so that unsaved settings above stay.
  const redraw = (hasCredential) => element.replaceWith(secrets(route, { ...project, hasCredential }));

  const line = (title, about, ...actions) =>
    h(".split", h("div", h("h3", title), note(about)), h(".actions", actions));
  const element = card(
    "Secrets",
    line(
      ["LLM credential ", project.hasCredential ? badge("Set", "good") : badge("Not set")],
      "The project's LLM requests use it in place of the server's.",
      project.hasCredential && button("Remove", removeCredential),
      button(project.hasCredential ? "Replace" : "Set credential", setCredential),
    ),
    line(
      "Webhook secret",
      "Signs requests to webhooks and MCP servers. Only a new one can be shown.",
      button("Rotate", rotate),
    ),
  );
  return element;
}
