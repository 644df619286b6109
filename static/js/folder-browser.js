// The dialog behind a [data-browse] button: it walks a bucket's folders and fills an input with one.

import { notify } from "./site.js";

const dialog = Object.assign(document.createElement("dialog"), { className: "sheet folder-browser" });
dialog.setAttribute("aria-labelledby", "folder-browser-title");
document.body.append(dialog);
const styles = new URL("../css/folder-browser.css", import.meta.url);
document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href: styles }));

let opener, request;
const input = () => document.getElementById(opener.input);

async function show(address, cursor = "") {
  request?.abort();
  const { signal } = (request = new AbortController());
  const query = new URLSearchParams({ pool: opener.pool, workspace: opener.workspace, address, cursor });
  dialog.ariaBusy = "true";
  try {
    const reply = await fetch(`${opener.browse}?${query}`, { signal, redirect: "error" });
    if (!reply.ok) throw new Error(reply.statusText);
    dialog.innerHTML = await reply.text();
    dialog.querySelector(".folder-entries").focus();
  } catch {
    if (signal.aborted) return;
    dialog.close();
    notify(gettext("The folders cannot be shown. Check the pool, or type the address."));
  }
  dialog.ariaBusy = "false";
}

document.addEventListener("click", ({ target }) => {
  const step = target.closest(".folder-browser [data-open]");
  if (step) show(step.dataset.open, step.dataset.cursor);
  const button = target.closest("[data-browse]");
  if (!button) return;
  opener = { ...button.dataset };
  dialog.textContent = gettext("Loading…");
  dialog.returnValue = "";
  dialog.showModal();
  show(input().value);
});

dialog.addEventListener("close", () => {
  request.abort();
  if (!dialog.returnValue) return;
  const inside = dialog.querySelector("[name=inside]").value.split("/").map((name) => name.trim());
  input().value = dialog.returnValue + inside.map((name) => name && `${name}/`).join("");
  for (const type of ["input", "change"]) input().dispatchEvent(new Event(type, { bubbles: true }));
});
