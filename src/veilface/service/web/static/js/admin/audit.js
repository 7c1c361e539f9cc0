import { counted, el, fill, when } from "../dom.js";
import { action, button, field, heading, table, tag, toast } from "./widgets.js";

const PAGE = 50;
const COLOURS = { match: "good", no_match: "bad", ambiguous: "bad", not_allowed: "bad", not_live: "bad", locked: "bad", refused: "bad", unavailable: "warn" };
const COLUMNS = {
  Time: (entry) => when(entry.time, { dateStyle: "medium", timeStyle: "medium" }),
  Event: (entry) => entry.event,
  Outcome: (entry) => tag(entry.outcome, COLOURS[entry.outcome]),
  Person: (entry) => (entry.person ? el("bdi", entry.person) : entry.person_id && el("span.muted", { title: entry.person_id }, "erased")),
  Resource: (entry) => entry.resource,
  Station: (entry) => entry.edge,
};

export async function audit(api) {
  const list = el("div.stack");
  const verdict = el("p.problem", { role: "alert" });

  function filters() {
    const { since, until, ...texts } = Object.fromEntries(new FormData(form));
    const moment = (day, time) => day && new Date(`${day}T${time}`).toISOString();
    return { ...texts, since: moment(since, "00:00"), until: moment(until, "23:59:59.999") };
  }

  async function load(query = filters(), shown = []) {
    const page = await api("GET", "audit", { query: { ...query, before: shown.at(-1)?.number, limit: PAGE } });
    const entries = [...shown, ...page];
    const more = page.length === PAGE && el("div.row", button("", "Show older entries", () => load(query, entries)));
    fill(list, table(COLUMNS, entries, "No entry fits."), more);
  }

  async function exportCsv() {
    const href = URL.createObjectURL(await api("GET", "audit.csv", { query: filters() }));
    el("a", { href, download: "audit.csv" }).click();
    URL.revokeObjectURL(href);
  }

  async function checkChain() {
    const intact = ({ entries }) => toast(`The trail is intact: ${counted(entries, "entry", "entries")}.`);
    await api("POST", "audit/check").then(intact, (error) => fill(verdict, error.message));
  }

  const form = el(
    "form.card.filters",
    { onsubmit: action(() => load()) },
    field("Person", { name: "name" }),
    field("Event", { name: "event", placeholder: "identify" }),
    field("Outcome", { name: "outcome", placeholder: "no_match" }),
    field("Resource", { name: "resource" }),
    field("From", { name: "since", type: "date" }),
    field("To", { name: "until", type: "date" }),
    el("button", "Filter"),
  );
  await load().catch((error) => fill(verdict, error.message));
  return [heading("Audit trail", button("", "Check the chain", checkChain), button("primary", "Export CSV", exportCsv)), verdict, form, list];
}
