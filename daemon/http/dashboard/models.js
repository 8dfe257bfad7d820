// The models and their versions. The selected one is kept in the URL's fragment.

import { call } from "./daemon.js";
import { byId, element, showProblem } from "./page.js";

let changed = () => {};
let shown;

export function whenModelsChange(listener) {
  changed = listener;
  window.addEventListener("hashchange", () => listener());
}

export function selectModel(name) {
  history.replaceState(null, "", `#${name}`);
}

async function change(method, args) {
  showProblem("models-problem", null);
  selectModel(args.name);
  await call(method, args).catch((error) => showProblem("models-problem", error));
  changed();
}

function actionButton(text, label, isAdmin, onclick) {
  return element("button.small", { ariaLabel: label, disabled: !isAdmin, onclick }, text);
}

function versionRow({ name, active, previous, shadow, versions, identities }, version, isAdmin) {
  const identity = identities[versions.indexOf(version)];
  const part = version === shadow ? "shadow" : version === previous && "previous";
  const activate = () => change("model.activate", { name, version });
  return element(
    "li.version.row",
    element("span", `Version ${version}`),
    element("span.quiet", element("code", { title: identity }, identity.slice(0, 8)), part && ` ${part}`),
    version === active
      ? element("span.active", "active")
      : actionButton("Activate", `Activate ${name} version ${version}`, isAdmin, activate),
  );
}

function modelItem(model, isSelected, isAdmin) {
  const { name, active, previous, versions } = model;
  const select = () => {
    selectModel(name);
    changed();
  };
  // With `from`, a second click that comes before the page is redrawn does not undo the first.
  const rollBack = () => change("model.rollback", { name, from: active });
  const heading = element(
    "div.heading",
    element("button.select.name", { title: name, ariaPressed: isSelected, onclick: select }, name),
    previous && actionButton("Roll back", `Roll back ${name}`, isAdmin, rollBack),
  );
  const rows = [...versions].reverse().map((version) => versionRow(model, version, isAdmin));
  const problem = model.problem && element("p.problem", `It cannot run: ${model.problem}`);
  return element(isSelected ? "li.model.selected" : "li.model", heading, problem, element("ul.versions", ...rows));
}

// After a redraw the keyboard stays on the same button, or else on its model.
function redraw(items) {
  const list = byId("models");
  const focused = list.contains(document.activeElement) && document.activeElement.ariaLabel;
  const hadFocus = list.contains(document.activeElement);
  list.replaceChildren(...items);
  const same = focused && [...list.querySelectorAll("button")].find((b) => b.ariaLabel === focused);
  if (hadFocus) (same || list.querySelector(".selected .select"))?.focus();
}

// Returns the selected model, if there is any.
export function showModels(models, isAdmin) {
  const selected =
    models.find((model) => `#${model.name}` === location.hash) ??
    models.find((model) => model.active) ??
    models[0];
  const state = JSON.stringify([models, selected, isAdmin]);
  if (state !== shown) redraw(models.map((model) => modelItem(model, model === selected, isAdmin)));
  shown = state;
  byId("no-models").hidden = models.length > 0;
  byId("read-only").hidden = isAdmin;
  return selected;
}
