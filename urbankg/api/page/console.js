// The Cypher view. A result shows as a table, as a graph or on the map.

import { api } from "./api.js";
import { diagram } from "./diagram.js";
import { $, el, empty, fill, load, options, shortTime, table } from "./dom.js";
import { draw, feature, frame } from "./map.js";
import { openTab } from "./tabs.js";

const [MAX_ROWS, MAX_NODES] = [500, 150];
const EXAMPLES = {
  "The busiest places": "MATCH (p:Place) WHERE p.visits > 0\nRETURN p.name AS name, p.visits AS visits, p.location AS location\nORDER BY visits DESC LIMIT 25",
  "A region and its neighbours": "MATCH (r:Region) WITH r ORDER BY COUNT { (r)<-[:IN_REGION]-(:Place) } DESC LIMIT 1\nMATCH path = (r)-[:HAS_NEIGHBOUR_REGION]->(:Region)-[:HAS_REGION_TYPE]->{0,1}()\nRETURN path",
  "The junctions with the most crashes": "MATCH (c:Crash)-[:AT_JUNCTION]->(j:Junction)\nRETURN j.location AS location, count(c) AS crashes\nORDER BY crashes DESC LIMIT 25",
  "The largest chains": "MATCH (p:Place)-[:HAS_BRAND]->(b:Brand)\nRETURN b.name AS brand, count(p) AS stores\nORDER BY stores DESC LIMIT 25",
  "What the graph holds": "MATCH (n) UNWIND labels(n) AS label\nRETURN label, count(*) AS nodes ORDER BY nodes DESC",
};
let form = "Table";

export function startConsole() {
  fill($("examples"), options(Object.keys(EXAMPLES)));
  ($("examples").onchange = () => ($("query").value = EXAMPLES[$("examples").value]))();
  $("run").onclick = () => runQuery($("query").value);
  $("query").onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && $("run").click();
}

export function runQuery(query) {
  $("query").value = query;
  if ($("console").hidden) (openTab("console"), $("query").focus());
  load($("rows"), "Running…", () => api("/v1/cypher", { query }), show);
}

function show({ columns, rows }) {
  draw("marks", []);
  if (!rows.length) return empty("The query returned no rows.");
  const target = el("div");
  const forms = { Table: () => asTable(columns, rows), Graph: () => asGraph(rows), Map: () => asMap(rows) };
  const choose = (name) => fill(target, forms[(form = name)]());
  const choice = (name) => el("label", {}, el("input", { type: "radio", name: "form", checked: name === form, onchange: () => choose(name) }), ` ${name}`);
  choose(form);
  return [el("fieldset", { className: "choices three" }, el("legend", {}, `${rows.length.toLocaleString("en")} ${rows.length > 1 ? "rows" : "row"}`), Object.keys(forms).map(choice)), target];
}

const isNode = (value) => Array.isArray(value?.labels) && value.properties;
const isEdge = (value) => value?.type && value.start && value.end;
const isPoint = (value) => value?.type === "Point" && Math.abs(value.coordinates?.[0]) <= 180 && Math.abs(value.coordinates[1]) <= 90;
const nameOf = ({ properties, labels }) => shortTime(String(properties.name ?? properties.time ?? properties.uid?.split(":")[0] ?? labels[0] ?? ""));
const within = (value) => (value && typeof value === "object" ? [value, ...Object.values(value).flatMap(within)] : []);

function brief(value) {
  if (value === null || typeof value !== "object") return String(value ?? "");
  if (isNode(value)) return `(${nameOf(value)})`;
  if (isPoint(value)) return value.coordinates.map((degrees) => degrees.toFixed(5)).join(", ");
  return value.nodes && value.text ? String(value.text) : JSON.stringify(value);
}

function asTable(columns, rows) {
  const cells = rows.slice(0, MAX_ROWS).map((row) => columns.map((column) => brief(row[column]).slice(0, 400)));
  return [table(columns, cells), rows.length > MAX_ROWS && empty(`The first ${MAX_ROWS} rows are shown.`)];
}

function asGraph(rows) {
  const parts = within(rows);
  const nodes = new Map(parts.filter(isNode).map((node) => [node.id, node]));
  if (!nodes.size) return empty("The result has no nodes. Return nodes or paths to see a graph.");
  const shown = [...nodes].slice(0, MAX_NODES).map(([id, node]) => ({ id, kind: id.split(":")[0], label: nameOf(node) }));
  const ids = new Set(shown.map((node) => node.id));
  const edges = parts.filter((part) => isEdge(part) && ids.has(part.start) && ids.has(part.end));
  const links = edges.map((edge) => ({ source: edge.start, target: edge.end, label: edge.type, directed: true }));
  return [diagram(shown, links), nodes.size > MAX_NODES && empty(`The first ${MAX_NODES} of ${nodes.size} nodes are shown.`)];
}

function asMap(rows) {
  const position = (node) => (isPoint(node?.properties?.location) ? node.properties.location : null);
  const marks = rows.flatMap((row) => {
    const label = Object.values(row).filter((value) => value !== null && typeof value !== "object").slice(0, 2).join(": ");
    const parts = within(row);
    const nodes = parts.filter((part) => isNode(part) && position(part));
    const loose = parts.filter((part) => isPoint(part) && !nodes.some((node) => position(node) === part));
    const lines = parts.filter((part) => Array.isArray(part.nodes)).map((path) => path.nodes.map(position).filter(Boolean).map((at) => at.coordinates));
    return [
      ...lines.filter((line) => line.length > 1).map((coordinates) => feature({ type: "LineString", coordinates })),
      ...nodes.map((node) => feature(position(node), { label: nameOf(node) })),
      ...loose.map((at) => feature(at, { label })),
    ];
  });
  draw("marks", marks);
  frame(marks);
  return empty(marks.length ? "The result is on the map." : "The result has no positions. Return nodes, paths or a `location`.");
}
