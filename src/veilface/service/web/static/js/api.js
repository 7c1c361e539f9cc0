// Calling the service. The key travels in a header and never in a cookie.

export class Refusal extends Error {
  constructor(status, { reason, message }) {
    super(message ?? "the service cannot be reached; try again");
    Object.assign(this, { status, reason });
  }
}

/** Returns `api(method, path, {query, json, photos, fields})` for this key. */
export function client(key) {
  return async (method, path, { query = {}, json, photos, fields = [] } = {}) => {
    const headers = { Authorization: `Bearer ${encodeURIComponent(key)}` };
    const given = Object.entries(query).filter(([, value]) => value || value === 0);
    let body;
    if (json) {
      headers["Content-Type"] = "application/json";
      body = JSON.stringify(json);
    } else if (photos) {
      body = new FormData();
      for (const [n, photo] of [...photos].entries()) body.append("photo", photo, photo.name ?? `photo ${n + 1}`);
      for (const field of fields) body.append(...field);
    }
    const url = `/v1/${path}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
    const reply = await fetch(url, { method, headers, body }).catch(() => null);
    if (!reply?.ok) throw new Refusal(reply?.status, (await reply?.json().catch(() => null)) ?? {});
    if (reply.status === 204) return null;
    return reply.headers.get("Content-Type") === "application/json" ? reply.json() : reply.blob();
  };
}

/** Take `#name=secret` out of the address bar. */
export function takeSecret(name) {
  const secret = new URLSearchParams(location.hash.slice(1)).get(name);
  if (secret) history.replaceState(null, "", location.pathname + location.search);
  return secret;
}

/** If this page was opened by a one-time link, keep the key that it stands for. */
export async function openLink(storedAs) {
  const link = takeSecret("link");
  if (link) localStorage.setItem(storedAs, (await client(link)("POST", "key")).secret);
}
