import { ask, el, when } from "../dom.js";
import { allowField, button, check, field, heading, listed, nameField, showOnce, table, tag, tags } from "./widgets.js";

export async function invite(api) {
  const body = [
    nameField(),
    allowField(),
    field("Days that the link lasts", { name: "days", type: "number", min: 1, max: 90, value: 7, required: true }),
    check("Give them a personal key", "personal_key", "A QR code that they must show at each sign-in."),
  ];
  const submit = ({ name, allow, days, personal_key }) =>
    api("POST", "invitations", { json: { name: name.value, allow: listed(allow.value), days: days.valueAsNumber, personal_key: personal_key.checked } });
  const made = await ask({ title: "Invite somebody", body, action: "Make the link", submit });
  if (made) await showOnce("Invitation link", `Send it to ${made.invitation.name} only: whoever opens it enrols under that name. It works once.`, made.link);
}

export async function invitations(api, redraw) {
  const cancel = ({ id, name }) => button("quiet.danger", "Cancel", () => api("DELETE", `invitations/${id}`).then(redraw), `Cancel: ${name}`);
  const columns = {
    Name: (one) => el("div.row", el("strong", el("bdi", one.name)), one.personal_key && tag("personal key", "accent")),
    "Allowed at": (one) => tags(one.allow),
    Expires: (one) => when(one.expires),
    "": (one) => el("div.row", cancel(one)),
  };
  return [
    heading("Invitations", button("primary", "Invite", () => invite(api).then(redraw))),
    el("p.muted", "With a one-time link, a person reads what they agree to and enrols at their own camera."),
    table(columns, await api("GET", "invitations"), "No invitation is open."),
  ];
}
