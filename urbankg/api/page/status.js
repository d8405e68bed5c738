// The Status view: jobs, models and sources, kept current while it is open.

import { api } from "./api.js";
import { $, button, el, empty, failure, fill, load, number, table } from "./dom.js";

const SECONDS = 2;
const [seen, badge] = [new Map(), (text, warn) => el("span", { className: `badge ${warn ? "warn" : ""}` }, text)];
const when = (time) => (time ? new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "");
let [timer, onSwap] = [null, null];

/** `swapped` is called after the user has changed which model is live. */
export function openStatus(swapped) {
  onSwap = swapped;
  if (!seen.size) ["jobs", "models", "sources"].forEach((id) => fill($(id), el("p", { className: "loading" }, "Loading…")));
  refresh();
}

async function refresh() {
  const refused = await Promise.all([keep("jobs", "/v1/jobs?limit=12", jobs), keep("models", "/v1/models?limit=30", models), keep("sources", "/v1/sources", sources)]);
  clearTimeout(timer);
  if (!$("status").hidden && !refused.includes(true)) timer = setTimeout(refresh, 1000 * SECONDS);
}

/** Draws again only when the answer has changed, and keeps the keyboard's place. True if no key was given. */
async function keep(id, path, show) {
  const answer = await api(path).catch((error) => error);
  const state = answer instanceof Error ? answer.message : JSON.stringify(answer);
  if (seen.get(id) === state) return answer.status === 401;
  const focused = document.activeElement.id;
  seen.set(id, state);
  fill($(id), answer instanceof Error ? failure(answer, refresh) : show(answer));
  if (focused) $(focused)?.focus();
  return answer.status === 401;
}

function action(text, path, done, after = () => {}) {
  const act = () => load($("outcome"), "Asking…", () => api(path, {}), () => (refresh(), after(), empty(done)));
  return Object.assign(button(text, act), { id: path });
}

function jobs({ items }) {
  const row = ({ id, task, arguments: about, state, progress, error }) => {
    const open = state === "queued" || state === "running";
    const [stage, done, total] = (open && progress) || [];
    const bar = stage && [el("small", {}, stage), el("progress", { ariaLabel: stage, ...(total > 1 && { max: total, value: done }) })];
    const made = id.replace(/(....)(..)(..)T(..)(..)(..).*/, "$1-$2-$3T$4:$5:$6Z");
    const name = [task, " ", about.category ?? about.only?.join(", "), el("small", {}, when(made))];
    return [name, [badge(state, state === "failed"), bar, error && el("small", {}, error)], open && action("Cancel", `/v1/jobs/${id}/cancel`, "The job was cancelled.")];
  };
  return items.length ? table(["Job", "State", ""], items.map(row)) : empty("No job has been run yet.");
}

function models({ items }) {
  const row = ({ name, kind, category, trained, live, scores }) => {
    const figures = Object.entries(scores).filter(([, score]) => score !== null).slice(0, 4);
    const use = action("Make live", `/v1/models/${name}/use`, "That model is now live.", onSwap);
    return [[category ?? kind, el("small", {}, when(trained))], figures.map(([what, score]) => el("small", {}, `${what.replaceAll("_", " ")}: ${number(score)}`)), live ? badge("live") : use];
  };
  return items.length ? table(["Model", "Scores on held-out data", ""], items.map(row)) : empty("No model has been trained yet.");
}

function sources({ sources: all, graph }) {
  const row = ({ name, state, rows, loaded, due, error }) => [name, [badge(state, state !== "fresh"), error && el("small", {}, error)], rows?.toLocaleString("en"), [when(loaded), due && el("small", {}, `next: ${when(due)}`)]];
  return [
    el("div", { className: "row" }, `The graph is ${graph}.`, action("Refresh the sources", "/v1/build", "A build has been queued.")),
    all.length ? table(["Source", "State", "Rows", "Loaded"], all.map(row)) : empty("The city file has no sources."),
  ];
}
