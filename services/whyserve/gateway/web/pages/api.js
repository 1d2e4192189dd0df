// The gateway's HTTP API. Paths are relative, so that a proxy may serve it under a prefix.

let login;

function askForKey() {
  const dialog = document.getElementById("login");
  login ??= new Promise((resolve) => {
    dialog.addEventListener("close", resolve, { once: true });
    dialog.showModal();
  }).then(() => {
    const field = document.getElementById("key");
    sessionStorage.setItem("key", field.value.replace(/[^!-~]/g, ""));
    field.value = "";
    login = undefined;
  });
  return login;
}

export async function post(path, body) {
  const key = sessionStorage.getItem("key");
  const headers = key ? { authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { method: "POST", body, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.status === 401) return askForKey().then(() => post(path, body));
  const fields = await response.json();
  if (!response.ok) throw Object.assign(new Error(fields.error), { reason: fields.reason });
  return fields;
}

export const call = (rpc, request = {}) => post(`../api/v1/${rpc}`, JSON.stringify(request));

/** A call about inputs, of which the first that fails is thrown. */
export async function about(rpc, request) {
  const response = await call(rpc, request);
  if (response.errors.length) throw new Error(response.errors[0].message);
  return response;
}

export const isOpen = (job) => job.state === "queued" || job.state === "running";

/** A job's result. `onProgress` gets the job as it goes. */
export async function finished(id, onProgress = () => {}) {
  for (;;) {
    const { job } = await call("GetJob", { id, wait_seconds: 1 });
    if (job.state === "succeeded") return job.result;
    if (!isOpen(job)) throw new Error(job.error?.message ?? `The job was ${job.state}.`);
    onProgress(job);
  }
}
