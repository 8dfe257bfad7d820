// Building the page. Text always becomes text nodes, so names and labels are never read as HTML.

export const byId = (id) => document.getElementById(id);

// element("p.quiet", {title: "..."}, "text", child); the properties may be left out.
export function element(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(made, children.shift());
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

// Gives `parent` as many children as there are items, and keeps those it has, so that bars glide.
export function showRows(parent, items, make, update) {
  while (parent.children.length > items.length) parent.lastChild.remove();
  while (parent.children.length < items.length) parent.append(make());
  items.forEach((item, i) => update(parent.children[i], item));
}

// Leaves equal text alone, which keeps a selection and spares screen readers.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function showProblem(id, error) {
  byId(id).hidden = !error;
  setText(byId(id), error?.message ?? "");
}

export function track(share = 0) {
  return setShare(element("div.track", element("div.bar")), share);
}

export function setShare(track, share) {
  track.firstChild.style.width = `${100 * Math.min(Math.max(share || 0, 0), 1)}%`;
  return track;
}

export function duration(us) {
  if (us == null) return "–";
  const [value, unit] = us >= 999500 ? [us / 1e6, "s"] : us >= 999.5 ? [us / 1e3, "ms"] : [us, "µs"];
  return `${value.toFixed(value >= 100 ? 0 : value >= 10 ? 1 : 2)} ${unit}`;
}

export function size(bytes) {
  return bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Calls `take` with the DataTransfer of whatever is dropped on `target`.
export function acceptDrops(target, take) {
  target.addEventListener("dragover", () => target.classList.add("dragging"));
  target.addEventListener("dragleave", () => target.classList.remove("dragging"));
  target.addEventListener("drop", (event) => {
    target.classList.remove("dragging");
    take(event.dataTransfer);
  });
}

// A button that opens a hidden file input. The same file may be chosen again.
export function acceptChoice(button, input, take) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) take(files);
  });
}
