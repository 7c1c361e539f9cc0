import { counted, el, facts, fill, sentence } from "../dom.js";
import { chart } from "./charts.js";
import { action, button, heading, tag } from "./widgets.js";

const SPANS = {
  "Last 24 hours": { periods: 24, hours: 1 },
  "Last 7 days": { periods: 28, hours: 6 },
  "Last 30 days": { periods: 30, hours: 24 },
};
const attempts = (period) => period.accepted + period.refused + period.undecided;
const tile = (title, figure) => el("div.card", el("span.muted", title), el("strong", figure.toLocaleString()));
const ms = (value) => `${Math.round(value)} ms`;

export async function overview(api) {
  const [tiles, charts, health] = [el("div.tiles"), el("div.columns"), el("div.stack")];
  const { total } = await api("GET", "people", { query: { limit: 1 } });

  async function showActivity({ value }) {
    const periods = await api("GET", "activity", { query: SPANS[value] });
    const sum = (of) => periods.reduce((all, period) => all + of(period), 0);
    const style = SPANS[value].hours === 1 ? { timeStyle: "short" } : { month: "short", day: "numeric" };
    const stamp = ({ start }) => new Date(start).toLocaleString([], style);
    const mean = sum((p) => p.mean_ms * attempts(p)) / sum(attempts);
    fill(tiles, tile("Enrolled", total), tile("Accepted", sum((p) => p.accepted)), tile("Refused", sum((p) => p.refused)), tile("Mean latency", mean ? ms(mean) : "–"));
    const outcomes = [
      ["Accepted", "good", (p) => p.accepted],
      ["Refused", "bad", (p) => p.refused],
      ["No usable face", "warn", (p) => p.undecided],
    ];
    const latencies = [
      ["Mean", "accent", (p) => p.mean_ms],
      ["95th percentile", "accent.faint", (p) => Math.max(p.p95_ms - p.mean_ms, 0)],
    ];
    fill(
      charts,
      chart("Attempts", periods, outcomes, stamp, (p) => `${p.accepted} accepted, ${p.refused} refused, ${p.undecided} undecided`),
      chart("Latency in ms", periods, latencies, stamp, (p) => `mean ${ms(p.mean_ms)}, 95th percentile about ${ms(p.p95_ms)}`),
    );
  }

  function showHealth(stores, sound, ...more) {
    const state = ({ problem }) => (problem ? el("span.bad", sentence(problem)) : tag(sound, "good"));
    fill(health, facts(Object.fromEntries(stores.map((store) => [store.name, state(store)]))), more);
  }

  async function checkShares() {
    const found = await api("GET", "status");
    const about = {
      Method: `${found.method}: ${found.summary}`,
      Model: `${found.model} (${found.model_licence})`,
      Checked: counted(found.templates, "template"),
      "Not ready": found.lacking,
    };
    showHealth(found.stores, "Sound", facts(about));
  }

  const span = el("select", { ariaLabel: "Period", onchange: action(showActivity) }, Object.keys(SPANS).map((text) => new Option(text)));
  await showActivity(span);
  await api("GET", "health").then((stores) => showHealth(stores, "Answering"));
  return [
    heading("Overview", span),
    total === 0 && firstSteps(),
    tiles,
    charts,
    el("section.card.stack", el("h2", "Node health"), health, el("div.row", button("", "Check every share", checkShares))),
  ];
}

function firstSteps() {
  const link = (href, text) => el("a", { href }, text);
  const steps = [
    [link("#invitations", "Invite somebody"), ", or ", link("#upload", "upload photos"), "."],
    [link("#keys", "Make a kiosk"), ", and open its link on a device with a camera."],
    ["Sign in there, then find it in the ", link("#audit", "audit trail"), "."],
  ];
  return el("section.card.stack", el("h2", "First steps"), el("ol.start", steps.map((step) => el("li", step))));
}
