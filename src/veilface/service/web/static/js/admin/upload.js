// Bulk upload. The browser groups the files, and enrols each person whole or not at all.
import { counted, el, fill, pause } from "../dom.js";
import { action, allowField, field, heading, listed, table, tag } from "./widgets.js";

const MAX_PHOTOS = 20;
const SIDE_BY_SIDE = 2;
const CLUTTER = /\/(\.|__macosx\/|@eadir\/)|\/(thumbs\.db|desktop\.ini|readme)$|\.(txt|md|rtf|xmp|aae)$/i;

export async function upload(api) {
  const results = el("div.stack");

  async function enrol(name, files, allow) {
    if (!name) return { name: "–", outcome: tag("Left out", "bad"), notes: files.map((f) => `${f.name}: not in a person's sub-folder`) };
    const extra = files.slice(MAX_PHOTOS).map((file) => `${file.name}: over ${MAX_PHOTOS} photos`);
    try {
      const { skipped } = await api("POST", "people", { photos: files.slice(0, MAX_PHOTOS), fields: [["name", name], ...allow] });
      return { name, enrolled: true, outcome: tag("Enrolled", "good"), notes: [...skipped.map((s) => `${s.photo}: ${s.message}`), ...extra] };
    } catch (error) {
      if (error.reason === "busy") return pause(1000).then(() => enrol(name, files, allow));
      if (error.reason === "already_enrolled") return { name, outcome: tag("Enrolled before"), notes: [] };
      return { name, outcome: tag("Left out", "bad"), notes: [error.message] };
    }
  }

  async function run({ elements }) {
    const files = [...elements.folder.files].filter((file) => !CLUTTER.test(file.webkitRelativePath));
    const waiting = [...Map.groupBy(files, (file) => file.webkitRelativePath.split("/").slice(1, -1)[0])];
    const allow = listed(elements.allow.value).map((resource) => ["allow", resource]);
    const progress = el("progress", { max: waiting.length || 1, value: 0, ariaLabel: "Progress" });
    const done = [];
    fill(results, progress);
    const work = async () => {
      while (waiting.length) progress.value = done.push(await enrol(...waiting.shift(), allow));
    };
    await Promise.all(Array.from({ length: SIDE_BY_SIDE }, work));
    done.sort((a, b) => b.notes.length - a.notes.length || a.name.localeCompare(b.name));
    const columns = {
      Name: (row) => el("strong", el("bdi", row.name)),
      Outcome: (row) => row.outcome,
      Notes: (row) => row.notes.length > 0 && el("div", row.notes.map((note) => el("p", note))),
    };
    const summary = `Enrolled ${counted(done.filter((row) => row.enrolled).length, "person", "people")}.`;
    fill(results, el("p", { role: "status" }, summary), table(columns, done, "The folder holds no photos."));
  }

  const form = el(
    "form.card.stack",
    { onsubmit: action(run) },
    el("p", "Choose a folder with a sub-folder for each person, named after them. Get their consent first. Those who are enrolled already are left as they are, so you can run it again."),
    el("pre", "staff/Ada/1.jpg\nstaff/Ada/2.jpg\nstaff/Bob/1.jpg"),
    el("div.columns", field("Folder", { name: "folder", type: "file", webkitdirectory: true, required: true }), allowField()),
    el("div.row", el("button.primary", "Upload")),
  );
  return [heading("Bulk upload"), form, results];
}
