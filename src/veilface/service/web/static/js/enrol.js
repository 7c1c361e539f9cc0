import { client } from "./api.js";
import { openCamera } from "./camera.js";
import { $, copyable, fill, handler, pause, reveal, sentence } from "./dom.js";

const POSES = ["Look at the camera", "Turn very slightly to your left", "Now very slightly to your right"];
const POSE_MS = 1200;
const api = client(location.hash.slice(1));
const complain = (message) => fill($("#problem"), message).scrollIntoView({ block: "nearest" });
let offer, camera;

async function readOffer() {
  offer = await api("GET", "invitation");
  fill($("#name"), offer.invitation.name);
  fill($("#wording"), offer.wording);
  $("#consent").reset();
  reveal("consent");
}

async function agree() {
  complain("");
  reveal("capture");
  camera ??= await openCamera($("video"));
  $("#shoot").disabled = false;
}

async function shoot() {
  complain("");
  const photos = [];
  for (const pose of POSES) {
    fill($("#hint"), `${photos.length + 1} of ${POSES.length}: ${pose}`);
    await pause(POSE_MS);
    photos.push(await camera.frame(1280));
  }
  await enrol(photos);
}

async function enrol(photos) {
  fill($("#hint"), "Enrolling…");
  try {
    showReceipt(await api("POST", "invitation", { photos, fields: [["consent", offer.fingerprint]] }));
  } catch (error) {
    fill($("#hint"), "That did not work.");
    $("#files").value = "";
    if (error.reason === "no_consent") await readOffer();
    throw error;
  }
}

function showReceipt({ withdrawal_link, key_png }) {
  camera?.close();
  complain("");
  if (key_png) {
    const bytes = Uint8Array.from(atob(key_png), (c) => c.charCodeAt(0));
    $(".qr").src = $("[download]").href = URL.createObjectURL(new Blob([bytes], { type: "image/png" }));
  }
  $("#personal-key").hidden = !key_png;
  fill($("#withdrawal"), copyable(withdrawal_link, "Withdrawal link"));
  reveal("done");
}

$("#consent").onsubmit = handler(agree, complain);
$("#shoot").onclick = handler(shoot, complain);
$("#choose").onclick = () => $("#files").click();
$("#files").onchange = handler((input) => enrol(input.files), complain);
window.onhashchange = () => location.reload();
readOffer().catch((error) => complain(location.hash ? sentence(error.message) : "Open the whole link that you were sent."));
