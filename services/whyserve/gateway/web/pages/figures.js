// The API's Figure messages, drawn.

import { el, image, svg } from "./dom.js";

const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, roundingPriority: "auto" });
export const number = (value) =>
  value && Math.abs(value) < 1e-3 ? value.toExponential(1) : digits.format(value ?? NaN).replace("-", "−");
const side = (value) => (value < 0 ? "against" : "for");

function bars({ labels, values, std_errors: errors = [] }) {
  const reach = values.map((_, at) => 1.96 * (errors[at] ?? 0));
  const low = Math.min(0, ...values.map((value, at) => value - reach[at]));
  const high = Math.max(0, ...values.map((value, at) => value + reach[at]));
  const x = (value) => `${(100 * (value - low)) / (high - low || 1)}%`;
  const line = (from, to, y1, y2, kind) => svg("line", { x1: x(from), x2: x(to), y1, y2, class: kind });
  const rows = values.map((value, at) => {
    const ends = [value - reach[at], value + reach[at]];
    const bar = { x: x(Math.min(value, 0)), width: x(low + Math.abs(value)), y: 1, height: 14, rx: 2, class: side(value) };
    const interval = reach[at] ? [line(...ends, 8, 8, "interval"), ...ends.map((end) => line(end, end, 4, 12))] : [];
    return [
      el("span", labels[at]),
      svg("svg", { "aria-hidden": "true" }, line(0, 0, -2, 18, "zero"), svg("rect", bar), interval),
      el("span", number(value) + (reach[at] ? ` ± ${number(reach[at])}` : "")),
    ];
  });
  return el("div.bars", rows);
}

function words({ labels, values }) {
  const largest = Math.max(...values.map(Math.abs)) || 1;
  const marked = labels.map((word, at) => {
    const node = el(`span.word.${side(values[at])}`, { title: number(values[at]) }, word);
    node.style.setProperty("--strength", `${(55 * Math.abs(values[at])) / largest}%`);
    return node;
  });
  return el("p", marked);
}

function table({ labels, rows }) {
  const lines = rows.map((row) => el(row.marked ? "tr.marked" : "tr", row.cells.map((cell) => el("td", cell))));
  return el("table", el("thead", el("tr", labels.map((label) => el("th", { scope: "col" }, label)))), el("tbody", lines));
}

const pictures = ({ labels, pictures }) =>
  el("div.pictures", pictures.map((file, at) => el("figure", image(file, labels[at]), el("figcaption", labels[at]))));

function proof({ proof: root, step = [] }) {
  function branch(node, path) {
    const own = { title: node.goal, "aria-current": String(path.length > 0 && path.join() === step.join()) };
    const text = (path.length ? `${path.at(-1) + 1}. ` : "") + node.text;
    if (!node.because.length) return el("p", own, text);
    const open = path.every((place, at) => place === step[at]);
    return el("details", { open }, el("summary", own, text), node.because.map((one, at) => branch(one, [...path, at])));
  }
  return el("div.proof", branch(root, []));
}

export const draw = (figure) =>
  el("figure", el("figcaption", figure.title), { bars, words, table, pictures, proof }[figure.kind]?.(figure));

export const largestFirst = (values, most) =>
  [...values.keys()].sort((a, b) => Math.abs(values[b]) - Math.abs(values[a])).slice(0, most);

/** One input's values from an ExplainResponse. `order` picks a table's features. */
export function attribution(card, response, at, order = undefined) {
  const values = response.values[at];
  if (card.modality === "image") return draw({ kind: "pictures", labels: [""], pictures: [response.overlays[at]] });
  if (card.modality === "text") return draw({ kind: "words", labels: response.words[at].texts, values });
  const pick = (all) => (order ?? largestFirst(values, 12)).map((place) => all[place]);
  const labels = pick(card.features.map((feature) => feature.display_name));
  return draw({ kind: "bars", labels, values: pick(values), std_errors: pick(response.std_errors[at]) });
}
