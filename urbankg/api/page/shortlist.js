// The Shortlist view: upload sites, compare a few, and download the ranking.

import { api, liveModels } from "./api.js";
import { $, button, clear, el, empty, fill, load, note, number, options, range, table } from "./dom.js";
import { draw, feature, frame } from "./map.js";
import { effect } from "./reasons.js";

const SHOWN = 200;
const COMPARED = 4;
let marks = [];

export async function openShortlist() {
  const [select, before] = [$("shortlist-category"), $("shortlist-category").value];
  select.onchange = $("shortlist-file").onchange = rank;
  $("shortlist-file").onclick = (event) => (event.target.value = ""); // So that a mended file can be chosen again.
  draw("marks", marks);
  if (marks.length) return;
  load($("ranked"), "Looking for models…", () => liveModels("sites"), (models) => {
    fill(select, options(models.map((model) => model.category).sort()));
    if (before) select.value = before;
    $("shortlist-file").disabled = !models.length;
    return empty(models.length ? "No file has been chosen yet." : "No site model has been trained. Run `urbankg sites train`.");
  });
}

function rank() {
  const [file, category] = [$("shortlist-file").files[0], $("shortlist-category").value];
  if (!file) return;
  const form = file.name.toLowerCase().match(/\.(xlsx|xls|ods)$/)?.[1] ?? "csv";
  clear($("comparison"));
  draw("marks", (marks = []));
  const fetch = () => api(`/v1/sites/shortlist?${new URLSearchParams({ category, form })}`, file);
  load($("ranked"), "Ranking…", fetch, (ranked) => show(ranked, category, file.name));
}

function show({ sites, columns, meaning, notes, csv }, category, fileName) {
  const named = columns.find((column) => /name|address|label/i.test(column)) ?? columns.find((column) => !/^(lon|lng|lat|[xy]$)/i.test(column.trim()));
  const rows = sites.map((site, i) => ({ ...site, label: String(site[named] ?? `Row ${i + 1}`) })).sort((a, b) => (a.rank ?? 1e9) - (b.rank ?? 1e9));
  marks = rows.filter((site) => site.rank).map((site) => feature(site.geometry, { label: `${site.rank}. ${site.label}` }));
  draw("marks", marks);
  frame(marks);

  const picked = new Set();
  const compare = Object.assign(button(`Compare 2 to ${COMPARED}`, () => comparison([...picked], category)), { disabled: true });
  const tick = (site) => (event) => {
    event.target.checked ? picked.add(site) : picked.delete(site);
    compare.disabled = picked.size < 2 || picked.size > COMPARED;
  };
  const row = (site, i) =>
    site.rank
      ? [
          el("input", { type: "checkbox", ariaLabel: `Compare ${site.label}`, onchange: tick(site) }),
          site.rank,
          [button(site.label, () => frame([marks[i]]), "link"), el("small", {}, site.reasons), site.unusual && el("span", { className: "badge warn" }, "Unusual site")],
          [el("b", {}, number(site.score)), el("small", {}, range(site.low, site.high))],
        ]
      : ["", "", [site.label, el("small", {}, `Not scored: ${site.problem}`)], ""];
  return [
    notes.map(note),
    el("div", { className: "row" }, button("Download CSV", () => download(csv, fileName), "primary"), compare),
    el("p", {}, el("small", {}, `The score is ${meaning}.`, rows.length > SHOWN && ` The best ${SHOWN} are listed; the download has all.`)),
    table(["", "Rank", "Site", "Score, 80% range"], rows.slice(0, SHOWN).map(row)),
  ];
}

function comparison(sites, category) {
  const explain = ({ geometry: { coordinates: [lon, lat] } }) => api("/v1/sites/explain", { category, lon, lat, reasons: 12 });
  $("side").scrollTo(0, 0);
  load($("comparison"), "Comparing…", () => Promise.all(sites.map(explain)), (answers) => {
    const reasons = answers.flatMap((answer) => answer.reasons).sort((a, b) => Math.abs(b.contribution) - Math.abs(a.contribution));
    const topics = [...new Set(reasons.map((reason) => reason.topic))].slice(0, 6);
    const cell = (answer, topic) => answer.reasons.filter((reason) => reason.topic === topic).map((reason) => [effect(reason.contribution), el("small", {}, reason.sentence)]);
    const scores = ["Score", ...sites.map((site) => [el("b", {}, number(site.score)), el("small", {}, range(site.low, site.high))])];
    return [el("h2", {}, "Side by side"), table(["", ...sites.map((site) => site.label)], [scores, ...topics.map((topic) => [topic, ...answers.map((answer) => cell(answer, topic))])])];
  });
}

function download(csv, fileName) {
  const href = URL.createObjectURL(new Blob(["\ufeff", csv], { type: "text/csv" }));
  el("a", { href, download: `${fileName.replace(/\.\w+$/, "")}-ranked.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
