// Two cases, explained for the same class.

import { about } from "./api.js";
import { el, note } from "./dom.js";
import { attribution, draw, largestFirst, number } from "./figures.js";
import { inputForm } from "./inputs.js";

export function compareView(card) {
  const given = [];
  const result = el("section.card", note("Give both cases to compare them."));

  async function compare() {
    const request = { model: card.ref, inputs: given.flat(), include_overlays: true };
    const [target] = (await about("Explain", { model: card.ref, inputs: given[0] })).targets;
    const both = await about("Explain", { ...request, target });
    const gaps = card.modality === "table" ? both.values[0].map((value, at) => value - both.values[1][at]) : [];
    const order = largestFirst(gaps, 12);
    const side = (name, at) => {
      const outcome = card.task === "regression" ? number(both.scores[at]) : both.predicted[at];
      const score = note(`${card.outputs.at(-1).scale} of ${target}: ${number(both.scores[at])}`);
      return el("div.stack", el("h3", `Case ${name}: ${outcome}`), score, attribution(card, both, at, order));
    };
    const title = `What speaks more for ${target} in A (+) or in B (−), by ${both.provenance.method}`;
    const labels = order.map((at) => card.features[at].display_name);
    const apart = gaps.length ? draw({ kind: "bars", title, labels, values: order.map((at) => gaps[at]) }) : "";
    result.replaceChildren(el("h2", "Comparison"), el("div.halves", ["A", "B"].map(side)), apart);
  }

  const forms = ["A", "B"].map(
    (name, at) =>
      inputForm(card, `Case ${name}`, `Use as ${name}`, async (inputs) => {
        given[at] = inputs;
        if (given[0] && given[1]) await compare();
      }).form,
  );
  return el("div.stack", el("div.halves", forms), result);
}
