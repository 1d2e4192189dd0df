// Elements are built here and nowhere else, and every string becomes a text node.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(2).filter((child) => child != null && child !== false));
  return node;
}

/** `el("p.note", {title}, "text")`: a tag with its classes. The attributes may be left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return fill(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const note = (text) => el("p.note", text);
export const image = (base64, alt, selector = "img") => el(selector, { src: `data:image/png;base64,${base64}`, alt });
export const percent = (share) => (share == null ? "" : `${Math.round(100 * share)}%`);

/** Runs some work, and shows its failure in `place`. */
export async function attempt(place, work) {
  place.textContent = "";
  try {
    return await work();
  } catch (error) {
    place.textContent = error.message;
  }
}

export const trouble = () => el("p.trouble", { role: "alert" });

/** It stays focusable while its work is under way, but does not start that twice. */
export function button(selector, label, place, work) {
  const node = el(selector, { type: "button" }, label);
  node.addEventListener("click", async () => {
    if (node.ariaBusy === "true") return;
    node.ariaBusy = "true";
    await attempt(place, work);
    node.ariaBusy = "false";
  });
  return node;
}

export const onSubmit = (place, work) => ({
  onsubmit(event) {
    event.preventDefault();
    attempt(place, work);
  },
});
