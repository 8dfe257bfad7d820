// Takes a package's files, and loads them as a new version of a model.

import { post } from "./daemon.js";
import { acceptChoice, acceptDrops, byId, element, setText, showProblem, size } from "./page.js";

// A package's own names come first, then those of TI's pairs, such as tidl_net_x.bin or PRM.BIN.
const PARTS = {
  "net.bin": [/^net\.bin$/i, /(^|[_.-])net([_.-].*)?\.bin$/i],
  "param.bin": [/^param\.bin$/i, /(^|[_.-])(params?|prm)([_.-].*)?\.bin$/i],
  "model.json": [/^model\.json$/i],
};

let selected;
let chosen; // a file for each of the parts found
let loaded = () => {};

export function whenLoaded(listener) {
  loaded = listener;
}

export function offerPackages(model, isAdmin) {
  selected = model;
  byId("package").hidden = !isAdmin;
}

function findParts(files) {
  const parts = {};
  for (const [part, patterns] of Object.entries(PARTS)) {
    const matches = patterns.map((pattern) => files.filter((file) => pattern.test(file.name)));
    const found = matches.find((list) => list.length) ?? [];
    if (found.length > 1) throw new Error(`${found.length} files could be ${part}. Give one package.`);
    if (found.length) parts[part] = found[0];
    else if (part !== "model.json") {
      throw new Error(`There is no ${part}. tidlctl import makes a package of a Caffe, ONNX or TFLite model.`);
    }
  }
  return parts;
}

function showChoice(parts, error) {
  chosen = parts;
  byId("package-form").hidden = !parts;
  byId("package").querySelector(".drop").hidden = Boolean(parts);
  byId("package-status").replaceChildren();
  byId("package-force").hidden = error?.reason !== "result_kind";
  showProblem("package-problem", error);
}

async function choose(pendingFiles, folder = "") {
  try {
    showChoice(findParts(await pendingFiles));
  } catch (error) {
    return showChoice(null, error);
  }
  const summary = Object.values(chosen).map((file) => `${file.name} (${size(file.size)})`);
  setText(byId("package-summary"), summary.join(", "));
  byId("package-name").value = selected?.name ?? (folder.replace(/[^\w.-]/g, "-") || "model");
  byId("package-name").select();
  byId("package-name").focus();
}

async function filesIn(folder) {
  const reader = folder.createReader();
  const entries = [];
  for (let batch; (batch = await new Promise((ok, fail) => reader.readEntries(ok, fail))).length; ) {
    entries.push(...batch.filter((entry) => entry.isFile));
  }
  return Promise.all(entries.map((entry) => new Promise((ok, fail) => entry.file(ok, fail))));
}

function takeDrop(transfer) {
  const folder = transfer.items.length === 1 && transfer.items[0].webkitGetAsEntry();
  if (folder?.isDirectory) choose(filesIn(folder), folder.name);
  else choose([...transfer.files]);
}

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Choose it again.`));
    reader.readAsDataURL(file);
  });
}

async function upload(name, force) {
  const parameters = { force, range: byId("package-range").value, groups: byId("package-groups").value || null };
  for (const [part, file] of Object.entries(chosen)) parameters[`file:1/${part}`] = await base64Of(file);
  return post(`v2/repository/models/${encodeURIComponent(name)}/load`, JSON.stringify({ parameters }));
}

async function load(event) {
  event.preventDefault();
  const force = event.submitter === byId("package-force");
  showProblem("package-problem", null);
  byId("package-load").disabled = true;
  byId("package-status").replaceChildren(element("p.quiet", "Loading…"));
  try {
    const { name, version, warnings, changes } = await upload(byId("package-name").value.trim(), force);
    showChoice(null);
    byId("package-status").append(
      element("p.active", `${name} version ${version} is active.`),
      ...changes.map(({ what, from, to }) => element("p.quiet", `Its ${what}: ${to}. Before: ${from}.`)),
      ...warnings.map((warning) => element("p.quiet", warning)),
    );
    byId("choose-folder").focus();
    loaded(name);
  } catch (error) {
    showChoice(chosen, error);
  }
  byId("package-load").disabled = false;
}

acceptDrops(byId("package"), takeDrop);
acceptChoice(byId("choose-files"), byId("package-files"), choose);
acceptChoice(byId("choose-folder"), byId("package-folder"), (files) =>
  choose(files, files[0].webkitRelativePath.split("/")[0]),
);
byId("package-form").addEventListener("submit", load);
byId("package-cancel").addEventListener("click", () => {
  showChoice(null);
  byId("choose-folder").focus();
});
