import { client, openLink, takeSecret } from "./api.js";
import { openCamera } from "./camera.js";
import { $, el, fill, pause, sentence } from "./dom.js";

const FRAME_MS = 100;
const SCAN_MS = 30_000;
const RETRY_MS = 30_000;
const RESULT_MS = 8000;
const REFUSALS = {
  no_match: "Not recognised",
  ambiguous: "Please sign in by name",
  not_allowed: "Not allowed here",
  locked: "Too many attempts",
  not_live: "That did not pass",
};
const form = $("#begin");
let api, camera;
let screen = 0; // Work that finds this changed was cancelled.

function show(state, title, detail = "", back = "") {
  $("#stage").dataset.state = state;
  for (const [node, text] of [[$("#title"), title], [$("#detail"), detail], [$("#back"), back]]) {
    if (node.textContent !== text) node.textContent = text; // Or a screen reader would repeat it.
  }
  form.hidden = state !== "idle";
  $("#back").hidden = !back;
  if (back) $("#back").focus();
  fill($("#steps"));
}

function idle() {
  screen++;
  form.reset();
  $("details").open = false;
  show("idle", "Sign in with your face", "You will be asked to turn your head a few times.");
  $("#start").focus();
}

function showStep({ pose, prompt, coaching, number, steps }) {
  show(pose, prompt, coaching ? sentence(coaching) : "", "Cancel");
  const kind = (n) => (n < number ? "done" : n === number ? "now" : "");
  fill($("#steps"), Array.from({ length: steps }, (_, n) => el(`li.${kind(n + 1)}`)));
}

function showAnswer({ accepted, person, reason, message }) {
  if (accepted) show("accepted", `Welcome, ${person}`, "", "Done");
  else if (reason in REFUSALS) show("refused", REFUSALS[reason], sentence(message), "Try again");
  else show("undecided", "Could not tell", sentence(message), "Try again");
}

/** Send the newest frame. A busy service has not used it, so that is no failure. */
async function send(path, side, fields) {
  const call = api("POST", path, { photos: [await camera.frame(side)], fields });
  const patient = call.catch((error) => (error.reason === "busy" ? null : Promise.reject(error)));
  return (await Promise.all([patient, pause(FRAME_MS)]))[0];
}

async function scanKey(current) {
  show("scanning", "Show your key", "Hold its QR code up to the camera.", "Cancel");
  for (const end = Date.now() + SCAN_MS; current() && Date.now() < end; ) {
    const key = (await send("scans", 1280))?.key;
    if (key) return key;
  }
  throw new Error("no key could be read; hold it closer, and keep it still");
}

async function attempt(withKey) {
  const mine = ++screen;
  const current = () => mine === screen;
  const { name, resource } = form.elements;
  const json = { name: name.value.trim() || null, resource: resource.value || null };
  try {
    if (withKey) json.key = await scanKey(current);
    let progress = await api("POST", "challenges", { json });
    while (progress.step && current()) {
      showStep(progress.step);
      progress = (await send("challenges/frames", 640, [["token", progress.step.token]])) ?? progress;
    }
    if (!current()) return;
    showAnswer(progress.answer);
    if (progress.return_to) {
      sessionStorage.removeItem("visit");
      return location.replace(progress.return_to);
    }
  } catch (error) {
    if (!current()) return;
    if (error.status === 401) return stop(error);
    showAnswer(error);
  }
  await pause(RESULT_MS);
  if (current()) idle();
}

function stop(error) {
  camera?.close();
  if (error.status !== 401) setTimeout(() => location.reload(), RETRY_MS);
  if (error.status !== 401) show("stopped", "Sign-in cannot start", sentence(error.message));
  else if (sessionStorage.getItem("visit")) show("stopped", "This page has expired", "Go back, and start again.");
  else show("stopped", "This kiosk is not set up", "In the admin console, choose Keys, then New kiosk, and open its link here. A link works once.");
}

async function start() {
  const visit = takeSecret("visit");
  if (visit) sessionStorage.setItem("visit", visit);
  else if (location.hash) sessionStorage.removeItem("visit");
  // A kiosk may start on its spent link for ever.
  await openLink("kiosk").catch((error) => localStorage.getItem("kiosk") || Promise.reject(error));
  api = client(sessionStorage.getItem("visit") ?? localStorage.getItem("kiosk"));
  const { resources, role } = await api("GET", "key");
  fill(form.elements.resource, resources.map((resource) => new Option(resource, resource)));
  $("#resources").hidden = resources.length < 2;
  $("#by-name").hidden = role === "visitor";
  fill($("#place"), resources[0]).hidden = resources.length !== 1;
  camera = await openCamera($("video"));
  idle();
}

form.onsubmit = (event) => {
  event.preventDefault();
  attempt(false);
};
$(".viewer").onclick = () => form.hidden || attempt(false);
$("#scan").onclick = () => attempt(true);
$("#back").onclick = idle;
window.onhashchange = () => location.reload();
start().catch(stop);
