// The rules that imitate a model, and their proof for the case at hand.

import { about, call } from "./api.js";
import { el, note, percent } from "./dom.js";
import { draw } from "./figures.js";
import { jobHeading } from "./jobs.js";

export async function rulesView(card, { inputs }) {
  const body = el("div.stack");

  async function refresh() {
    const { rules } = await call("GetRules", { model: card.ref });
    const [own] = inputs ? (await about("ExplainRules", { model: card.ref, inputs })).explanations : [];
    const rows = [...rules.rules, rules.otherwise].map((rule, at) => ({
      cells: [rule.prolog ? at + 1 : "", el("div", el("p", rule.text), el("code", rule.prolog)), percent(rule.coverage), percent(rule.precision)],
      marked: own?.rule === at,
    }));
    const interval = `${percent(rules.fidelity_low)} to ${percent(rules.fidelity_high)}`;
    const title = `They give the model's answer for ${percent(rules.fidelity)} of held-out inputs (${interval}). The first that fits decides.`;
    const proof = own ? [el("p", own.text), own.proof && draw({ kind: "proof", proof: own.proof })] : note("Give a case to see its proof.");
    body.replaceChildren(
      el("section.card", el("h2", "The proof for your case"), proof),
      el("section.card", draw({ kind: "table", title, labels: ["", "rule", "covers", "agrees"], rows })),
    );
  }

  await refresh().catch((error) => {
    if (error.reason !== "NO_RULES") throw error;
    body.append(note("There are none yet."));
  });
  return el("div.stack", jobHeading("Rules", "Learn rules", "LearnRules", () => ({ model: card.ref }), refresh), body);
}
