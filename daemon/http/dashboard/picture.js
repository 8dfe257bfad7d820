// Runs a picture through the selected model, and shows its result.

import { post } from "./daemon.js";
import { acceptChoice, acceptDrops, byId, setText, showProblem } from "./page.js";
import { describeResult, drawResult } from "./result.js";

let target; // {name, active}
let file;
let latestRun = 0;
let inferred = () => {};

export function whenInferred(listener) {
  inferred = listener;
}

function show(result, bitmap, error) {
  if (result) drawResult(byId("canvas"), result, bitmap);
  byId("canvas").hidden = !result;
  byId("canvas").parentElement.classList.toggle("filled", Boolean(result));
  byId("picture-hint").hidden = Boolean(result);
  byId("results").replaceChildren(...(result ? describeResult(result, file.name) : []));
  showProblem("picture-problem", error);
}

async function run() {
  const thisRun = ++latestRun;
  if (!file || !target?.active) return show();
  const [result, bitmap] = await Promise.all([
    post(`v2/models/${target.name}/infer?draw`, file).catch((error) => error),
    createImageBitmap(file).catch(() => null),
  ]);
  if (thisRun === latestRun && result instanceof Error) show(null, null, result);
  else if (thisRun === latestRun) show(result, bitmap);
  bitmap?.close();
  inferred();
}

function take(files) {
  if (files.length === 0) return showProblem("picture-problem", { message: "Drop a picture's file." });
  file = files[0];
  run();
}

// The picture runs again whenever another model or version takes its place.
export function aimPicturesAt(model) {
  const differs = model?.name !== target?.name || model?.active !== target?.active;
  target = model;
  const hint = model?.active
    ? `Drop or paste a JPEG or PNG to run it through ${model.name}`
    : "Pictures need an active model";
  setText(byId("picture-hint"), hint);
  byId("choose-picture").disabled = !model?.active;
  if (differs) run();
}

acceptDrops(byId("picture"), (transfer) => take(transfer.files));
acceptChoice(byId("choose-picture"), byId("picture-file"), take);
document.addEventListener("paste", ({ clipboardData }) => clipboardData.files.length && take(clipboardData.files));
