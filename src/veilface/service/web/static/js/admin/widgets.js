import { $, ask, copyable, el, fill, handler } from "../dom.js";

const TOAST_MS = 6000;
let toastTimer;

export function toast(message) {
  fill($("#toast"), message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill($("#toast")), TOAST_MS);
}

export const action = (work) => handler(work, toast);
export const button = (kind, text, work, ariaLabel = null) => el(`button.${kind}`, { type: "button", onclick: action(work), ariaLabel }, text);
export const heading = (title, ...buttons) => el("div.row.heading", el("h1", { tabIndex: -1 }, title), el("div.row", buttons));
export const tag = (text, colour = "") => el(`span.tag.${colour}`, text);
export const tags = (texts) => texts.length > 0 && el("div.row", texts.map((text) => tag(text)));
export const listed = (text) => text.split(/[,;]/).map((part) => part.trim()).filter(Boolean);

export const field = (label, properties, hint) => el("label", label, el("input", properties), hint && el("small", hint));
export const check = (label, name, hint) => el("label.check", el("input", { type: "checkbox", name }), label, hint && el("small", hint));
export const nameField = (properties) => field("Name", { name: "name", required: true, maxLength: 200, autocomplete: "off", ...properties });
export const allowField = () => field("Allowed at", { name: "allow", placeholder: "front door, wiki" }, "Doors or applications, with commas between them.");

export function choice(label, properties, options) {
  return el("label", label, el("select", properties, Object.entries(options).map(([value, text]) => new Option(text, value))));
}

/** `columns` maps each title to a function of a row. A column titled "" holds the buttons. */
export function table(columns, rows, whenEmpty) {
  if (!rows.length) return el("p.card.empty", whenEmpty);
  const cell = (row, [title, draw]) => {
    const node = el("td", draw(row));
    node.dataset.label = title;
    return node;
  };
  const head = el("thead", el("tr", Object.keys(columns).map((title) => el("th", { scope: "col" }, title))));
  const body = el("tbody", rows.map((row) => el("tr", Object.entries(columns).map((column) => cell(row, column)))));
  return el("div.card.listing", el("table", head, body));
}

export function showOnce(title, about, secret) {
  return ask({ title, body: [el("p", about), copyable(secret, title)] });
}

export function confirmed(title, about, action, submit) {
  return ask({ title, body: el("p", about), action, danger: true, submit });
}
