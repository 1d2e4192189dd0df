// The dialogue.

import { call, finished } from "./api.js";
import { attempt, button, el, note, onSubmit, percent, trouble } from "./dom.js";
import { draw } from "./figures.js";

const asked = (text) => el("p.asked", text);

export function talk() {
  const log = el("div.log", { role: "log", tabindex: 0, "aria-label": "Answers" }, note("Give a case, and then ask about it."));
  const problem = trouble();
  const offers = el("div.row");
  const waiting = el("p.note", { role: "status" });
  const text = el("input", { "aria-label": "Question", placeholder: "Ask anything, such as “why?”", maxlength: 500 });
  const register = el("select", { "aria-label": "Register" }, el("option", "plain"), el("option", "expert"));
  let id, latest;
  let queue = Promise.resolve();

  function show(turn) {
    latest = turn;
    register.value = turn.question?.register ?? register.value;
    const answer = el("div.answer", el("p", turn.text), turn.figures.map(draw));
    log.append(answer);
    log.scrollTop = (answer.previousSibling ?? answer).offsetTop;
    offers.replaceChildren(...turn.follow_ups.map((one) => button("button.chip", one, problem, () => say(one))));
  }

  // Questions wait their turn, so that each goes on from the answer before it.
  function ask(request, own = id) {
    if (!id) throw new Error("Give a case first.");
    const turn = queue.then(async () => {
      waiting.textContent = "Working…";
      const { turn } = await call("Ask", { id: own, ...request }).finally(() => (waiting.textContent = ""));
      if (own !== id) return;
      if (request.text) log.append(asked(request.text));
      show(turn);
      if (turn.job_id) attempt(problem, () => resume(turn));
    });
    queue = turn.catch(() => {});
    return turn;
  }

  async function resume(turn) {
    const tell = (job) => turn === latest && (waiting.textContent = `Learning: ${percent(job.progress)} ${job.stage}`);
    await finished(turn.job_id, tell);
    if (turn === latest) await ask({ question: { kind: "again" } });
  }

  function say(words) {
    text.focus();
    return ask({ text: words });
  }

  async function submit() {
    const words = text.value.trim();
    if (!words) return;
    await say(words);
    if (text.value.trim() === words) text.value = "";
  }

  register.addEventListener("change", () => {
    if (id) attempt(problem, () => ask({ question: { kind: "again", register: register.value } }));
  });

  function open(dialogue) {
    id = dialogue.id;
    log.replaceChildren();
    for (const turn of dialogue.turns) {
      if (turn.asked) log.append(asked(turn.asked));
      show(turn);
    }
  }

  const form = el("form.ask", onSubmit(problem, submit), text, el("button.primary", "Ask"));
  const head = el("div.row", el("h2", "Talk to the model"), waiting, register);
  return { node: el("section.card.talk", head, log, problem, offers, form), open, register };
}
