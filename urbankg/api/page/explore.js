// The Explore view: one layer at a time, and the answer for the position last picked.

import { $, button, clear, el, empty, fill, load } from "./dom.js";
import { LAYERS } from "./layers.js";
import { draw, legend, paintRegions } from "./map.js";
import { origin } from "./reasons.js";

const chosen = () => LAYERS[document.querySelector("[name=layer]:checked").value];
const view = { regions: null, reload, ask, askAgain: () => picked && ask(...picked) };
let [shown, picked] = [null, null];

export function startExplore(regions) {
  view.regions = new Map(regions.map((region) => [region.properties.region_id, region]));
  $("layer").onchange = reload;
  reload();
}

export function reload() {
  if (!view.regions) return;
  const layer = chosen();
  [shown, picked] = [null, null];
  if ($("controls").contains(document.activeElement)) document.querySelector("[name=layer]:checked").focus();
  [$("controls"), $("answer")].forEach(clear);
  ["overlay", "marks"].forEach((source) => draw(source, []));
  paintRegions(new Map());
  legend("");
  load($("leaders"), "Loading the layer…", () => layer.fetch(), (data) => {
    shown = layer;
    hint();
    return layer.show(data, view);
  });
}

function hint() {
  picked = null;
  draw("marks", []);
  fill($("answer"), empty("Click anywhere on the map for the prediction and its reasons. By keyboard, move the map and press Enter."));
}

export function ask(lon, lat, known) {
  if (!shown) return;
  picked = [lon, lat, known];
  draw("marks", [origin(lon, lat)]);
  const close = el("p", {}, button("Clear", hint, "link"));
  load($("answer"), "Working out the reasons…", () => shown.explain(lon, lat, known), (show) => [show(), close]);
}
