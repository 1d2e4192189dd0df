// An image model's concepts, to browse and to name.

import { call } from "./api.js";
import { el, image, note, onSubmit, percent, trouble } from "./dom.js";
import { jobHeading } from "./jobs.js";

function tile(card, concept) {
  const [title, problem] = [el("h3", concept.name || concept.id), trouble()];
  const name = el("input", { value: concept.name, maxlength: 80, placeholder: "Name it", "aria-label": `Name of ${concept.id}` });
  async function rename() {
    const { index } = await call("NameConcept", { model: card.ref, concept: concept.id, name: name.value });
    title.textContent = index.concepts[0]?.name || concept.id;
  }
  const bearing = [
    ...concept.classes.map((one) => `${percent(one.share)} of the relevance for ${one.label}`),
    ...concept.tcav.filter((one) => one.significant).map((one) => `TCAV ${one.score.toFixed(2)} for ${one.label}`),
  ];
  return el(
    "section.card",
    el("div.row", title, el("span.badge", `${concept.kind} in ${concept.layer}`)),
    el("div.crops", concept.examples.map((crop) => image(crop.picture, `An example of ${title.textContent}`))),
    note(bearing.slice(0, 3).join("; ")),
    el("form.ask", onSubmit(problem, rename), name, el("button", "Save")),
    problem,
  );
}

export async function conceptsView(card) {
  const tiles = el("div.tiles");
  async function refresh() {
    const { index } = await call("ListConcepts", { model: card.ref });
    const shown = index.concepts.filter((one) => one.name || one.classes.length);
    tiles.replaceChildren(...(shown.length ? shown.map((one) => tile(card, one)) : [note("There are none yet.")]));
  }
  await refresh();
  return el("div.stack", jobHeading("Concepts", "Discover concepts", "DiscoverConcepts", () => ({ model: card.ref }), refresh), tiles);
}
