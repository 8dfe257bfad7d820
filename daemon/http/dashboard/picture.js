// Runs a picture through the selected model, and shows its classes, boxes or mask.

import { post } from "./daemon.js";
import { acceptChoice, acceptDrops, byId, duration, element, percent, setText, showProblem, track } from "./page.js";

const CANVAS_SIDE = 1024;
const MASK_OPACITY = 128;
const MOST_CAPTIONS = 6; // of boxes; more would hide each other

let target; // {name, active}
let file;
let latestRun = 0;
let inferred = () => {};

export function whenInferred(listener) {
  inferred = listener;
}

const nameOf = (found) => found.label ?? `class ${found.index}`;
const cssColour = (colour) => `rgb(${colour.join(" ")})`;

function drawMask(context, output, seen) {
  const [, height, width] = output.shape;
  const cells = atob(output.mask);
  const image = new ImageData(width, height);
  for (let i = 0; i < cells.length; i++) {
    image.data.set(output.colours[cells.charCodeAt(i)], 4 * i);
    image.data[4 * i + 3] = MASK_OPACITY;
  }
  const layer = new OffscreenCanvas(width, height);
  layer.getContext("2d").putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(layer, seen.x, seen.y, seen.width, seen.height);
}

function drawCaption(context, text, x, y, colour) {
  const [red, green, blue] = colour;
  const [width, height] = [context.measureText(text).width + 12, 30];
  const left = Math.max(Math.min(x - 2, context.canvas.width - width), 0);
  const top = Math.max(y - height, 0);
  context.fillStyle = cssColour(colour);
  context.fillRect(left, top, width, height);
  context.fillStyle = 3 * red + 6 * green + blue > 1300 ? "#000" : "#fff";
  context.fillText(text, left + 6, top + 23);
}

// The weakest first, so that the best lie on top.
function drawBoxes(context, output, zoom) {
  context.font = "600 22px system-ui, sans-serif";
  context.lineWidth = 4;
  for (const [rank, box] of [...output.boxes.entries()].reverse()) {
    const [left, top, right, bottom] = box.pixels.map((edge) => edge * zoom);
    const colour = output.colours[box.index];
    context.strokeStyle = cssColour(colour);
    context.strokeRect(left, top, right - left, bottom - top);
    if (rank < MOST_CAPTIONS) drawCaption(context, nameOf(box), left, top, colour);
  }
}

function dimUnseen(context, seen) {
  context.beginPath();
  context.rect(0, 0, context.canvas.width, context.canvas.height);
  context.rect(seen.x, seen.y, seen.width, seen.height);
  context.fillStyle = "rgb(0 0 0 / 45%)";
  context.fill("evenodd");
}

// `bitmap` is null for a format that the daemon reads and the browser does not.
function draw({ picture, outputs }, bitmap) {
  const canvas = byId("canvas");
  const zoom = CANVAS_SIDE / Math.max(picture.width, picture.height);
  canvas.width = Math.max(Math.round(picture.width * zoom), 1);
  canvas.height = Math.max(Math.round(picture.height * zoom), 1);
  const context = canvas.getContext("2d");
  context.imageSmoothingEnabled = zoom < 6; // a tiny picture shows its pixels
  context.imageSmoothingQuality = "high";
  if (bitmap) context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);

  const seen = Object.fromEntries(Object.entries(picture.region).map(([key, at]) => [key, at * zoom]));
  dimUnseen(context, seen);
  for (const output of outputs) if (output.mask) drawMask(context, output, seen);
  for (const output of outputs) if (output.boxes) drawBoxes(context, output, zoom);
}

function findingRow(found, output, areShares) {
  const value = found.score ?? found.share ?? null;
  const full = areShares ? 1 : Math.abs(output.classes[0].score);
  const figure = value === null ? "" : areShares ? percent(value) : value.toPrecision(3);
  const name = element("span.name", { title: nameOf(found) }, nameOf(found));
  const row = element("li.finding", name, track(value === null ? 1 : value / full), element("span.figure", figure));
  if (!output.classes) {
    name.classList.add("key");
    row.style.setProperty("--colour", cssColour(output.colours[found.index]));
  }
  return row;
}

function describeOutput(output) {
  const findings = output.classes ?? output.boxes ?? output.shares;
  if (!findings) {
    const [min, mean, max] = ["min", "mean", "max"].map((key) => output.values[key].toPrecision(3));
    return element("p", `${output.shape.join("×")} values from ${min} to ${max}, with a mean of ${mean}.`);
  }
  if (findings.length === 0) return element("p.empty", "Nothing was detected.");
  const areShares = !output.classes || output.probabilities;
  return element("ol.findings", ...findings.map((found) => findingRow(found, output, areShares)));
}

function describe(result) {
  const { model, version, outputs, timing } = result;
  const named = (output) => (outputs.length > 1 ? [element("h3", output.name)] : []);
  const source = `${file.name} · ${model} version ${version} · ran in ${duration(timing.run_us)}`;
  return [...outputs.flatMap((output) => [...named(output), describeOutput(output)]), element("p.quiet", source)];
}

function show(result, bitmap, error) {
  if (result) draw(result, bitmap);
  byId("canvas").hidden = !result;
  byId("canvas").parentElement.classList.toggle("filled", Boolean(result));
  byId("picture-hint").hidden = Boolean(result);
  byId("results").replaceChildren(...(result ? describe(result) : []));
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
