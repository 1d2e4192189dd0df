// A form for one input, which is typed, pasted, uploaded, or taken from the reference data.

import { call, post } from "./api.js";
import { attempt, button, el, image, note, onSubmit, trouble } from "./dom.js";

const upload = (label, accept, take) =>
  el("label.note", label, el("input", { type: "file", accept, onchange: (e) => e.target.files[0] && take(e.target.files[0]) }));

function field(column) {
  const known = column.kind === "boolean" ? ["false", "true"] : column.categories;
  if (!known.length || column.accepts_unseen) return el("input", { inputmode: known.length ? null : "decimal" });
  return el("select", [el("option", ""), ...known.map((value) => el("option", { value }, value))]);
}

function rowEditor(card, problem, changed) {
  const columns = card.columns.filter((column) => column.kind !== "unused");
  const fields = columns.map(field);
  const names = new Map(card.features.map((one) => [one.columns.join(), one.display_name]));
  const label = (column) => names.get(String(card.columns.indexOf(column))) ?? column.name;
  const set = (inputs) =>
    columns.forEach((column, at) => {
      const [value] = inputs[column.name];
      fields[at].value = value == null ? "" : column.kind === "boolean" ? String(Boolean(value)) : value;
    });
  const picker = el("div.row");
  const read = (content) =>
    attempt(problem, async () => {
      const { rows, count } = await post(`rows/${card.ref}`, content);
      const choose = (at) => (set(rows[at]), changed());
      const options = rows.map((_, at) => el("option", `Row ${at + 1} of ${count}`));
      const select = el("select", { "aria-label": "Row", onchange: () => choose(select.selectedIndex) }, options);
      picker.replaceChildren(count > 1 ? select : "");
      choose(0);
    });
  const pasted = el("textarea", { rows: 3, "aria-label": "CSV or JSON" });
  const paste = el("div.stack", pasted, button("button", "Read it", problem, () => read(pasted.value)));
  return {
    parts: [
      el("div.fields", columns.map((column, at) => el("label", label(column), fields[at]))),
      el("details", el("summary.note", "Paste CSV or JSON"), paste),
      upload("Upload CSV or JSON", ".csv,.tsv,.txt,.json", read),
      picker,
    ],
    get: () => [Object.fromEntries(columns.map((column, at) => [column.name, fields[at].value]))],
    set,
  };
}

function pictureEditor(card, problem, changed) {
  const preview = el("div", { tabindex: 0, "aria-label": "Paste a picture here" }, note("Click here and paste a picture."));
  let picture;
  const set = (inputs) => {
    picture = inputs[0].b64;
    preview.replaceChildren(image(picture ?? "", "The input", "img.preview"));
  };
  const read = (file) => {
    const reader = new FileReader();
    reader.onload = () => (set([{ b64: reader.result.split(",")[1] }]), changed());
    reader.readAsDataURL(file);
  };
  preview.addEventListener("paste", (event) => event.clipboardData.files[0] && read(event.clipboardData.files[0]));
  function get() {
    if (!picture) throw new Error("Choose a picture first.");
    return [{ b64: picture }];
  }
  return { parts: [preview, upload("Upload a picture", "image/*", read)], get, set };
}

function textEditor(card, problem, changed) {
  const text = el("textarea", { rows: 7, "aria-label": card.modality === "text" ? "Text" : "Example and facts" });
  const read = (file) =>
    attempt(problem, async () => {
      text.value = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
      changed();
    });
  const parts = [text, upload("Upload a UTF-8 text", ".txt,.pl", read)];
  return { parts, get: () => [text.value], set: (inputs) => (text.value = inputs[0]) };
}

/** `use` gets the inputs whenever the user settles on some. */
export function inputForm(card, title, action, use) {
  const problem = trouble();
  const changed = () => attempt(problem, () => use(editor.get()));
  const editor = ({ table: rowEditor, image: pictureEditor }[card.modality] ?? textEditor)(card, problem, changed);
  function example(label, kind) {
    let next = 0;
    return button("button.chip", label, problem, async () => {
      const [search] = (await call("FindCases", { model: card.ref, kind, count: kind === "mistakes" ? 10 : 2 })).searches;
      if (!search.found.length) throw new Error(search.text);
      editor.set(search.found[next++ % search.found.length].inputs);
      await use(editor.get());
    });
  }
  const examples = el("div.row", example("A typical case", "prototypes"), example("A mistake", "mistakes"));
  const submit = el("button.primary", action);
  const parts = [el("h2", title), card.reference_rows > 0 && examples, editor.parts, submit, problem];
  return { form: el("form.card", { "aria-label": title, ...onSubmit(problem, changed) }, ...parts), set: editor.set };
}
