// The API's reference, drawn from /openapi.json.
import { $, el, facts, fill } from "./dom.js";

const COLOURS = { get: "good", post: "accent", put: "warn", delete: "bad" };
const HEADERS = { key: "Authorization: Bearer $KEY", compreface: "x-api-key: $KEY" };
const spec = await (await fetch("/openapi.json")).json();

const resolved = (schema) => (schema.$ref ? spec.components.schemas[schema.$ref.split("/").pop()] : schema);
const prose = (text = "") => text.split("`").map((part, n) => (n % 2 ? el("code", part) : part));

/** A schema, in the manner of TypeScript. */
function shape(given, indent = "") {
  const schema = resolved(given);
  if (schema.anyOf) return schema.anyOf.map((one) => shape(one, indent)).join(" | ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.items) return `${shape(schema.items, indent)}[]`;
  if (schema.additionalProperties?.type) return `{ …: ${shape(schema.additionalProperties, indent)} }`;
  if (!schema.properties) return schema.format === "binary" ? "file" : schema.type;
  const lines = Object.entries(schema.properties).map(([name, field]) => {
    const optional = schema.required?.includes(name) ? "" : "?";
    const about = field.description ? `  // ${field.description}` : "";
    return `${indent}  ${name}${optional}: ${shape(field, `${indent}  `)}${about}\n`;
  });
  return `{\n${lines.join("")}${indent}}`;
}

function curl(method, path, { parameters = [], requestBody, security = [] }) {
  const needed = parameters.filter((p) => p.required && p.in === "query");
  const query = needed.map(({ name }) => `${name}=${name.toUpperCase()}`).join("&");
  const parts = [`curl -X ${method.toUpperCase()} "${location.origin}${path}${query && `?${query}`}"`];
  parts.push(...security.flatMap(Object.keys).map((scheme) => `-H "${HEADERS[scheme]}"`));
  if (requestBody?.content["multipart/form-data"]) parts.push("-F photo=@face.jpg");
  else if (requestBody) {
    const { required = [] } = resolved(requestBody.content["application/json"].schema);
    parts.push(`--json '${JSON.stringify(Object.fromEntries(required.map((name) => [name, name.toUpperCase()])))}'`);
  }
  return parts.join(" \\\n  ");
}

function operation([method, path, found]) {
  const { description, parameters = [], requestBody, responses } = found;
  const [status, reply] = Object.entries(responses)[0];
  const describe = (p) => [el("code", shape(p.schema)), p.required && " required. ", " ", prose(p.description)].flat();
  const section = (title, content) => {
    const schema = Object.values(content ?? {})[0]?.schema;
    return [el("h3", title), schema && el("pre", shape(schema))];
  };
  return el(
    "details.card.operation",
    el("summary", el(`span.tag.${COLOURS[method]}`, method.toUpperCase()), el("code", path), el("span.muted", prose(description))),
    el(
      "div.stack",
      el("pre", curl(method, path, found)),
      parameters.length > 0 && [el("h3", "Parameters"), facts(Object.fromEntries(parameters.map((p) => [p.name, describe(p)])))],
      requestBody && section(`Body: ${Object.keys(requestBody.content).join(", ")}`, requestBody.content),
      section(`Answer: ${status}`, reply.content),
    ),
  );
}

const all = Object.entries(spec.paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, found]) => [method, path, found]));
const groups = [...Map.groupBy(all, ([, , found]) => found.tags[0])];
fill($("nav"), groups.map(([tag], n) => el("a", { href: `#part-${n}` }, tag)));
fill(
  $("main"),
  el("div.row.heading", el("h1", "API reference"), el("a.button", { href: "/openapi.json" }, "openapi.json")),
  el("p", prose(spec.info.description)),
  groups.map(([tag, found], n) => el("section.stack.operations", { id: `part-${n}` }, el("h2", tag), found.map(operation))),
);
