"use strict";

const REFRESH_MS = 5000;
const PATIENCE_MS = 15000;
const TYPING_MS = 200;
const MOST_KEPT = 50;
const SIGNED_OUT = "The token is no longer accepted.";

const byId = (id) => document.getElementById(id);

let refreshedAt = byId("content").dataset.problem ? null : new Date();
let typing;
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
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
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

// Moving a node takes the focus from it.
function show(content) {
  const focused = document.activeElement;
  patch(byId("content"), content);
  if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
  revealFilter();
}

function revealFilter() {
  if (byId("filter")) byId("filter").hidden = false;
}

function showFreshness(problem) {
  const time = refreshedAt?.toLocaleTimeString();
  const age = refreshedAt ? `This page is stale: it is from ${refreshedAt.toLocaleString()}. ` : "";
  const isSignedOut = problem === SIGNED_OUT;
  const warning = problem ? `${age}${problem} ${isSignedOut ? "" : "Trying again."}` : "";
  document.body.classList.toggle("stale", Boolean(problem));
  byId("freshness").textContent = problem ? "Not updating" : `Updated ${time}`;
  // An alert is read aloud whenever it is written.
  if ((byId("warning").firstChild?.nodeValue ?? "") === warning) return;
  byId("warning").textContent = warning;
  if (isSignedOut) {
    const link = Object.assign(document.createElement("a"), { textContent: "Sign in again" });
    link.href = location.origin + location.pathname + location.search;
    byId("warning").append(link);
  }
}

// It names the entries that are open or have the focus, so that the gateway still lists them.
function address() {
  const query = new URLSearchParams(location.search);
  const focused = document.activeElement?.closest(".cluster, .job");
  const kept = [focused, ...document.querySelectorAll(".job[open]")].filter(Boolean);
  for (const entry of kept.slice(0, MOST_KEPT)) query.append("keep", entry.id);
  // Built from its parts, since fetch refuses an address that holds the password.
  return `${location.origin}${location.pathname}?${query}`;
}

// Gives what went wrong, if anything did.
async function update() {
  const asked = address();
  let reply, page;
  try {
    reply = await fetch(asked, {
      headers: { Accept: "text/html", "X-Requested-With": "fetch" },
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    page = new DOMParser().parseFromString(await reply.text(), "text/html");
  } catch {
    return "The gateway does not answer.";
  }
  if (reply.status === 401 || reply.status === 403) return SIGNED_OUT;
  const content = page.getElementById("content");
  if (!reply.ok || !content) {
    return content?.dataset.problem ?? `The gateway answered ${reply.status}.`;
  }
  if (address() !== asked) return update();
  if (page.body.dataset.build !== document.body.dataset.build) location.reload();
  show(content);
  document.title = page.title;
  refreshedAt = new Date();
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

function select(query) {
  history.replaceState(null, "", `?${query}`);
}

document.addEventListener("input", (event) => {
  const query = new URLSearchParams(location.search);
  query.set("filter", event.target.value);
  query.delete("page");
  select(query);
  clearTimeout(typing);
  typing = setTimeout(refresh, TYPING_MS);
});
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-in-place]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const query = new URLSearchParams(link.search);
  // The link was written before the last keys were typed.
  if (byId("filter").value) query.set("filter", byId("filter").value);
  else query.delete("filter");
  select(query);
  refresh();
});
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, REFRESH_MS);

revealFilter();
showFreshness(byId("content").dataset.problem);
