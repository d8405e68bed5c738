// Starts the page. The console and the status work even where there is no map to draw.

import { api, features } from "./api.js";
import { startConsole } from "./console.js";
import { $, failure, load } from "./dom.js";
import { ask, reload, startExplore } from "./explore.js";
import { draw, startMap } from "./map.js";
import { openShortlist } from "./shortlist.js";
import { openStatus } from "./status.js";
import { openTab, startTabs } from "./tabs.js";

async function start() {
  const { city, simulated, sources } = await api("/v1/sources");
  [document.title, $("city").textContent, $("simulated").hidden] = [`${city} · urbankg`, city, !simulated];
  const regions = await features("/v1/regions");
  const credits = [...new Set(sources.map((source) => source.credit).filter(Boolean))].join("; ");
  await startMap(regions, credits, (lon, lat) => (openTab("explore"), ask(lon, lat))).catch(() => {
    throw new Error("The map needs WebGL, which this browser does not offer.");
  });
  $("layer").disabled = false;
  startExplore(regions);
  features("/v1/roads").then((roads) => draw("roads", roads), (error) => $("start").append(failure(error)));
}

$("layer").disabled = true;
startConsole();
startTabs({ shortlist: openShortlist, status: () => openStatus(reload) });
const begin = () => load($("start"), "Loading the city…", start, () => []);
$("login").addEventListener("close", () => $("login").returnValue && $("layer").disabled && $("start").querySelector(".error") && setTimeout(begin));
begin();
