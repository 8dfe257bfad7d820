// A card for each core, with its load since the last poll.

import { byId, counted, element, setShare, setText, showRows, track } from "./page.js";

const SHORTEST_INTERVAL_US = 500000;

let earlier;
let loads = [];

function measureLoads(info) {
  if (earlier?.uptime_us > info.uptime_us) earlier = undefined; // the daemon was restarted
  const elapsed = info.uptime_us - (earlier?.uptime_us ?? 0);
  if (earlier && elapsed < SHORTEST_INTERVAL_US) return;
  loads = info.cores.map((core, i) => (core.busy_us - (earlier?.cores[i]?.busy_us ?? 0)) / elapsed);
  earlier = info;
}

function makeCard() {
  const heading = element("div.heading", element("span.key"), element("span.load"));
  return element("div", heading, track(), element("p.quiet"));
}

function updateCard(card, core) {
  const [heading, bar, details] = card.children;
  const ready = core.state === "ready";
  const load = Math.min(loads[core.id] ?? 0, 1);
  card.className = `card core ${core.kind} ${ready ? "" : "down"}`;
  setText(heading.firstChild, `Core ${core.id} · ${core.kind.toUpperCase()}`);
  setText(heading.lastChild, ready ? `${Math.round(100 * load)}%` : core.state);
  setShare(bar, load);
  const facts = [
    counted(core.runs, "run"),
    core.waiting && `${core.waiting} waiting`,
    core.failures && counted(core.failures, "failure"),
    core.restarts && counted(core.restarts, "restart"),
  ];
  setText(details, facts.filter(Boolean).join(" · "));
}

export function showCores(info) {
  measureLoads(info);
  showRows(byId("cores"), info.cores, makeCard, updateCard);
}
