// The map's four layers. `fetch` gets a layer's data, and `show` draws it and returns what goes
// in the panel. `explain` gets and returns the answer for one position.

import { api, features, liveModels } from "./api.js";
import { $, button, el, empty, fill, note, number, options, percent, range, shortTime, table } from "./dom.js";
import { draw, feature, featureAt, frame, legend, paintRegions } from "./map.js";
import { cypherBox, origin, reasonList } from "./reasons.js";
import { GREENS, GREY, REDS, classes } from "./scales.js";

const LEADERS = 8;
const DAY = 86_400_000;
const notReady = (message) => Object.assign(new Error(message), { status: 409 });
const headline = (figure, rest) => el("p", {}, el("span", { className: "figure" }, figure), rest);
const caveat = () => el("p", {}, el("small", {}, "These are the model's reasons, and no claim of cause."));

/** `view` has the city's `regions` by id, and can `reload` the layer and `ask` about a position. */
function leadingRegions(view, title, values, format) {
  const best = [...values].sort((a, b) => b[1] - a[1]).slice(0, LEADERS);
  const visit = (id) => {
    const region = view.regions.get(id);
    frame([region]);
    view.ask(region.properties.longitude, region.properties.latitude, region.properties);
  };
  return [el("h3", {}, title), table(["Region", ""], best.map(([id, value]) => [button(id, () => visit(id), "link"), format(value)]))];
}

const paint = (values, scale) => paintRegions(new Map([...values].map(([id, value]) => [id, scale.colour(value)])));

const sites = {
  category: null,
  async fetch() {
    const names = (await liveModels("sites")).map((model) => model.category).sort();
    if (!names.length) throw notReady('No site model has been trained. Run `urbankg sites train --category "Coffee Shop"`.');
    if (!names.includes(this.category)) this.category = names[0];
    return { names, ...(await api(`/v1/sites/scores?${new URLSearchParams({ category: this.category })}`)) };
  },
  show({ names, meaning, scores }, view) {
    const choose = el("select", { onchange: () => ((this.category = choose.value), view.reload()) }, options(names));
    choose.value = this.category;
    fill($("controls"), el("label", {}, "Category ", choose));
    const values = Object.entries(scores);
    const scale = classes(Object.values(scores), GREENS, number);
    paint(values, scale);
    legend(`${this.category}: ${meaning}`, scale.entries);
    return leadingRegions(view, "The best regions", values, number);
  },
  async explain(lon, lat) {
    const why = await api("/v1/sites/explain", { category: this.category, lon, lat });
    return () => [
      el("h2", {}, `${why.category} at ${lat.toFixed(5)}, ${lon.toFixed(5)}`),
      headline(number(why.score), why.meaning),
      why.low !== null && el("p", {}, `80% range: ${range(why.low, why.high)}`),
      why.unusual && note("This site is unlike those that the model learnt from."),
      el("h3", {}, "Why"),
      why.low !== null && el("p", {}, `A store of its kind on an average site has ${number(Math.expm1(why.baseline))}. Here:`),
      reasonList(why.reasons, origin(lon, lat)),
      why.left_out.length > 0 && note(`Not counted, as the new store would replace them: ${why.left_out.map((place) => place.name ?? place.uid).join(", ")}`),
      caveat(),
      why.comparable.length > 0 && [el("h3", {}, "Stores in similar surroundings"), table(["Store", why.target], why.comparable.map((store) => [store.name ?? store.uid, number(store.value)]))],
    ];
  },
};

const crashes = {
  day: null,
  hour: 17,
  async fetch() {
    const { last_day: last } = await api("/v1/crashes/model");
    const isRecent = Date.now() - Date.parse(last) < 180 * DAY;
    this.day ??= isRecent ? new Date().toLocaleDateString("sv") : new Date(Date.parse(last) + DAY).toISOString().slice(0, 10);
    this.lastDay = new Date(Date.parse(last) + 180 * DAY).toISOString().slice(0, 10);
    return api("/v1/crashes/forecast", { start: `${this.day}T00:00`, hours: 24 }).catch((error) => {
      this.day = null;
      throw Object.assign(error, { status: null });
    });
  },
  show({ regions, hours, notes }, view) {
    const scale = classes(hours.flatMap((hour) => hour.probability), REDS, percent, [0.5, 0.75, 0.9, 0.98]);
    const [leaders, clock] = [el("div"), el("b")];
    const slide = () => {
      const { time, probability } = hours[(this.hour = slider.valueAsNumber)];
      const values = regions.map((id, i) => [id, probability[i]]);
      [this.time, clock.textContent, slider.ariaValueText] = [time, time.slice(11, 16), time.slice(11, 16)];
      paint(values, scale);
      fill(leaders, leadingRegions(view, `The riskiest regions at ${clock.textContent}`, values, percent));
    };
    const slider = el("input", { type: "range", min: 0, max: 23, value: this.hour, oninput: slide, onchange: view.askAgain });
    const day = el("input", { type: "date", value: this.day, required: true, max: this.lastDay });
    const go = button("Go", () => day.reportValidity() && ((this.day = day.value), view.reload()));
    fill($("controls"), el("label", {}, "Day ", day), go, el("label", {}, "Hour ", clock, slider));
    legend("Chance of a crash in the hour", scale.entries);
    slide();
    return [leaders, notes.map(note)];
  },
  async explain(lon, lat, region = featureAt("land", lon, lat)) {
    if (!region) return () => empty("That is outside the city.");
    const why = await api("/v1/crashes/explain", { region: region.region_id, time: this.time });
    const here = origin(lon, lat);
    return () => [
      el("h2", {}, `Region ${why.region_id}, ${shortTime(why.time)}`),
      headline(percent(why.probability), ["chance of a crash in that hour ", why.alert && el("span", { className: "badge warn" }, "Alert")]),
      el("h3", {}, "Why here"),
      reasonList(why.here, here),
      el("h3", {}, "Why now"),
      reasonList(why.now, here, false),
      caveat(),
    ];
  },
};

const network = {
  fetch: () => features("/v1/crashes/network"),
  show(stretches, view) {
    const density = ({ expected_cost: cost, metres }) => (1000 * cost) / metres;
    const scale = classes(stretches.map((stretch) => density(stretch.properties)), REDS.slice(1), number, [0.5, 0.75, 0.9]);
    draw("overlay", stretches.map(({ geometry, properties }) => feature(geometry, { ...properties, colour: scale.colour(density(properties)) })));
    legend("Expected crashes a km and year, weighted by severity", scale.entries);
    const visit = (stretch) => {
      frame([stretch]);
      view.ask(...stretch.geometry.coordinates[stretch.geometry.coordinates.length >> 1][0], stretch.properties);
    };
    const row = (stretch) => [button(stretch.properties.name ?? "Unnamed street", () => visit(stretch), "link"), number(stretch.properties.metres / 1000), number(stretch.properties.expected)];
    return [el("h3", {}, "The streets to fix first"), table(["Street", "km", "Crashes a year"], stretches.slice(0, LEADERS).map(row))];
  },
  async explain(lon, lat, street = featureAt("stretches", lon, lat, 8)) {
    if (!street) return () => empty("No street of the network is there.");
    const here = `point({longitude: ${lon.toFixed(6)}, latitude: ${lat.toFixed(6)}})`;
    return () => [
      el("h2", {}, `No. ${street.rank}: ${street.name ?? "an unnamed street"}`),
      headline(number(street.expected), `crashes to expect a year, on ${number(street.metres / 1000)} km`),
      el("p", {}, `Streets like it have ${number(street.predicted)} a year. That is weighed against its own record, of ${number(street.observed)} in all the days loaded.`),
      el("h3", {}, "The crashes within 150 m"),
      cypherBox(`MATCH path = (c:Crash)-[:ON_ROAD]->(:RoadSegment) WHERE point.distance(c.location, ${here}) <= 150 RETURN path LIMIT 100`),
    ];
  },
};

const imagery = {
  async fetch() {
    const cells = await features("/v1/imagery/cells");
    if (!cells.length) throw notReady("The graph has no image cells. Run `urbankg imagery train`, and then `urbankg imagery infer`.");
    return cells;
  },
  show(cells) {
    const names = new Map(cells.filter(({ properties }) => properties.class).map(({ properties }) => [properties.class, properties.class_name]));
    const top = Math.max(2, ...names.keys());
    const colour = (rank) => (rank ? GREENS[Math.round((4 * (rank - 1)) / (top - 1))] : GREY);
    draw("overlay", cells.map(({ geometry, properties }) => feature(geometry, { ...properties, colour: colour(properties.class) })));
    const entries = [...names].sort((a, b) => b[0] - a[0]).map(([rank, name]) => [colour(rank), name.split(" inferred ")[0]]);
    const target = [...names.values()][0]?.split(" inferred ")[1] ?? "classes";
    legend(`Inferred ${target}`, [...entries, ...(cells.some(({ properties }) => !properties.class) ? [[GREY, "uninhabited"]] : [])]);
    return el("p", {}, el("small", {}, `${cells.length.toLocaleString("en")} cells. These are a model's estimates, not a census.`));
  },
  async explain(lon, lat) {
    const cell = featureAt("cells", lon, lat);
    if (!cell) return () => empty("No image cell is there.");
    return () => [
      el("h2", {}, cell.class ? `Class ${cell.class}: ${cell.class_name}` : "Uninhabited"),
      cell.class && headline(number(cell.ratio), `80% range: ${range(cell.ratio_low, cell.ratio_high)}`),
      el("p", {}, `From ${cell.basis}.`),
      cell.unusual && note("This imagery is unlike what the model learnt from."),
      cypherBox(`MATCH path = (:UrbanKG {uid: ${JSON.stringify(cell.uid)}})-[:HAS_IMAGE_CLASS|OVERLAPS]->() RETURN path`),
    ];
  },
};

export const LAYERS = { sites, crashes, network, imagery };
