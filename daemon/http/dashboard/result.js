// Draws a labelled result on its picture, and lists what it found.

import { duration, element, percent, track } from "./page.js";

const CANVAS_SIDE = 1024;
const MASK_OPACITY = 128;
const MOST_CAPTIONS = 6; // of boxes; more would hide each other
const POINT_RADIUS = 10;
const LEAST_POINT_SCORE = 0.2;

const nameOf = (found) => found.label ?? `class ${found.index}`;
// With `then`, a box also says what the second model made of it.
function captionOf(found) {
  const best = found.outputs?.find((output) => output.classes)?.classes[0];
  return best ? `${nameOf(found)}: ${nameOf(best)}` : nameOf(found);
}

const cssColour = (colour) => `rgb(${colour.join(" ")})`;

function drawMask(context, output, seen) {
  const [height, width] = output.mask_shape;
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
    if (rank < MOST_CAPTIONS) drawCaption(context, captionOf(box), left, top, colour);
  }
}

function drawPoints(context, output, zoom) {
  for (const point of output.points.filter(({ score }) => (score ?? 1) >= LEAST_POINT_SCORE)) {
    context.beginPath();
    context.arc(point.pixels[0] * zoom, point.pixels[1] * zoom, POINT_RADIUS, 0, 2 * Math.PI);
    context.fillStyle = cssColour(output.colours[point.index]);
    context.fill();
  }
}

function dimUnseen(context, seen) {
  context.beginPath();
  context.rect(0, 0, context.canvas.width, context.canvas.height);
  context.rect(seen.x, seen.y, seen.width, seen.height);
  context.fillStyle = "rgb(0 0 0 / 45%)";
  context.fill("evenodd");
}

// `bitmap` is null for a format that the daemon reads and the browser does not. With `isInput`
// it is what the network saw, and not the whole picture.
export function drawResult(canvas, { picture, outputs }, bitmap, isInput = false) {
  const zoom = CANVAS_SIDE / Math.max(picture.width, picture.height);
  canvas.width = Math.max(Math.round(picture.width * zoom), 1);
  canvas.height = Math.max(Math.round(picture.height * zoom), 1);
  const context = canvas.getContext("2d");
  context.imageSmoothingEnabled = zoom < 6; // a tiny picture shows its pixels
  context.imageSmoothingQuality = "high";

  const seen = Object.fromEntries(Object.entries(picture.region).map(([key, at]) => [key, at * zoom]));
  if (isInput) context.drawImage(bitmap, seen.x, seen.y, seen.width, seen.height);
  else if (bitmap) context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  dimUnseen(context, seen);
  for (const output of outputs) if (output.mask) drawMask(context, output, seen);
  for (const output of outputs) if (output.boxes) drawBoxes(context, output, zoom);
  for (const output of outputs) if (output.points) drawPoints(context, output, zoom);
}

function findingRow(found, output, areShares) {
  const value = found.score ?? found.share ?? null;
  const full = areShares ? 1 : Math.abs(output.classes[0].score);
  const figure = value === null ? "" : areShares ? percent(value) : value.toPrecision(3);
  const name = element("span.name", { title: captionOf(found) }, captionOf(found));
  const row = element("li.finding", name, track(value === null ? 1 : value / full), element("span.figure", figure));
  if (!output.classes) {
    name.classList.add("key");
    row.style.setProperty("--colour", cssColour(output.colours[found.index]));
  }
  return row;
}

function pointRow({ index, label, score, pixels }, output) {
  const place = element("span.quiet", `at ${pixels.map(Math.round).join(", ")}`);
  const figure = element("span.figure", score === null ? "" : score.toPrecision(2));
  const row = element("li.finding", element("span.name.key", label ?? `point ${index}`), place, figure);
  row.style.setProperty("--colour", cssColour(output.colours[index]));
  return row;
}

function describeOutput(output) {
  if (output.points) return element("ol.findings", ...output.points.map((point) => pointRow(point, output)));
  const findings = output.classes ?? output.boxes ?? output.shares;
  if (!findings) {
    const [min, mean, max] = ["min", "mean", "max"].map((key) => output.values[key]?.toPrecision(3));
    return element("p", `${output.shape.join("×")} values from ${min} to ${max}, with a mean of ${mean}.`);
  }
  if (findings.length === 0) return element("p.empty", "Nothing was detected.");
  const areShares = !output.classes || output.probabilities;
  return element("ol.findings", ...findings.map((found) => findingRow(found, output, areShares)));
}

// A detector's other outputs are only the parts of its boxes.
export function describeResult(result, origin) {
  const { model, version, timing } = result;
  const detections = result.outputs.filter((output) => output.boxes);
  const outputs = detections.length ? detections : result.outputs;
  const named = (output) => (outputs.length > 1 ? [element("h3", output.name)] : []);
  const source = `${origin} · ${model} version ${version} · ran in ${duration(timing.run_us)}`;
  return [...outputs.flatMap((output) => [...named(output), describeOutput(output)]), element("p.quiet", source)];
}
