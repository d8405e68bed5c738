// A prediction's reasons. The one that is open has its paths on the map, as a graph and as Cypher.

import { runQuery } from "./console.js";
import { diagram } from "./diagram.js";
import { button, el, empty, fill, shortTime } from "./dom.js";
import { draw, feature, frame, point } from "./map.js";

/** A contribution on the log scale, as a factor. */
export function effect(contribution) {
  const up = contribution > 0;
  return el("span", { className: `effect ${up ? "up" : "down"}` }, `${up ? "▲" : "▼"} ×${Math.exp(contribution).toFixed(2)}`);
}

export function cypherBox(cypher) {
  const copy = (event) => navigator.clipboard.writeText(cypher).then(() => (event.target.textContent = "Copied"));
  return [el("pre", {}, cypher), el("div", { className: "row" }, button("Run this query", () => runQuery(cypher)), navigator.clipboard && button("Copy", copy))];
}

export const origin = (lon, lat, label = "Here") => feature(point(lon, lat), { own: true, label });

/** `here` is the feature that was asked about. */
export function reasonList(reasons, here, openFirst = true) {
  return reasons.map((reason, i) => {
    const body = el("div");
    let asked = false;
    const summary = el("summary", { onclick: () => (asked = true) }, effect(reason.contribution), " ", reason.sentence);
    const item = el("details", { name: "reason", open: openFirst && !i }, summary, body);
    item.ontoggle = () => {
      if (!item.isConnected) return;
      if (!item.open) return fill(body);
      const marks = [...pathMarks(reason.paths, here), here];
      draw("marks", marks);
      if (asked) frame(marks);
      fill(body, el("small", {}, `The factor is for the whole topic, “${reason.topic}”, of which this counted most.`), pathDiagram(reason), cypherBox(reason.cypher));
    };
    return item;
  });
}

function pathMarks(paths, here) {
  return paths.flatMap(({ nodes }) => {
    const located = nodes.filter((node) => node.longitude !== null);
    const stops = located.map((node) => feature(point(node.longitude, node.latitude), { label: shortTime(node.name ?? "") }));
    const line = [here, ...stops].map((stop) => stop.geometry.coordinates);
    return stops.length ? [feature({ type: "LineString", coordinates: line }), ...stops] : [];
  });
}

function pathDiagram({ paths, relation_path: route }) {
  if (!paths.length) return empty("The graph has no such path here, and that is the reason.");
  const nodes = paths.flatMap((path) => path.nodes.map((node, i) => ({ id: node.uid, kind: node.kind, label: shortTime(node.name ?? node.kind), column: i + 1 })));
  const edges = paths.flatMap(({ nodes: steps, relationships }) => [
    { source: "here", target: steps[0].uid, label: route.startsWith("NEAR") ? "NEAR" : "" },
    ...relationships.map((label, i) => ({ source: steps[i].uid, target: steps[i + 1].uid, label })),
  ]);
  return diagram([{ id: "here", kind: "", label: "Here", column: 0 }, ...nodes], edges);
}
