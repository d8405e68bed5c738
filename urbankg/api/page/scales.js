// Colour scales. Each runs one way in lightness, so it reads with any colour vision.

export const GREENS = ["#fde725", "#5ec962", "#21918c", "#3b528b", "#440154"];
export const REDS = ["#fff3b0", "#fec44f", "#ec7014", "#b8330f", "#5c1207"];
export const GREY = "#c9ccd1";

/** Classes cut at the `shares` of `values`: a value's `colour`, and a legend's `entries`. */
export function classes(values, colours, format, shares = [0.2, 0.4, 0.6, 0.8]) {
  const sorted = Float64Array.from(values).sort();
  const edges = [0, ...shares, 1].map((share) => sorted[Math.floor(share * (sorted.length - 1))]);
  const colour = (value) => colours[edges.slice(1, -1).filter((edge) => value > edge).length];
  const entries = colours.map((shade, i) => [shade, `${format(edges[i])} to ${format(edges[i + 1])}`]);
  return { colour, entries: entries.filter((_, i) => !i || edges[i] < edges[i + 1]).reverse() };
}
