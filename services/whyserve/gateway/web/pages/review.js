// A reviewer's way through a study. The server keeps the arm, the order and the clock.

import { call } from "./api.js";
import { button, el, note, onSubmit, trouble } from "./dom.js";
import { draw } from "./figures.js";

/** It stays in this browser, so that a review can go on later. */
function reviewerCode() {
  if (!localStorage.getItem("reviewer")) localStorage.setItem("reviewer", crypto.getRandomValues(new Uint32Array(4)).join("-"));
  return localStorage.getItem("reviewer");
}

export async function reviewView(card) {
  const [body, problem] = [el("div.stack"), trouble()];

  function questionnaire(id, items) {
    const fields = items.map((item) => el("input", { type: "number", min: item.least, max: item.most }));
    const answers = () => Object.fromEntries(items.flatMap((item, at) => (fields[at].value ? [[item.name, +fields[at].value]] : [])));
    const asked = items.map((item, at) => el("label.row", item.text, fields[at]));
    return el("form.stack", onSubmit(problem, () => step(id, { answers: answers() })), asked, note("Each is optional."), el("div", el("button.primary", "Finish")));
  }

  async function step(id, fields) {
    const next = await call("Review", { id, reviewer: reviewerCode(), ...fields });
    const decide = (label, approves) => button("button", label, problem, () => step(id, { position: next.position, approves }));
    const heading = el("h2", { tabindex: -1 });
    if (next.stage === "case") {
      heading.textContent = `Case ${next.position + 1} of ${next.cases}: the model recommends ${next.recommendation}`;
      const choice = el("div.row", decide("Approve the recommendation", true), decide("Reject it", false));
      body.replaceChildren(heading, el("div.halves", next.figures.map(draw)), choice);
    } else {
      heading.textContent = next.stage === "done" ? "Thank you" : "A few last questions";
      body.replaceChildren(heading, el("p", next.debrief), next.stage === "done" ? "" : questionnaire(id, next.questionnaire));
    }
    heading.focus();
  }

  const { studies } = await call("ListStudies", { model: card.ref });
  const starts = studies.map((one) => button("button", one.title, problem, () => step(one.id, {})));
  const purpose = "You will see some cases with the model's recommendation. Approve or reject each. Your decisions and their times are recorded.";
  body.append(el("h2", "Review"), note(studies.length ? purpose : "There is no study of this model."), el("div.row", starts));
  return el("section.card", body, problem);
}
