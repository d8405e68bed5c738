// Calls to the server. A key is asked for when one is needed, and kept for this tab alone.

import { $ } from "./dom.js";

let asking = null;

function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    const dialog = $("login");
    $("login-reason").textContent = reason;
    $("key").value = dialog.returnValue = "";
    dialog.onclose = () => {
      asking = null;
      if (dialog.returnValue) sessionStorage.setItem("key", $("key").value.replace(/[^!-~]/g, ""));
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return asking;
}

/** GET, or POST if there is a `body`, which is a file or goes as JSON. */
export async function api(path, body) {
  const key = sessionStorage.getItem("key");
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(path.replace(/^\//, ""), {
    method: body === undefined ? "GET" : "POST",
    headers: { ...(key && { Authorization: `Bearer ${key}` }), ...(isJson && { "Content-Type": "application/json" }) },
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Error("The server cannot be reached. Is `urbankg serve` running?");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  const reason = { 401: key ? "That key was not accepted." : "This server needs a key.", 403: answer.detail };
  if (reason[response.status] && (await askForKey(reason[response.status]))) return api(path, body);
  throw Object.assign(new Error(answer.detail ?? `The server answered ${response.status}.`), { status: response.status });
}

/** Every page of a list of features. */
export async function features(path) {
  const found = [];
  for (let next = `${path}?limit=10000`; next; ) {
    const page = await api(next);
    found.push(...page.features);
    next = page.next;
  }
  return found;
}

export async function liveModels(kind) {
  const { items } = await api("/v1/models");
  return items.filter((model) => model.live && model.kind === kind);
}
