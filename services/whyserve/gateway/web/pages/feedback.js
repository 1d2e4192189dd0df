// A model's feedback, and the report of a version that was trained under it.

import { call } from "./api.js";
import { button, el, note, trouble } from "./dom.js";
import { draw } from "./figures.js";
import { jobHeading } from "./jobs.js";

const share = (value) => (value == null ? "" : `${(100 * value).toFixed(1)}%`);

function report(made) {
  const rows = made.measures.map((one) => ({ cells: [one.group, one.name, share(one.before), share(one.after)] }));
  const rules = (title, text) => text && el("details", el("summary", title), text.split("\n").map((line) => el("p", line)));
  return el(
    "section.card",
    el("h2", `Before and after: ${made.model}`),
    el("p", made.text),
    draw({ kind: "table", labels: ["", "", made.parent, made.model], rows }),
    rules("Rules before", made.rules_before),
    rules("Rules under the feedback", made.rules_constrained),
    rules("Rules after", made.rules_after),
  );
}

export async function feedbackView(card) {
  const [lists, result, problem] = [el("div.halves"), el("div"), trouble()];
  const act = (label, rpc, fields) => button("button.chip", label, problem, () => call(rpc, { model: card.ref, ...fields }).then(refresh));

  async function refresh() {
    const { feedback, suspects } = await call("ListFeedback", { model: card.ref });
    const given = feedback.map((one) => ({
      cells: [
        el("div", el("p", one.text), one.conflicts.map(note)),
        one.author,
        one.withdrawn ? "withdrawn" : act("Withdraw", "WithdrawFeedback", { id: one.id }),
      ],
      marked: one.conflicts.length > 0,
    }));
    const odd = suspects.map(({ index, truth, predicted }) => ({
      cells: [index, truth, act(`It is ${predicted}`, "GiveFeedback", { feedback: { kind: "label", index, label: predicted } })],
    }));
    const how = note("Give some in the dialogue: “this label is wrong”, “ignore …”, “… should matter”, or a rule.");
    lists.replaceChildren(
      el("section.card", el("h2", "Corrections"), how, draw({ kind: "table", labels: ["", "by", ""], rows: given })),
      el("section.card", el("h2", "These look mislabelled"), draw({ kind: "table", labels: ["case", "labelled", ""], rows: odd })),
    );
  }

  await refresh();
  const done = (made) => result.replaceChildren(report(made));
  return el("div.stack", jobHeading("Feedback", "Train a new version", "ApplyFeedback", () => ({ model: card.ref }), done), problem, result, lists);
}
