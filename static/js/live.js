// Keeps parts of a page fresh. An element with data-live="/ws/…" gets the event `changed`
// whenever that socket speaks, and after every (re)connection, since changes may have been missed.

const FORBIDDEN = 4403;
const LONGEST_WAIT_MS = 10_000;
const AGING_MS = 15_000;
const troubled = new Set();

/** A WebSocket that reconnects. `path` may be a function, to resume from a cursor. */
export function connect(path, { onOpen, onMessage }) {
  let socket, timer;
  let failures = 0;

  function report(inTrouble) {
    troubled[inTrouble ? "add" : "delete"](open);
    document.getElementById("offline").hidden = troubled.size === 0;
  }

  function open() {
    const url = new URL(typeof path === "function" ? path() : path, location.href);
    url.protocol = url.protocol.replace("http", "ws");
    socket = new WebSocket(url);
    socket.onmessage = (event) => onMessage(event.data);
    socket.onopen = () => {
      failures = 0;
      report(false);
      onOpen?.();
    };
    socket.onclose = ({ code }) => {
      if (code === FORBIDDEN) return location.reload();
      report(++failures > 2);
      timer = setTimeout(open, Math.min(250 * 2 ** failures, LONGEST_WAIT_MS) * (0.5 + Math.random() / 2));
    };
  }

  open();
  return {
    send: (data) => socket.readyState === WebSocket.OPEN && socket.send(data),
    close() {
      clearTimeout(timer);
      socket.onclose = socket.onmessage = null;
      socket.close();
      report(false);
    },
  };
}

const sockets = new Map();
const stale = new Set();
const regions = () => [...document.querySelectorAll("[data-live]")];

// Replacing a region would close its menu or dialog, or drop what is being selected or typed.
function inUse(region) {
  const selection = getSelection();
  return (
    document.hidden ||
    document.querySelector("dialog[open]") ||
    region.matches(".htmx-request") ||
    region.querySelector(".dropdown-menu.show, :is(a, button):active, :is(input:not([data-selects]), select, textarea):focus, [data-selects]:active") ||
    (!selection.isCollapsed && region.contains(selection.anchorNode))
  );
}

let retry;

function refreshStale() {
  clearTimeout(retry);
  for (const region of stale) {
    if (region.isConnected && inUse(region)) continue;
    stale.delete(region);
    if (region.isConnected) region.dispatchEvent(new Event("changed"));
    else refreshLater(region.dataset.live); // It was replaced meanwhile, perhaps by older data.
  }
  if (stale.size) retry = setTimeout(refreshStale, 200);
}

function refreshLater(path) {
  for (const region of regions()) if (region.dataset.live === path) stale.add(region);
}

function followRegions() {
  const wanted = new Set(regions().map((region) => region.dataset.live));
  for (const [path, socket] of sockets) {
    if (wanted.has(path)) continue;
    socket.close();
    sockets.delete(path);
  }
  for (const path of wanted) {
    const refresh = () => {
      refreshLater(path);
      refreshStale();
    };
    if (!sockets.has(path)) sockets.set(path, connect(path, { onOpen: refresh, onMessage: refresh }));
  }
}

// Figures marked data-ages, such as usage, change without a notice.
setInterval(() => {
  for (const part of document.querySelectorAll("[data-ages]")) stale.add(part.closest("[data-live]"));
  refreshStale();
}, AGING_MS);

// A wide table stays where it was scrolled to.
const wideTables = (region) => [...region.querySelectorAll(".table-responsive")];
let scrolled = [];
document.addEventListener("htmx:beforeSwap", ({ target }) => (scrolled = wideTables(target).map((table) => table.scrollLeft)));
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.dataset.live) wideTables(target).forEach((table, index) => (table.scrollLeft = scrolled[index] ?? 0));
});

// htmx gives the focus back only to elements that have an id.
let focusedLink;
document.addEventListener("htmx:beforeSwap", ({ target }) => {
  focusedLink = target.contains(document.activeElement) && document.activeElement.href;
});
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (!focusedLink || document.activeElement !== document.body) return;
  [...target.querySelectorAll("a")].find((link) => link.href === focusedLink)?.focus({ preventScroll: true });
});

document.addEventListener("htmx:afterSettle", followRegions);
document.addEventListener("htmx:afterSettle", refreshStale);
// Not sooner: until htmx has processed the page, nothing listens for `changed`.
document.addEventListener("DOMContentLoaded", followRegions);
