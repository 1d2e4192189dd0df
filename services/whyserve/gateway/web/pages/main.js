// The frame: the choice of a model and of a view.

import { call } from "./api.js";
import { caseView } from "./case.js";
import { clustersView } from "./clusters.js";
import { compareView } from "./compare.js";
import { conceptsView } from "./concepts.js";
import { attempt, el } from "./dom.js";
import { feedbackView } from "./feedback.js";
import { jobsView } from "./jobs.js";
import { reviewView } from "./review.js";
import { rulesView } from "./rules.js";

// Those that hold what the user typed are kept. The others are read anew each time.
const VIEWS = {
  Case: { make: caseView, kept: true },
  Compare: { make: compareView, kept: true, takes: ["table", "image", "text"] },
  Concepts: { make: conceptsView, takes: ["image"] },
  Rules: { make: rulesView, takes: ["table", "image"] },
  Clusters: { make: clustersView, takes: ["table", "image"] },
  Feedback: { make: feedbackView, takes: ["table", "image"] },
  Review: { make: reviewView, takes: ["table"] },
  Jobs: { make: jobsView },
};
const [picker, nav, main, problem] = ["model", "views", "main", "trouble"].map((id) => document.getElementById(id));
let visit = 0;

async function openModel() {
  const name = picker.value;
  const { card } = await call("GetModel", { model: name });
  if (name !== picker.value) return;
  card.ref = `${card.name}:${card.version}`;
  history.replaceState(null, "", `#${name}`);
  const [shared, kept] = [{}, {}];

  async function openView(chosen) {
    const [own, view] = [++visit, VIEWS[chosen]];
    for (const one of nav.children) one.ariaCurrent = String(one.textContent === chosen);
    main.replaceChildren();
    const node = kept[chosen] ?? (await view.make(card, shared));
    if (view.kept) kept[chosen] = node;
    if (own === visit) main.replaceChildren(node);
  }

  const names = Object.keys(VIEWS).filter((one) => VIEWS[one].takes?.includes(card.modality) ?? true);
  nav.replaceChildren(...names.map((one) => el("button", { onclick: () => attempt(problem, () => openView(one)) }, one)));
  await openView("Case");
}

picker.addEventListener("change", () => attempt(problem, openModel));
attempt(problem, async () => {
  const { models } = await call("ListModels");
  if (!models.length) throw new Error("There are no models yet. Add one with `whyserve model add`.");
  picker.append(...models.map(({ name }) => el("option", { value: name, selected: `#${name}` === location.hash }, name)));
  await openModel();
});
