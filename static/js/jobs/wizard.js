// The wizard is one form. The server draws it again whenever its shape changes, and for the review step.

import { describeFailure, notify } from "../site.js";
import { keepDraft, keptDraft, saveDraft } from "./draft.js";
import "./rows.js";

const ADVICE_DELAY_MS = 350;
const REVIEW = "#review";
const TOKEN = "csrfmiddlewaretoken";

const wizard = () => document.getElementById("wizard");
const typed = () => new URLSearchParams([...new FormData(wizard())].filter(([name]) => name !== TOKEN));
const changed = new Set(); // Inputs whose change the server has not yet followed.
let drawing, advising, adviceTimer, composing, signedIn;

// Signing in again, in any tab, changes the token.
function renewToken(form) {
  const cookie = (name) => document.cookie.match(`(?:^|; )${name}=(\\w+)`)?.[1];
  const token = cookie("__Host-trainshed_csrf") ?? cookie("csrftoken");
  if (token) form.elements[TOKEN].value = token;
  return form.elements[TOKEN].value;
}

async function post(values, action, { signal } = {}) {
  const body = new URLSearchParams([...values, ["action", action], ...[...changed].map((name) => ["changed", name])]);
  body.set(TOKEN, renewToken(wizard()));
  const response = await fetch(wizard().getAttribute("action"), { method: "POST", body, signal, headers: { "HX-Request": "true" } });
  const signedOut = response.redirected || response.status === 403;
  document.getElementById("signed-out").hidden = !signedOut;
  if (signedOut) {
    saveDraft(wizard());
    throw new DOMException("", "SignedOut");
  }
  if (!response.ok) throw new DOMException(describeFailure(response.status), "Refused");
  return document.createRange().createContextualFragment(await response.text());
}

function report(error) {
  if (error.name === "SignedOut") document.getElementById("signed-out").focus();
  else if (error.name !== "AbortError") notify(error.name === "Refused" ? error.message : describeFailure());
}

// Replacing the form would swallow a half-made click, or a half-composed Chinese word.
async function untilIdle() {
  while (composing || wizard().querySelector("button:active, a:active, label:active, summary:active")) {
    await new Promise((resolve) => setTimeout(resolve, 30));
  }
}

async function redraw(action, restored) {
  clearTimeout(adviceTimer);
  advising?.abort();
  drawing?.abort();
  const own = (drawing = new AbortController());
  wizard().ariaBusy = "true";
  try {
    let sent, drawn;
    do {
      sent = typed();
      drawn = await post(restored ?? sent, action, own);
      await untilIdle();
      own.signal.throwIfAborted();
    } while (!restored && String(sent) !== String(typed())); // The user went on typing meanwhile.
    changed.clear();
    replaceForm(drawn.getElementById("wizard"));
    if (action === "review") afterReview();
    if (action === "add_task") [...wizard().querySelectorAll("[name$='.pool']")].at(-1).focus();
    keepDraft(wizard());
  } catch (error) {
    report(error);
  } finally {
    if (drawing === own) drawing = wizard().ariaBusy = null;
  }
}

function replaceForm(form) {
  const { id, selectionStart, selectionEnd } = document.activeElement;
  for (const fold of form.querySelectorAll("details[id]")) fold.open ||= document.getElementById(fold.id)?.open;
  wizard().replaceWith(form);
  htmx.process(form);
  showRelevant();
  const focused = id && document.getElementById(id);
  if (!focused) return;
  focused.focus({ preventScroll: true });
  if (typeof selectionStart === "number") focused.setSelectionRange(selectionStart, selectionEnd);
}

function afterReview() {
  if (wizard().dataset.step !== "review") return document.getElementById("problems").focus();
  if (location.hash !== REVIEW) history.pushState(null, "", REVIEW);
  scrollTo({ top: 0, behavior: "instant" });
  document.getElementById("review-title").focus({ preventScroll: true });
}

async function advise() {
  if (drawing) return;
  advising?.abort();
  advising = new AbortController();
  // Advice is a courtesy: the review step says all of it again, and reports failures.
  const drawn = await post(typed(), "advise", advising).catch(() => null);
  await untilIdle();
  for (const part of drawn?.querySelectorAll("[data-advice]") ?? []) document.getElementById(part.id)?.replaceWith(part);
}

// data-when="INPUT" data-is="a b": shown only while that input has one of these values.
function showRelevant() {
  for (const part of wizard().querySelectorAll("[data-when]")) {
    part.hidden = !part.dataset.is.split(" ").includes(wizard().elements[part.dataset.when].value);
  }
}

// An error is about what the input held then. The next review judges the new value.
function withdrawError(input) {
  input.classList.remove("is-invalid");
  input.ariaInvalid = null;
  document.getElementById(`${input.id}_error`)?.replaceChildren();
}

function configure(inputId) {
  wizard().dataset.step = "configure";
  keepDraft(wizard());
  const input = document.getElementById(inputId ?? "id_name");
  const place = input.closest(".field, [data-row]") ?? input;
  const fold = input.closest("details");
  if (fold) fold.open = true;
  place.scrollIntoView({ block: "center", behavior: "instant" });
  (input.type === "hidden" ? place.querySelector("input:not([type=hidden]), button") : input)?.focus({ preventScroll: true });
}

// A post that leaves the page would end at the sign-in page, without the form.
async function sendIfSignedIn(button) {
  try {
    await post(typed(), "advise");
    signedIn = true;
    button.form?.requestSubmit(button);
  } catch (error) {
    report(error);
  } finally {
    signedIn = false;
  }
}

// A reload keeps the history entry, and the draft with it. The redraw has the server seal new secrets first.
async function switchLanguage(form, button) {
  await redraw("reshape");
  renewToken(form);
  await fetch(form.action, { method: "POST", body: new FormData(form, button), redirect: "manual" });
  saveDraft(wizard());
  location.reload();
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (form.matches("[data-language]")) {
    event.preventDefault();
    switchLanguage(form, submitter).catch(report);
  }
  if (form !== wizard() || signedIn) return;
  event.preventDefault();
  const action = submitter?.value ?? "review";
  if (action === "submit" || action === "download") sendIfSignedIn(submitter);
  else redraw(action);
}, { capture: true });

document.addEventListener("change", ({ target }) => {
  if (target.form !== wizard()) return;
  showRelevant();
  keepDraft(wizard());
  if (!target.matches("[data-reshapes]")) return;
  changed.add(target.name);
  redraw("reshape");
});

document.addEventListener("input", ({ target }) => {
  if (target.form !== wizard()) return;
  keepDraft(wizard());
  withdrawError(target);
  if (!target.matches("[data-advises]")) return;
  clearTimeout(adviceTimer);
  adviceTimer = setTimeout(advise, ADVICE_DELAY_MS);
});

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-reshapes-on-return]")) addEventListener("focus", () => redraw("reshape"), { once: true });
  const link = event.target.closest("[data-go-to]");
  if (!link) return;
  event.preventDefault();
  if (location.hash === REVIEW) history.replaceState(history.state, "", location.pathname + location.search);
  configure(link.dataset.goTo || undefined);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.form === wizard()) wizard().requestSubmit();
});

document.addEventListener("wizard:reshape", () => redraw("reshape"));
document.addEventListener("compositionstart", () => (composing = true));
document.addEventListener("compositionend", () => (composing = false));
addEventListener("popstate", () => {
  if (location.hash === REVIEW) redraw("review");
  else if (wizard().dataset.step === "review") configure();
});

showRelevant();
if ("posted" in wizard().dataset) {
  // After an import, a reload would post the file again and start over.
  history.replaceState(null, "", wizard().getAttribute("action"));
  saveDraft(wizard());
} else {
  const draft = keptDraft(wizard());
  if (draft) redraw("reshape", draft);
}
if (location.hash === REVIEW) history.replaceState(history.state, "", location.pathname + location.search);
