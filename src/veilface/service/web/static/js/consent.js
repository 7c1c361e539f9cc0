import { client } from "./api.js";
import { $, ask, el, facts, fill, reveal, sentence, when } from "./dom.js";

const api = client(location.hash.slice(1));

async function showHeld() {
  const { person, consented, wording } = await api("GET", "consent");
  const held = {
    Name: person.name,
    "Allowed at": person.allow.join(", ") || "Nowhere yet",
    "Face templates": person.templates,
    "Personal key": person.keyed && "Needed at each sign-in",
    "You agreed": when(consented),
  };
  fill($("#facts"), facts(held));
  fill($("#wording"), wording);
  reveal("held");
}

$("#withdraw").onclick = async () => {
  const erased = await ask({
    title: "Withdraw your consent?",
    body: el("p", "You are erased at once. To sign in with your face again, you would need a new invitation."),
    action: "Erase me",
    danger: true,
    submit: () => api("DELETE", "consent"),
  });
  if (erased) reveal("erased");
};
window.onhashchange = () => location.reload();
showHeld().catch((error) => fill($("#problem"), location.hash ? sentence(error.message) : "Open the whole link that you were given."));
