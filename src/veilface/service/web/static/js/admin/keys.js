import { ask, el, when } from "../dom.js";
import { button, check, choice, confirmed, field, heading, listed, nameField, showOnce, table, tag, tags } from "./widgets.js";

const ROLES = {
  authenticate: "authenticate: sign people in",
  enrol: "enrol: invite and enrol people",
  monitor: "monitor: read metrics and health",
  compreface: "compreface: for CompreFace's clients",
  admin: "admin: everything",
};

export async function keys(api, redraw) {
  const [own, all] = await Promise.all([api("GET", "key"), api("GET", "keys")]);
  const resourcesField = () => field("Only for", { name: "resources", placeholder: "front door" }, "It accepts only those allowed there. Leave it empty for any resource.");
  const make = (form, more) => api("POST", "keys", { json: { name: form.name.value, resources: listed(form.resources.value), ...more } });

  async function newKiosk() {
    const body = [nameField({ placeholder: "Entrance tablet" }), field("Resource", { name: "resources", placeholder: "front door", required: true }, "It accepts only those allowed there.")];
    const made = await ask({ title: "New kiosk", body, action: "Make the link", submit: (form) => make(form, { role: "authenticate", link: true }) });
    if (made) await showOnce("Kiosk link", "Open it on the kiosk within an hour. It works once, and that browser then stays a kiosk until you revoke its key.", made.link).then(redraw);
  }

  async function newKey() {
    const body = [nameField(), choice("Role", { name: "role" }, ROLES), resourcesField(), check("Attended", "attended", "Somebody watches its camera, so a still photo earns a grant.")];
    const made = await ask({ title: "New key", body, action: "Make the key", submit: (form) => make(form, { role: form.role.value, attended: form.attended.checked }) });
    if (made) await showOnce("API key", "Copy it now. It cannot be shown again.", made.secret).then(redraw);
  }

  async function revoke({ id, name }) {
    if (await confirmed(`Revoke ${name}?`, "Whatever uses this key stops working at once.", "Revoke", () => api("DELETE", `keys/${id}`))) await redraw();
  }

  const columns = {
    Name: (key) => el("div.row", el("strong", el("bdi", key.name)), key.id === own.id && tag("you", "good"), key.unclaimed && tag("link not opened", "warn")),
    Role: (key) => el("div.row", tag(key.role, "accent"), key.attended && tag("attended", "warn")),
    "Only for": (key) => tags(key.resources),
    Made: (key) => when(key.created),
    Expires: (key) => when(key.expires),
    "": (key) => el("div.row", button("quiet.danger", "Revoke", () => revoke(key), `Revoke: ${key.name}`)),
  };
  return [
    heading("Keys", button("", "New key", newKey), button("primary", "New kiosk", newKiosk)),
    el("p.muted", "Give each kiosk and application a key of its own. The ", el("a", { href: "/docs" }, "API reference"), " shows how to use one."),
    table(columns, all, "There are no keys."),
  ];
}
