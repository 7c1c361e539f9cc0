// Building pages from nodes. Text is only ever appended as text, so no name can become markup.

export const $ = (selector) => document.querySelector(selector);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const sentence = (text) => text.replace(/^./, (c) => c.toUpperCase()).replace(/(?<![.?!])$/, ".");
export const counted = (n, one, several = `${one}s`) => `${n.toLocaleString()} ${n === 1 ? one : several}`;

/** `el("a.button", {href}, "text", node)`. Children that are null or false are left out. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  if (rest[0]?.constructor === Object) Object.assign(node, rest.shift());
  return fill(node, ...rest);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
  return node;
}

export function when(iso, style = { dateStyle: "medium", timeStyle: "short" }) {
  const text = iso && new Date(iso).toLocaleString([], style);
  return text && el("time", { dateTime: iso }, text);
}

export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value || value === 0);
  return el("dl", known.map(([term, value]) => [el("dt", term), el("dd", value)]));
}

/** Show one of a page's sections, and move the keyboard there. */
export function reveal(id) {
  for (const section of document.querySelectorAll("main > .card")) section.hidden = section.id !== id;
  $(`#${id} h1`)?.focus();
}

export function copyable(text, ariaLabel) {
  const field = el("input", { value: text, readOnly: true, ariaLabel, onfocus: () => field.select() });
  const copy = async ({ target }) => {
    await navigator.clipboard.writeText(text);
    target.textContent = "Copied";
  };
  return el("div.copy", field, el("button", { type: "button", onclick: copy }, "Copy"));
}

/** A handler that runs one at a time, marks its element busy, and passes on any error's message. */
export function handler(work, complain) {
  return async (event) => {
    event.preventDefault();
    const node = event.currentTarget;
    if (node.ariaBusy === "true") return;
    node.ariaBusy = "true";
    try {
      await work(node);
    } catch (error) {
      complain(sentence(error.message));
    } finally {
      node.ariaBusy = null;
    }
  };
}

/** A modal form. Resolves to what `submit` gave, or to undefined if it was dismissed. */
export function ask({ title, body, action = "Done", danger, submit }) {
  return new Promise((resolve) => {
    const problem = el("p.problem", { role: "alert" });
    const finish = async (form) => {
      resolve((await submit?.(form.elements)) ?? true);
      dialog.close();
    };
    const cancel = submit && el("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
    const buttons = el("div.row", cancel, el(`button.primary.${danger ? "danger" : ""}`, action));
    const onsubmit = handler(finish, (message) => fill(problem, message));
    const form = el("form.stack", { onsubmit }, el("h2", title), body, problem, buttons);
    const dialog = el("dialog.card", { ariaLabel: title }, form);
    dialog.onclose = () => {
      dialog.remove();
      resolve();
    };
    document.body.append(dialog);
    dialog.showModal();
  });
}
