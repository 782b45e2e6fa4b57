"use strict";

const REFRESH_MS = 5000;
const PATIENCE_MS = 15000;
const CLUSTERS_AT_FIRST = 12;

const byId = (id) => document.getElementById(id);

let refreshedAt = byId("content").dataset.problem ? null : new Date();
let showsAllClusters = false;
let isRefreshing = false;

// Nodes are changed in place, so that scroll position, focus, selection and open details stay.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
  } else if (!shown.hasAttribute("data-owned-by-script")) {
    patchAttributes(shown, fresh);
    patchChildren(shown, fresh);
  }
}

function patchAttributes(shown, fresh) {
  for (const name of shown.getAttributeNames()) {
    const isTheReaders = name === "open" || name === "hidden";
    if (!isTheReaders && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}

function patchChildren(shown, fresh) {
  const wanted = [...fresh.childNodes].filter((node) => !isLayoutSpace(node));
  const wantedIds = new Set(wanted.map((node) => node.id));
  const withId = new Map();
  const withoutId = [];
  for (const node of [...shown.childNodes]) {
    if (isLayoutSpace(node) || (node.id && !wantedIds.has(node.id))) node.remove();
    else if (node.id) withId.set(node.id, node);
    else withoutId.push(node);
  }

  let next = shown.firstChild;
  for (const node of wanted) {
    let kept = node.id ? withId.get(node.id) : withoutId.shift();
    if (kept && kept.nodeName !== node.nodeName) {
      if (kept === next) next = next.nextSibling;
      kept.remove();
      kept = undefined;
    }
    if (kept) patch(kept, node);
    if (kept && kept === next) next = next.nextSibling;
    else shown.insertBefore(kept ?? node, next);
  }
  withoutId.forEach((node) => node.remove());
}

// Left in, the space between keyed rows would make every row move when one is added.
function isLayoutSpace(node) {
  const isSpace = node.nodeType === Node.TEXT_NODE && !node.nodeValue.trim();
  return isSpace && node.parentNode.hasAttribute("data-rows");
}

function filterClusters() {
  if (!byId("filter")) return;
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const rows = [...document.querySelectorAll(".cluster")];
  const matching = rows.filter((row) => words.every((word) => row.dataset.words.includes(word)));
  const fits = (row, place) => showsAllClusters || row.open || place < CLUSTERS_AT_FIRST;
  const visible = new Set(matching.filter(fits));
  for (const row of rows) row.hidden = !visible.has(row);
  byId("filter").hidden = false;
  byId("no-match").hidden = matching.length > 0;
  byId("show-all").hidden = matching.length <= CLUSTERS_AT_FIRST;
  byId("show-all").textContent = showsAllClusters
    ? "Show fewer"
    : `Show all ${matching.length} clusters`;
}

function showFreshness(problem) {
  const time = refreshedAt?.toLocaleTimeString();
  const age = refreshedAt ? `This page is stale: it is from ${refreshedAt.toLocaleString()}. ` : "";
  const warning = problem ? `${age}${problem} Trying again.` : "";
  document.body.classList.toggle("stale", Boolean(problem));
  byId("freshness").textContent = problem ? "Not updating" : `Updated ${time}`;
  // An alert is read aloud whenever it is written.
  if (byId("warning").textContent !== warning) byId("warning").textContent = warning;
}

// Gives what went wrong, if anything did.
async function update() {
  let reply, page;
  try {
    // Built from its parts, since fetch refuses an address that holds the password.
    reply = await fetch(location.origin + location.pathname, {
      headers: { Accept: "text/html" },
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    page = new DOMParser().parseFromString(await reply.text(), "text/html");
  } catch {
    return "The gateway does not answer.";
  }
  const content = page.getElementById("content");
  if (!reply.ok || !content) {
    return content?.dataset.problem ?? `The gateway answered ${reply.status}.`;
  }
  if (page.body.dataset.build !== document.body.dataset.build) location.reload();
  patch(byId("content"), content);
  document.title = page.title;
  refreshedAt = new Date();
  filterClusters();
}

async function refresh() {
  if (isRefreshing || document.hidden) return;
  isRefreshing = true;
  try {
    showFreshness(await update());
  } finally {
    isRefreshing = false;
  }
}

document.addEventListener("input", filterClusters);
document.addEventListener("click", (event) => {
  if (event.target.id !== "show-all") return;
  showsAllClusters = !showsAllClusters;
  filterClusters();
});
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, REFRESH_MS);

filterClusters();
showFreshness(byId("content").dataset.problem);
