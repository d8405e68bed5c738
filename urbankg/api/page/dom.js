// Builds the page from elements and text nodes. No string is ever parsed as HTML.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

export const fill = (target, ...children) => target.replaceChildren(...present(children));
export const button = (text, onclick, className = "") => el("button", { onclick, className }, text);
export const empty = (text) => el("p", { className: "empty" }, withCode(text));
export const note = (text) => el("p", { className: "note" }, withCode(text));
export const options = (names) => names.map((name) => el("option", { value: name }, name));

export function failure(error, retry) {
  return el("div", { className: "error", role: "alert" }, withCode(error.message), " ", retry && button("Try again", retry, "link"));
}

const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? el("code", {}, part) : part));

export function table(headings, rows) {
  const row = (cells, tag) => el("tr", {}, cells.map((cell) => el(tag, {}, cell)));
  const whole = el("table", {}, el("thead", {}, row(headings, "th")), el("tbody", {}, rows.map((cells) => row(cells, "td"))));
  return el("div", { className: "wide" }, whole);
}

export function number(value) {
  if (value === null || value === undefined) return "";
  return value.toLocaleString("en", Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

export const shortTime = (text) => text.replace(/^(\d{4}-\d\d-\d\d)T(\d\d:\d\d).*/, "$1 $2");
export const percent = (share) => `${(100 * share).toLocaleString("en", { maximumSignificantDigits: 2 })}%`;
export const range = (low, high) => (low === null || low === undefined ? "" : `${number(low)} to ${number(high)}`);

const latest = new WeakMap();

/** Show `waiting` in `target`, and then what `show` makes of the result of `fetch`, or why there
 * is none. An answer that a later call has overtaken is dropped. */
export async function load(target, waiting, fetch, show) {
  const turn = {};
  latest.set(target, turn);
  fill(target, el("p", { className: "loading", role: "status" }, waiting));
  try {
    const result = await fetch();
    if (latest.get(target) === turn) fill(target, show(result));
  } catch (error) {
    const again = () => load(target, waiting, fetch, show);
    if (latest.get(target) === turn) fill(target, error.status === 409 ? empty(error.message) : failure(error, error.status !== 422 && again));
  }
}

export function clear(target) {
  latest.delete(target);
  fill(target);
}
