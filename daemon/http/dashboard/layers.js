// The selected model's figures, and a bar for each layer in its core's colour.

import { byId, counted, duration, element, percent, setShare, setText, showProblem, showRows, track } from "./page.js";

const SATURATION_TO_MARK = 0.01;
const SHORTEST_INTERVAL_US = 500000;

let shown = [];
let earlier; // the statistics that the next interval starts from
let recent; // {frames, times} of the latest interval that had frames
let frameRate = null;

// The daemon gives means since its last reset, so an interval's comes from two of them.
function meanBetween(before, after, i) {
  const runs = (stats) => stats.groups[stats.layers[i].group - 1].runs;
  const total = (stats) => runs(stats) * (stats.layers[i].time_us?.mean ?? 0);
  const mean = after.layers[i].time_us?.mean ?? null;
  const count = runs(after) - runs(before);
  return mean === null || count <= 0 ? mean : Math.max(total(after) - total(before), 0) / count;
}

function measureInterval(stats) {
  const continues =
    earlier?.model === stats.model &&
    earlier.version === stats.version &&
    earlier.layers.length === stats.layers.length &&
    earlier.elapsed_us <= stats.elapsed_us &&
    earlier.frames <= stats.frames;
  if (!continues) {
    [earlier, recent, frameRate] = [stats, undefined, null];
    return;
  }
  const frames = stats.frames - earlier.frames;
  const elapsed = stats.elapsed_us - earlier.elapsed_us;
  if (elapsed < SHORTEST_INTERVAL_US) return;
  if (frames) recent = { frames, times: stats.layers.map((_, i) => meanBetween(earlier, stats, i)) };
  frameRate = (1e6 * frames) / elapsed;
  earlier = stats;
}

function showFigures(stats) {
  const figures = stats
    ? [
        ["Frames", stats.frames.toLocaleString("en")],
        ["Per second", frameRate?.toFixed(frameRate < 10 ? 1 : 0) ?? "–"],
        ["Median", duration(stats.total_us.p50)],
        ["99% within", duration(stats.total_us.p99)],
        ["Decoding", duration(stats.decode.time_us.p50)],
        ["Dropped", Object.values(stats.dropped).reduce((a, b) => a + b).toLocaleString("en")],
      ]
    : [];
  const make = () => element("div", element("dt"), element("dd"));
  showRows(byId("figures"), figures, make, (row, [name, value]) => {
    setText(row.firstChild, name);
    setText(row.lastChild, value);
  });
}

function groupRows(stats) {
  return stats.groups.map((group) => ({
    index: group.group,
    name: `Layers ${group.ranges.map(({ first, last }) => `${first}–${last}`).join(", ")}`,
    type: "group",
    core: group.core,
    time: group.time_us.mean,
  }));
}

const showsEstimates = () => document.querySelector("#source :checked").value === "estimated";

function withTail({ tail }, layers) {
  const row = tail && { index: "", name: "Float tail", type: "on the host", core: "cpu", time: tail.time_us.mean };
  return row ? [...layers, row] : layers;
}

// Returns the rows, and a note that says what their times are.
function chooseRows(stats) {
  const timed = (time) => stats.layers.map((layer, i) => ({ ...layer, time: time(layer, i) }));
  if (showsEstimates()) {
    return [timed((layer) => layer.estimated_board_us), "Estimates for a board, from the cost model."];
  }
  if (stats.frames === 0) return [timed(() => null), "No frame has run yet. Try a picture."];
  if (stats.layers.some((layer) => layer.time_us === null)) {
    return [groupRows(stats), "This backend times whole groups, and not their layers."];
  }
  const count = recent?.frames ?? stats.frames;
  const mean = `Mean of ${recent ? "the latest " : ""}${counted(count, "frame")}`;
  const frames = count === 1 ? "The latest frame" : mean;
  return [
    timed((layer, i) => (recent ? recent.times[i] : layer.time_us.mean)),
    `${frames}${stats.simulated ? ", simulated on this host" : ""}.`,
  ];
}

function makeRow() {
  const name = element("span.name", element("bdi"), " ", element("span.quiet"));
  return element("li", element("span.quiet.figure"), name, track(), element("span.figure"), element("span"));
}

function updateRow(row, layer, longest) {
  const [index, name, bar, time, mark] = row.children;
  const saturates = layer.saturated >= SATURATION_TO_MARK;
  const sampled = layer.saturated == null ? "" : `, ${percent(layer.saturated)} saturated`;
  row.className = `layer ${layer.core}`;
  row.title = `${layer.name}: ${layer.type} on ${layer.core.toUpperCase()}${sampled}`;
  setText(index, `${layer.index}`);
  setText(name.firstChild, layer.name);
  setText(name.lastChild, layer.type);
  setShare(bar, layer.time / longest);
  bar.firstChild.classList.toggle("none", !layer.time);
  setText(time, duration(layer.time));
  mark.className = saturates ? "saturated" : "";
  setText(mark, saturates ? `▲ ${percent(layer.saturated)}` : "");
}

// `stats` is an Error if they could not be read, and absent without an active version.
export function showLayers(model, stats) {
  shown = [model, stats];
  const known = stats?.layers && stats;
  if (known) measureInterval(known);
  const absence = model ? `${model.name} has no active version.` : "Load a model to see its layers.";
  const [layers, note] = known ? chooseRows(known) : [[], stats?.message ?? absence];
  const rows = known && !showsEstimates() ? withTail(known, layers) : layers;
  const clipped = known?.winner_saturated;
  const warning = `The winning score clips in ${percent(clipped)} of frames, which can change the answer.`;
  showProblem("clipping", clipped >= SATURATION_TO_MARK && { message: warning });
  const longest = Math.max(...rows.map((row) => row.time ?? 0));
  setText(byId("layers-title"), known ? `Layers of ${known.model}, version ${known.version}` : "Layers");
  setText(byId("layers-note"), note);
  showFigures(known);
  showRows(byId("layers"), rows, makeRow, (row, layer) => updateRow(row, layer, longest));
  byId("legend").hidden = !known;
}

byId("source").addEventListener("change", () => showLayers(...shown));
