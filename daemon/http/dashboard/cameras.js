// The selected model's cameras and its shadow, and a live view of one camera.

import { poll } from "./daemon.js";
import { byId, counted, duration, element, percent, setText, showProblem, showRows } from "./page.js";
import { describeResult, drawResult } from "./result.js";

const PAUSE_MS = 100; // between frames of the live view, which must not slow the daemon down

let watched; // {model, camera}
let shown = [];
let earlier; // the statistics that rates are measured from

function bitmapOf({ width, height, channels, data }) {
  const bytes = atob(data);
  const image = new ImageData(width, height);
  image.data.fill(255);
  for (let i = 0; i < width * height; i++) {
    for (let c = 0; c < 3; c++) image.data[4 * i + c] = bytes.charCodeAt(channels * i + (c % channels));
  }
  return createImageBitmap(image);
}

async function showFrame(result) {
  const { width, height } = result.preview;
  const picture = result.picture ?? { width, height, region: { x: 0, y: 0, width, height } };
  const bitmap = await bitmapOf(result.preview);
  drawResult(byId("live-canvas"), { ...result, picture }, bitmap, true);
  bitmap.close();
  byId("live-results").replaceChildren(...describeResult(result, result.camera));
}

async function watch(choice) {
  watched = choice;
  byId("live").hidden = true;
  showProblem("live-problem", null);
  showCameras(...shown);
  while (choice && watched === choice) {
    const result = document.hidden ? null : await poll("camera.watch", choice).catch((error) => error);
    if (watched !== choice) return;
    showProblem("live-problem", result instanceof Error && result);
    if (result?.preview) await showFrame(result);
    if (result?.preview && watched === choice) byId("live").hidden = false;
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  }
}

function rateOf(camera, stats) {
  const before = earlier?.cameras.find(({ name }) => name === camera.name);
  if (!before || before.frames > camera.frames) return camera.fps;
  return (1e6 * (camera.frames - before.frames)) / (stats.elapsed_us - earlier.elapsed_us);
}

function makeRow() {
  const figures = Array.from({ length: 5 }, () => element("td.figure"));
  return element("tr", element("td.name"), ...figures, element("td.figure", element("button.small")));
}

function updateRow(row, camera, stats, isAdmin) {
  const dropped = Object.values(camera.dropped).reduce((a, b) => a + b);
  const { p50, p99 } = camera.total_us;
  camera.rate ??= rateOf(camera, stats);
  const texts = [camera.name, camera.priority, camera.rate.toFixed(1), dropped, duration(p50), duration(p99)];
  texts.forEach((text, i) => setText(row.children[i], `${text}`));
  const button = row.querySelector("button");
  const isWatched = watched?.camera === camera.name;
  setText(button, isWatched ? "Stop" : "Watch");
  button.ariaLabel = `${button.textContent} ${camera.name}`;
  button.disabled = !isAdmin;
  button.onclick = () => watch(isWatched ? null : { model: stats.model, camera: camera.name });
}

function describeShadow({ version, frames, failed, agreement, run_us, active_run_us, saturated, active_saturated }) {
  const parts = [
    `Shadow version ${version} has run ${counted(frames, "frame")}`,
    failed && `${failed} failed`,
    agreement !== null && `agrees on ${percent(agreement)}`,
    frames && `${duration(run_us)} against ${duration(active_run_us)}`,
    saturated !== null && `worst layer clips ${percent(saturated)} against ${percent(active_saturated)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

// `stats` is absent if there are none.
export function showCameras(stats, isAdmin) {
  if (stats !== shown[0]) {
    const continues = shown[0]?.identity === stats?.identity && shown[0]?.elapsed_us < stats?.elapsed_us;
    earlier = continues ? shown[0] : undefined;
  }
  shown = [stats, isAdmin];
  if (watched && watched.model !== stats?.model) return watch(null);
  const cameras = stats?.cameras ?? [];
  byId("cameras").hidden = cameras.length === 0;
  showRows(byId("camera-rows"), cameras, makeRow, (row, camera) => updateRow(row, camera, stats, isAdmin));
  byId("shadow").hidden = !stats?.shadow;
  if (stats?.shadow) setText(byId("shadow"), describeShadow(stats.shadow));
}
