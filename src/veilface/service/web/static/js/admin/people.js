import { ask, counted, el, fill, when } from "../dom.js";
import { invite } from "./invitations.js";
import { allowField, button, check, confirmed, field, heading, listed, nameField, table, tag, toast } from "./widgets.js";

const PAGE = 50;

export async function people(api) {
  const list = el("div.stack");
  let offset = 0;
  let asked = 0;

  async function load() {
    const mine = ++asked;
    const found = await api("GET", "people", { query: { search: search.value, offset, limit: PAGE } });
    if (mine !== asked) return;
    if (offset && !found.people.length) return turn(offset - PAGE);
    const pager = el(
      "div.row",
      el("span.muted", { role: "status" }, found.total > PAGE && `${offset + 1}–${offset + found.people.length} of `, counted(found.total, "person", "people")),
      offset > 0 && button("", "Previous", () => turn(offset - PAGE)),
      offset + PAGE < found.total && button("", "Next", () => turn(offset + PAGE)),
    );
    const none = search.value ? "Nobody fits." : "Nobody is enrolled yet. Invite somebody, or enrol them from photos.";
    fill(list, table(columns, found.people, none), found.total > 0 && pager);
  }

  function turn(to) {
    offset = to;
    return load();
  }

  async function enrol(name) {
    const body = [
      nameField({ value: name ?? "", readOnly: Boolean(name) }),
      field("Photos", { name: "photos", type: "file", accept: "image/*,.heic", multiple: true, required: true }, "Three work better than one. Get their consent first."),
      !name && allowField(),
      name && check("They look very different now", "new_look", "Add it even if it does not pass as them."),
      check("They have a twin who is enrolled", "twin", "Each will be able to pass as the other."),
    ];
    const submit = (form) => {
      const fields = name ? [["add", true]] : listed(form.allow.value).map((resource) => ["allow", resource]);
      fields.push(...["new_look", "twin"].filter((option) => form[option]?.checked).map((option) => [option, true]));
      return api("POST", "people", { photos: form.photos.files, fields: [["name", form.name.value], ...fields] });
    };
    const done = await ask({ title: name ? "Add a look" : "Enrol from photos", body, action: "Enrol", submit });
    if (!done) return;
    toast([`Enrolled ${done.name} from ${counted(done.photos, "photo")}.`, done.skipped.map((s) => ` Skipped ${s.photo}: ${s.message}.`)]);
    await load();
  }

  async function allow({ name }) {
    const body = field("Resource", { name: "resource", required: true, maxLength: 200 }, "A door, or an application.");
    const submit = (form) => api("PUT", "permissions", { query: { name, resource: form.resource.value } });
    if (await ask({ title: `Allow ${name}`, body, action: "Allow", submit })) await load();
  }

  async function deny({ name }, resource) {
    await api("DELETE", "permissions", { query: { name, resource } });
    toast(`${name} is no longer allowed at ${resource}.`);
    await load();
  }

  async function unlock({ name }) {
    await api("POST", "people/unlock", { query: { name } });
    toast(`Cleared the failed attempts of ${name}.`);
  }

  async function erase({ name }) {
    const about = "Their name, face templates, permissions and consent are erased for good.";
    if (await confirmed(`Erase ${name}?`, about, "Erase", () => api("DELETE", "people", { query: { name } }))) await load();
  }

  async function showConsent({ name }) {
    const { given, wording } = await api("GET", "people/consent", { query: { name } });
    await ask({ title: `Consent of ${name}`, body: [el("p", "Given ", when(given)), el("blockquote", wording)] });
  }

  const permission = (person, resource) => tag([resource, button("", "×", () => deny(person, resource), `Deny ${person.name} at ${resource}`)]);
  const on = (person, kind, text, work) => button(`quiet.${kind}`, text, () => work(person), `${text}: ${person.name}`);
  const columns = {
    Name: (p) => el("div.row", el("strong", el("bdi", p.name)), p.keyed && tag("personal key", "accent"), p.templates > 1 && tag(`${p.templates} looks`)),
    "Allowed at": (p) => el("div.row", p.allow.map((resource) => permission(p, resource)), on(p, "", "Allow", allow)),
    Enrolled: (p) => el("div.row", when(p.enrolled, { dateStyle: "medium" }), p.consented && on(p, "", "Consent", showConsent)),
    "": (p) => el("div.row", !p.keyed && on(p, "", "Add a look", () => enrol(p.name)), on(p, "", "Unlock", unlock), on(p, "danger", "Erase", erase)),
  };
  const oninput = () => turn(0).catch((error) => toast(error.message));
  const search = el("input", { type: "search", placeholder: "Search names and resources", ariaLabel: "Search", oninput });
  await load();
  return [heading("People", button("", "Enrol from photos", () => enrol()), button("primary", "Invite", () => invite(api))), search, list];
}
