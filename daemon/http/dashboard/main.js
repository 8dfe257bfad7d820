// Polls the daemon, and hands what it hears to each part of the page.

import { showCameras } from "./cameras.js";
import { showCores } from "./cores.js";
import { forgetToken, hasToken, poll, setToken } from "./daemon.js";
import { showLayers } from "./layers.js";
import { selectModel, showModels, whenModelsChange } from "./models.js";
import { offerPackages, whenLoaded } from "./package.js";
import { byId, setText, showProblem, size } from "./page.js";
import { aimPicturesAt, whenInferred } from "./picture.js";

const POLL_MS = 1000;

let timer;
let latestRound = 0;

function showStatus(text) {
  setText(byId("status"), text);
  byId("status").classList.toggle("live", text === "Live");
}

function showAbout(info) {
  const parts = [
    info.version,
    info.capabilities.simulated ? "simulated cores" : info.backend,
    `${info.isa} kernels`,
    `${size(info.memory.used_bytes)} in use`,
    hasToken() && `${info.role} token`,
    info.store?.damaged && `${info.store.damaged} damaged in the store`,
  ];
  setText(byId("about"), parts.filter(Boolean).join(" · "));
}

function showSignIn(wanted) {
  const appears = wanted && byId("sign-in").hidden;
  byId("sign-in").hidden = !wanted;
  byId("sign-out").hidden = wanted || !hasToken();
  document.querySelector("main").hidden = wanted;
  if (appears) byId("token").focus();
}

function showConnection(error) {
  const locked = error?.code === "unauthorized";
  showStatus(locked ? "Locked" : error ? "No connection" : "Live");
  showProblem("offline", error && !locked && { message: `${error.message} Trying again.` });
  document.querySelector("main").classList.toggle("stale", Boolean(error));
  if (locked && hasToken()) {
    forgetToken();
    showProblem("token-problem", error);
  }
  if (locked || !error) showSignIn(locked);
  return locked;
}

async function readAndShow(round) {
  const [info, { models }] = await Promise.all([poll("info"), poll("model.list")]);
  if (round !== latestRound) return;
  const isAdmin = info.role === "admin";
  const model = showModels(models, isAdmin);
  showAbout(info);
  showCores(info);
  offerPackages(model, isAdmin);
  aimPicturesAt(model);
  showConnection(null);

  const stats = model?.active && (await poll("stats", { model: model.name }).catch((e) => e));
  if (round !== latestRound) return;
  showLayers(model, stats);
  showCameras(stats?.cameras && stats, isAdmin);
}

// A newer round makes any that still waits obsolete.
async function refresh() {
  const round = ++latestRound;
  clearTimeout(timer);
  try {
    await readAndShow(round);
  } catch (error) {
    if (round === latestRound && showConnection(error)) return;
  }
  if (round === latestRound && !document.hidden) timer = setTimeout(refresh, POLL_MS);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  byId("token").value = "";
  showProblem("token-problem", null);
  refresh();
});

byId("sign-out").addEventListener("click", () => {
  forgetToken();
  location.reload();
});

// Otherwise a file that misses its target would replace the page.
for (const type of ["dragover", "drop"]) {
  document.addEventListener(type, (event) => event.preventDefault());
}
document.addEventListener("visibilitychange", () => document.hidden || refresh());

whenModelsChange(refresh);
whenInferred(refresh);
whenLoaded((name) => {
  selectModel(name);
  refresh();
});
refresh();
