// The admin console: signing in, and choosing the view by the address's fragment.
import { client, openLink } from "../api.js";
import { $, el, fill, handler, sentence } from "../dom.js";
import { audit } from "./audit.js";
import { invitations } from "./invitations.js";
import { keys } from "./keys.js";
import { overview } from "./overview.js";
import { people } from "./people.js";
import { settings } from "./settings.js";
import { upload } from "./upload.js";
import { action, field } from "./widgets.js";

const VIEWS = {
  overview: ["Overview", overview],
  people: ["People", people],
  invitations: ["Invitations", invitations],
  upload: ["Bulk upload", upload],
  keys: ["Keys", keys],
  audit: ["Audit trail", audit],
  settings: ["Settings", settings],
};
// A link's key expires by itself. One that was typed in does not, so it goes when the tab does.
const storedKey = () => sessionStorage.getItem("admin") ?? localStorage.getItem("admin");
let drawing = 0;

async function api(...call) {
  try {
    return await client(storedKey())(...call);
  } catch (error) {
    if (error.status === 401) signedOut("Your session has ended.");
    throw error;
  }
}

async function draw() {
  const mine = ++drawing;
  const name = Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "overview";
  for (const link of $("nav").children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  $("nav").hidden = $("#sign-out").hidden = false;
  const focused = document.activeElement;
  const view = await VIEWS[name][1](api, draw).catch((error) => el("p.problem", sentence(error.message)));
  if (mine !== drawing) return;
  const keyboardMovedOn = document.activeElement !== focused;
  fill($("main"), view);
  if (!keyboardMovedOn) $("h1")?.focus();
}

function signedOut(why) {
  drawing++;
  for (const storage of [sessionStorage, localStorage]) storage.removeItem("admin");
  $("nav").hidden = $("#sign-out").hidden = true;
  $("dialog")?.close();
  const problem = el("p.problem", { role: "alert" }, why);
  const signIn = async ({ elements }) => {
    const key = elements.key.value.trim();
    if ((await client(key)("GET", "key")).role !== "admin") throw new Error("this is not an admin key");
    sessionStorage.setItem("admin", key);
    await draw();
  };
  const form = el(
    "form.card.stack.sign-in",
    { onsubmit: handler(signIn, (message) => fill(problem, message)) },
    el("h1", "Admin console"),
    el("p", "For a one-time link, run this on the server:"),
    el("pre", "veilface admin-link"),
    field("Or use an admin key", { name: "key", type: "password", required: true, autocomplete: "current-password" }),
    problem,
    el("button.primary", "Sign in"),
  );
  fill($("main"), form);
}

async function start() {
  try {
    await openLink("admin");
  } catch (error) {
    if (!storedKey()) return signedOut(sentence(error.message));
  }
  return storedKey() ? draw() : signedOut();
}

$("#sign-out").onclick = action(async () => {
  const key = await api("GET", "key");
  if (key.expires) await api("DELETE", `keys/${key.id}`);
  signedOut();
});
fill($("nav"), Object.entries(VIEWS).map(([name, [title]]) => el("a", { href: `#${name}` }, title)));
window.onhashchange = start;
start();
