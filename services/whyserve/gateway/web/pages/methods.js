// Attribution methods side by side, each with its error bars and its quick check.

import { about } from "./api.js";
import { attempt, el, note, trouble } from "./dom.js";
import { attribution, largestFirst } from "./figures.js";

const USUAL = { table: ["shap", "lime", "occlusion"], image: ["gradcam", "lrp"], text: ["integrated_gradients", "occlusion"] };

const ESTIMATED = ["sampled", "quadrature"];

function badge({ verdict, passed }) {
  if (verdict === "not_robust") return el("span.badge.bad", "✕ not robust");
  const title = "The verdict is inconclusive: only a report on two methods can say robust.";
  return passed ? el("span.badge.good", { title }, "✓ quick checks passed") : el("span.badge", { title }, "? inconclusive");
}

export function methods(card) {
  const results = el("div.stack", note("The methods' answers will stand here."));
  const boxes = card.methods.map((value) =>
    el("input", { type: "checkbox", value, checked: USUAL[card.modality]?.includes(value), onchange: () => inputs && show(inputs) }),
  );
  let inputs;

  async function one(method, first) {
    const head = el("div.row", el("h3", method));
    const [body, problem] = [el("div", note("Working…")), trouble()];
    results.append(el("div.stack.method", { role: "group", "aria-label": method }, head, body, problem));
    const request = { model: card.ref, inputs, method, include_overlays: true, include_text: true };
    const response = await attempt(problem, () => about("Explain", request).finally(() => body.replaceChildren()));
    if (!response) return;
    // One order for all methods, so that their rows can be compared.
    if (card.modality === "table") first.order ??= largestFirst(response.values[0], 10);
    const how = note(`For ${response.targets[0]}, in ${response.provenance.scale}; ${ESTIMATED.includes(response.algorithms[0]) ? "estimated" : "exact"}.`);
    body.append(attribution(card, response, 0, first.order), method === "anchors" ? note(response.texts[0]) : how);
    const checked = await attempt(problem, () => about("Explain", { ...request, include_overlays: false, verify: true }));
    if (checked) head.append(badge(checked.trust[0]));
  }

  function show(given) {
    inputs = given;
    results.replaceChildren();
    const first = {};
    for (const box of boxes) if (box.checked) one(box.value, first);
  }

  const choice = el("details", el("summary.note", "Choose methods"), el("div.row", boxes.map((box) => el("label", box, box.value))));
  const key = note("Orange speaks for the prediction and blue against it. Whiskers are 95% intervals.");
  return { node: el("section.card", el("h2", "Methods side by side"), choice, results, key), show };
}
