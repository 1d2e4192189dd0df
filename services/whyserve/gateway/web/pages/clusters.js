// The map of a class's explanations, with its clusters.

import { call } from "./api.js";
import { el, image, note, percent, svg } from "./dom.js";
import { draw, largestFirst } from "./figures.js";
import { jobHeading } from "./jobs.js";

const COLOURS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#888"];
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** Each cluster's group of dots, with its number on it. */
function groups(report) {
  const [xs, ys] = [0, 1].map((axis) => {
    const all = report.embedding.map((point) => point[axis]);
    const [low, high] = [Math.min(...all), Math.max(...all)];
    return all.map((value) => 4 + (92 * (value - low)) / (high - low || 1));
  });
  return report.clusters.map((_, id) => {
    const own = [...xs.keys()].filter((at) => report.assignments[at] === id);
    const name = (at) => svg("title", {}, report.names[at] ?? `input ${report.indices[at]}`);
    const dots = own.map((at) => svg("circle", { cx: xs[at], cy: ys[at], r: 0.7 }, name(at)));
    const label = svg("text", { x: median(own.map((at) => xs[at])), y: median(own.map((at) => ys[at])) }, id);
    return svg("g", { fill: COLOURS[id % COLOURS.length] }, dots, label);
  });
}

function details(report, cluster) {
  const facts = note(`Shortcut score ${percent(cluster.shortcut)}, rarity ${percent(cluster.rarity)}, coherence ${cluster.coherence?.toFixed(2)}.`);
  if (!report.feature_names.length) return [facts, cluster.picture ? image(cluster.picture, "Its most typical input", "img.preview") : ""];
  const order = largestFirst(cluster.mean_map, 10);
  const [labels, values] = [report.feature_names, cluster.mean_map].map((all) => order.map((at) => all[at]));
  return [facts, draw({ kind: "bars", title: "Its mean explanation", labels, values })];
}

function explorer(report) {
  const [dots, chosen] = [groups(report), el("div.stack")];
  const buttons = report.clusters.map((one, id) => el("button.chip", { onclick: () => choose(id) }, `${id}: ${one.kind}, ${one.size}`));
  function choose(id) {
    dots.forEach((group, at) => group.setAttribute("fill-opacity", at === id ? 1 : 0.25));
    buttons.forEach((one, at) => (one.ariaPressed = String(at === id)));
    chosen.replaceChildren(el("h3", `Cluster ${id}`), ...details(report, report.clusters[id]));
  }
  dots.forEach((group, id) => group.addEventListener("click", () => choose(id)));
  choose(0);
  const caption = `Explanations for ${report.target}. Near dots are explained alike.`;
  const map = svg("svg", { class: "map", viewBox: "0 0 100 100", role: "img", "aria-label": caption }, dots);
  return [el("section.card", note(caption), map), el("section.card", note("The most suspicious come first."), el("div.row", buttons), chosen)];
}

export async function clustersView(card) {
  const body = el("div.halves", note("There is no map yet."));
  const show = (report) => body.replaceChildren(...explorer(report));
  const target = el("select", { "aria-label": "Class" }, card.labels.map((value) => el("option", { value }, value)));
  target.value = card.positive_class ?? card.labels[0];
  const { jobs } = await call("ListJobs", { state: "succeeded" });
  const latest = jobs.find((job) => job.kind === "cluster" && job.model === card.ref);
  if (latest) show((await call("GetJob", { id: latest.id })).job.result);
  const request = () => ({ model: card.ref, target: target.value });
  return el("div.stack", jobHeading("Cluster map", "Find clusters", "FindClusters", request, show, target), body);
}
