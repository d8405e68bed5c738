// Nodes and relationships as a small diagram.

import { el } from "./dom.js";

const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#767676"];
const STYLE = [
  {
    selector: "node",
    style: { label: "data(label)", "background-color": "data(colour)", width: 16, height: 16, "font-size": 10, "text-wrap": "wrap", "text-max-width": 130, "text-valign": "bottom", "text-margin-y": 2 },
  },
  {
    selector: "edge",
    style: { label: "data(label)", width: 1, "line-color": "#8b95a3", "curve-style": "bezier", "font-size": 7, color: "#55606e", "text-rotation": "autorotate", "text-background-color": "white", "text-background-opacity": 1 },
  },
  { selector: "edge[?directed]", style: { "target-arrow-shape": "triangle" } },
];
const FREE = { name: "cose", animate: false, padding: 12, nodeDimensionsIncludeLabels: true, idealEdgeLength: () => 130, nodeRepulsion: () => 40_000 };
const drawn = new Set();

/** `nodes` have `id`, `label`, `kind` and perhaps a `column`; `edges` have `source`, `target` and `label`. */
export function diagram(nodes, edges) {
  const box = el("div", { className: "graph", role: "img", ariaLabel: `A graph of ${nodes.map((node) => node.label).slice(0, 20).join(", ")}` });
  const kinds = [...new Set(nodes.map((node) => node.kind))];
  const unique = (items) => [...new Map(items.map((data) => [data.id, { data }])).values()];
  const elements = unique([
    ...nodes.map((node) => ({ ...node, colour: COLOURS[kinds.indexOf(node.kind) % COLOURS.length] })),
    ...edges.map((edge) => ({ ...edge, id: JSON.stringify([edge.source, edge.label, edge.target]) })),
  ]);
  import("./vendor/cytoscape/cytoscape.esm.min.mjs").then(({ default: cytoscape }) => {
    for (const old of drawn) if (!old.container().isConnected) drawn.delete(old) && old.destroy();
    const layout = nodes[0].column === undefined ? FREE : inColumns(elements.filter(({ data }) => !data.source));
    if (box.isConnected) drawn.add(cytoscape({ container: box, elements, style: STYLE, layout, maxZoom: 1.2, userZoomingEnabled: nodes.length > 20 }));
  });
  return box;
}

function inColumns(nodes) {
  const positions = {};
  for (const column of new Set(nodes.map(({ data }) => data.column))) {
    const stacked = nodes.filter(({ data }) => data.column === column);
    stacked.forEach(({ data }, i) => (positions[data.id] = { x: 175 * column, y: 44 * (i - stacked.length / 2) }));
  }
  return { name: "preset", positions, padding: 8 };
}
