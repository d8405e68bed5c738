// The map: the city's own regions and roads, one coloured layer, and marks on top.

import * as maplibre from "./vendor/maplibre-gl/maplibre-gl.mjs";
import { $, el, fill } from "./dom.js";

const collection = (features) => ({ type: "FeatureCollection", features });
export const feature = (geometry, properties = {}) => ({ type: "Feature", geometry, properties });
export const point = (lon, lat) => ({ type: "Point", coordinates: [lon, lat] });

const NONE = "rgba(0, 0, 0, 0)";
const isLine = ["in", "LineString", ["geometry-type"]];
const isPoint = ["in", "Point", ["geometry-type"]];
const rank = ["coalesce", ["get", "rank"], 4];
const fading = ["interpolate", ["linear"], ["zoom"], 12, 0.8, 15, 0.4];
const text = { "text-font": ["sans-serif"], "text-size": 12 };
const halo = { "text-color": "#1c2430", "text-halo-color": "white", "text-halo-width": 1.5 };
const LAYERS = [
  { id: "sea", type: "background", paint: { "background-color": "#dfe6ec" } },
  { id: "land", type: "fill", source: "regions", paint: { "fill-color": "#fafaf7" } },
  { id: "regions", type: "fill", source: "regions", paint: { "fill-color": ["coalesce", ["feature-state", "colour"], NONE], "fill-opacity": fading } },
  { id: "cells", type: "fill", source: "overlay", filter: ["!", isLine], paint: { "fill-color": ["get", "colour"], "fill-opacity": fading } },
  { id: "borders", type: "line", source: "regions", paint: { "line-color": "#8b95a3", "line-width": 0.3 } },
  {
    id: "roads", type: "line", source: "roads", filter: [">=", ["zoom"], ["step", rank, 0, 4, 10, 5, 11]],
    paint: {
      "line-color": "#4a5563", "line-opacity": 0.55,
      "line-width": ["interpolate", ["linear"], ["zoom"], 10, ["step", rank, 1.1, 3, 0.6, 5, 0.25], 16, ["step", rank, 5, 3, 3, 5, 1.5]],
    },
  },
  { id: "stretches", type: "line", source: "overlay", filter: isLine, layout: { "line-cap": "round" }, paint: { "line-color": ["get", "colour"], "line-width": ["interpolate", ["linear"], ["zoom"], 10, 2, 15, 7] } },
  { id: "names", type: "symbol", source: "roads", minzoom: 13.5, layout: { ...text, "text-size": 11, "text-field": ["get", "name"], "symbol-placement": "line" }, paint: halo },
  { id: "halos", type: "line", source: "marks", paint: { "line-color": "white", "line-width": 5 } },
  { id: "links", type: "line", source: "marks", paint: { "line-color": "#1c2430", "line-width": 2 } },
  {
    id: "dots", type: "circle", source: "marks", filter: isPoint,
    paint: { "circle-radius": ["case", ["has", "own"], 9, 5], "circle-color": ["case", ["has", "own"], "#d55e00", "#1c2430"], "circle-stroke-color": "white", "circle-stroke-width": 2 },
  },
  { id: "labels", type: "symbol", source: "marks", filter: isPoint, layout: { ...text, "text-field": ["get", "label"], "text-variable-anchor": ["top", "bottom", "left", "right"], "text-radial-offset": 0.9, "symbol-sort-key": ["case", ["has", "own"], 0, 1] }, paint: halo },
];

export let map;

/** `pick` is called with a longitude and a latitude, on a click or on Enter. */
export async function startMap(regions, credits, pick) {
  const source = (features) => ({ type: "geojson", data: collection(features) });
  const sources = { regions: { ...source(regions), promoteId: "region_id" }, roads: source([]), overlay: source([]), marks: source([]) };
  map = new maplibre.Map({
    container: "map", style: { version: 8, sources, layers: LAYERS },
    bounds: extent(regions), fitBoundsOptions: { padding: 20 }, maxZoom: 18, dragRotate: false, attributionControl: false,
    locale: { "Map.Title": "Map. Arrow keys move it, plus and minus zoom, and Enter explains its middle." },
  });
  map.addControl(new maplibre.NavigationControl({ showCompass: false })).addControl(new maplibre.ScaleControl());
  if (credits) $("side").append(el("p", {}, el("small", {}, `Data: ${credits}`)));
  map.on("click", (event) => pick(...event.lngLat.wrap().toArray()));
  map.getCanvas().addEventListener("keydown", (event) => event.key === "Enter" && pick(...map.getCenter().wrap().toArray()));
  await map.once("style.load");
}

export const draw = (source, features) => map?.getSource(source).setData(collection(features));

/** `colours` is a Map by region id. */
export function paintRegions(colours) {
  map.removeFeatureState({ source: "regions" });
  for (const [id, colour] of colours) map.setFeatureState({ source: "regions", id }, { colour });
}

/** The properties of what a layer has at a position, or within `reach` pixels of it. */
export function featureAt(layer, lon, lat, reach = 0) {
  const { x, y } = map.project([lon, lat]);
  const where = reach ? [[x - reach, y - reach], [x + reach, y + reach]] : [x, y];
  return map.queryRenderedFeatures(where, { layers: [layer] })[0]?.properties;
}

export function frame(features) {
  if (map && features.length) map.fitBounds(extent(features), { padding: Math.min(110, map.getContainer().clientHeight / 5), maxZoom: 15.5, duration: 500 });
}

function extent(features) {
  const bounds = new maplibre.LngLatBounds();
  const visit = (part) => (typeof part[0] === "number" ? bounds.extend(part) : part.forEach(visit));
  features.forEach(({ geometry }) => visit(geometry.coordinates));
  return bounds;
}

/** `entries` are pairs of a colour and its meaning. */
export function legend(title, entries = []) {
  const line = ([colour, meaning]) => el("div", {}, el("i", { style: `background: ${colour}` }), meaning);
  fill($("legend"), el("b", {}, title), entries.map(line));
  $("legend").hidden = !title;
}
