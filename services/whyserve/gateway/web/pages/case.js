// One case: its input, the dialogue about it, and the methods' answers.

import { call } from "./api.js";
import { el } from "./dom.js";
import { inputForm } from "./inputs.js";
import { methods } from "./methods.js";
import { talk } from "./talk.js";

export async function caseView(card, shared) {
  const [dialogue, compared] = [talk(), methods(card)];
  const remembered = `dialogue ${card.ref}`;
  let started = 0;

  function open(stored, inputs) {
    shared.inputs = inputs;
    sessionStorage.setItem(remembered, stored.id);
    dialogue.open(stored);
    compared.show(inputs);
  }

  const input = inputForm(card, "Case", "Explain", async (inputs) => {
    const own = ++started;
    const response = await call("StartDialogue", { model: card.ref, inputs, register: dialogue.register.value });
    if (own === started) open(response.dialogue, inputs);
  });
  const id = sessionStorage.getItem(remembered);
  const earlier = id && (await call("GetDialogue", { id }).catch(() => null));
  if (earlier) {
    input.set(earlier.dialogue.inputs);
    open(earlier.dialogue, earlier.dialogue.inputs);
  }
  return el("div.case", input.form, dialogue.node, card.methods.length > 0 && compared.node);
}
