// Jobs: the list of them, and a button that starts one.

import { call, finished, isOpen } from "./api.js";
import { attempt, button, el, percent, trouble } from "./dom.js";
import { draw } from "./figures.js";

/** A heading with a button that starts a job. `request` gives its fields, and `done` gets its result. */
export function jobHeading(title, label, rpc, request, done, ...controls) {
  const [status, problem] = [el("span.note", { role: "status" }), trouble()];
  const start = button("button.primary", label, problem, async () => {
    const { job } = await call(rpc, request());
    const tell = (job) => (status.textContent = `${job.state}: ${percent(job.progress)} ${job.stage}`);
    await done(await finished(job.id, tell).finally(() => (status.textContent = "")));
  });
  return el("div.stack", el("div.row", el("h2", title), status, controls, start), problem);
}

export function jobsView() {
  const [list, problem] = [el("div"), trouble()];
  const node = el("section.card", el("h2", "Jobs"), problem, list);
  let shown;

  async function refresh() {
    const { jobs } = await call("ListJobs");
    // Drawing them again would take the focus from a button.
    const states = jobs.map((job) => job.id + job.state).join();
    if (states === shown) return jobs.forEach((job) => list.querySelector(`#job-${job.id}`)?.setAttribute("value", job.progress));
    shown = states;
    const rows = jobs.map((job) => {
      const cancel = button("button.chip", "Cancel", problem, () => call("CancelJob", { id: job.id }).then(refresh));
      const progress = el("progress", { id: `job-${job.id}`, value: job.progress, "aria-label": "Progress" });
      const more = isOpen(job) ? el("div.row", progress, cancel) : (job.error?.message ?? "");
      return { cells: [new Date(job.create_time).toLocaleString(), job.kind, job.model, job.state, more] };
    });
    list.replaceChildren(draw({ kind: "table", labels: ["started", "kind", "model", "state", ""], rows }));
  }

  const timer = setInterval(() => (node.isConnected ? attempt(problem, refresh) : clearInterval(timer)), 2000);
  return refresh().then(() => node);
}
