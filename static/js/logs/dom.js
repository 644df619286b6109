// What the viewer, its search and the curves share.

export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

/** The elements under `root` that have data-part, by name. */
export function partsOf(root) {
  return Object.fromEntries([...root.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]));
}

export function toQuery(parameters) {
  return new URLSearchParams(Object.entries(parameters).filter(([, value]) => (value ?? "") !== ""));
}

/** Throws an Error with a sentence for the user. It has `refused` if asking again would not help. */
export async function getJson(url, parameters = {}) {
  const response = await fetch(`${url}?${toQuery(parameters)}`).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (response?.ok && body) return body;
  const message = body?.errors?.[0].message ?? gettext("The console did not answer as expected. Try again.");
  throw Object.assign(new Error(message), { refused: Boolean(body?.errors) });
}

export const pressed = (button) => button.getAttribute("aria-pressed") === "true";

export function press(button, on = !pressed(button)) {
  button.setAttribute("aria-pressed", on);
  return on;
}

export const rankLabel = (rank) => interpolate(gettext("Rank %s"), [rank]);
