// Behaviour that any page asks for with data attributes: confirm, copy, dialogs and shortcuts.

import "./live.js";
import "./stash.js";
import "./times.js";

const NOTICE_MS = 6000;
const DOUBLE_CLICK_MS = 1500;

export function notify(text) {
  const notices = document.querySelector(".notices");
  if ([...notices.children].some((notice) => notice.textContent === text)) return;
  const notice = Object.assign(document.createElement("div"), { className: "notice", textContent: text });
  notices.append(notice);
  setTimeout(() => notice.remove(), NOTICE_MS);
}

export function describeFailure(status) {
  if (status === 400 || status === 413) return gettext("The console refused the form: it is too large or malformed.");
  return gettext("The console did not answer as expected. Try again.");
}

export function ask(question, yesLabel) {
  const dialog = document.getElementById("confirm");
  const yes = dialog.querySelector("[value=yes]");
  dialog.querySelector("p").textContent = question;
  yes.textContent = yesLabel?.trim() || yes.dataset.default;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

// data-confirm="Question?" on a form or its button.
const confirmed = new WeakSet();
document.addEventListener(
  "submit",
  async (event) => {
    const { target: form, submitter } = event;
    const question = submitter?.dataset.confirm ?? form.dataset.confirm;
    if (!question || confirmed.delete(form)) return;
    event.preventDefault();
    event.stopPropagation();
    if (!(await ask(question, submitter?.textContent))) return;
    confirmed.add(form);
    form.requestSubmit(submitter);
  },
  { capture: true },
);

// A double click sends a form once.
const lastSent = new WeakMap();
document.addEventListener("submit", (event) => {
  const button = event.submitter ?? event.target;
  if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
  if (event.timeStamp - lastSent.get(button) < DOUBLE_CLICK_MS) event.preventDefault();
  else lastSent.set(button, event.timeStamp);
});

document.addEventListener("htmx:confirm", async (event) => {
  const { question, elt, issueRequest } = event.detail;
  if (!question) return;
  event.preventDefault();
  if (await ask(question, elt.matches("button") ? elt.textContent : "")) issueRequest(true);
});

// A live region or a poll that fails is tried again by itself; only what the user asked for is worth a notice.
for (const failure of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(failure, ({ detail }) => {
    if ((detail.requestConfig.triggeringEvent?.type ?? "changed") === "changed") return;
    notify(describeFailure(detail.xhr.status));
  });
}

async function copy(source) {
  // The clipboard API exists only on HTTPS and localhost.
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source.textContent);
    notify(gettext("Copied"));
  } else {
    getSelection().selectAllChildren(source);
    notify(gettext("Press Ctrl+C to copy the selected text."));
  }
}

document.addEventListener("click", ({ target }) => {
  const copier = target.closest("[data-copy]");
  if (copier) copy(copier.dataset.copy ? document.querySelector(copier.dataset.copy) : copier.previousElementSibling);
  const opener = target.closest("[data-dialog]");
  if (opener) document.querySelector(opener.dataset.dialog).showModal();
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (event.target.closest("input, textarea, select, dialog, [contenteditable], form[method=post]")) return;
  if (event.key === "?") document.getElementById("shortcuts").showModal();
  else if (event.key === "/") [...document.querySelectorAll("[type=search]")].find((box) => box.offsetParent)?.focus();
  else return document.querySelector(`[data-key="${CSS.escape(event.key)}"]`)?.click();
  event.preventDefault();
});

// "n" must not leave a page on which something has been typed.
document.addEventListener("input", ({ target }) => {
  if (target.closest("form[method=post]")) document.querySelector("[data-key=n]")?.removeAttribute("data-key");
});

document.querySelector(".is-invalid")?.focus();
