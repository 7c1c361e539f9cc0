import { counted, el } from "../dom.js";
import { action, button, confirmed, field, heading, toast } from "./widgets.js";

export async function settings(api, redraw) {
  const chosen = await api("GET", "settings");

  async function save({ elements }) {
    const days = elements.days.valueAsNumber || null;
    const put = () => api("PUT", "settings", { json: { retention_days: days, notice: elements.notice.value } });
    const shorter = days && days < (chosen.retention_days ?? Infinity);
    const about = `Whoever was neither enrolled nor accepted in the last ${counted(days ?? 0, "day")} is erased now, and others as their time comes.`;
    const applied = await (shorter ? confirmed("Erase unused people?", about, "Save and erase", put) : put());
    if (!applied) return;
    toast(["Saved.", days && ` Erased ${counted(applied.erased.length, "person", "people")}.`]);
    await redraw();
  }

  async function rotate() {
    await api("POST", "grants/rotate", { json: {} });
    toast("Grants are now signed with a new key.");
  }

  const notice = el("textarea", { name: "notice", rows: 4, maxLength: 4000, value: chosen.notice });
  return [
    heading("Settings"),
    el(
      "form.card.stack",
      { onsubmit: action(save) },
      el("h2", "Retention and consent"),
      field("Erase people after so many days unused", { name: "days", type: "number", min: 1, max: 36500, value: chosen.retention_days ?? "", placeholder: "Never" }, "Counted from their enrolment, or their last accepted sign-in."),
      el("label", "Your notice", notice, el("small", "Added to what invited people agree to. Say who you are, why you do this, and how to reach you.")),
      el("div.row", el("button.primary", "Save")),
    ),
    el(
      "section.card.stack",
      el("h2", "Signing key"),
      el("p", "Applications find the key that signs grants at ", el("a", { href: "/.well-known/jwks.json" }, "/.well-known/jwks.json"), ". Grants already issued stay good when it changes."),
      el("div.row", button("", "Rotate the key", rotate)),
    ),
  ];
}
