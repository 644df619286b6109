// The wizard's small conveniences: adding and removing rows, pasting variables, taking a suggested command.

let rowsAdded = 0;

function addRow(list) {
  const key = `n${Date.now().toString(36)}${rowsAdded++}`;
  const template = list.querySelector(":scope > template");
  template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll("__key__", key));
  htmx.process(template.previousElementSibling);
  return template.previousElementSibling;
}

function announce(input) {
  input.dispatchEvent(new Event("input", { bubbles: true }));
}

const actions = {
  addRow(button) {
    const list = button.closest("[data-list]").querySelector("[data-rows]");
    const name = button.dataset.addRow;
    const listed = name && [...list.querySelectorAll("[name$='.name']")].find((input) => input.value === name);
    const row = listed ? listed.closest("[data-row]") : addRow(list);
    const [first, second] = row.querySelectorAll(".form-control, .form-select");
    if (name) first.value = name;
    (name ? second : first).focus();
    announce(first);
  },

  removeRow(button) {
    const row = button.closest("[data-row]");
    const form = button.form;
    row.parentElement.closest("[data-list]").querySelector(":scope > .btn-list > button")?.focus();
    row.remove();
    announce(form.elements.name);
    if (row.matches(".task")) document.dispatchEvent(new Event("wizard:reshape"));
  },

  useCommand(button) {
    const command = button.closest(".task").querySelector("textarea[aria-required]");
    command.select();
    command.focus();
    // Unlike setting the value, this can be undone with Ctrl+Z.
    document.execCommand("insertText", false, button.dataset.useCommand);
  },
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  for (const [name, act] of Object.entries(actions)) if (button && name in button.dataset) act(button);
});

// NAME=VALUE lines pasted into a name become rows, as they do in the box for them.
document.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text");
  if (!event.target.matches?.(".variable [name$='.name']") || !text.includes("=")) return;
  const row = event.target.closest("[data-row]");
  if (event.target.value || row.querySelector("[name$='.secret']:checked")) return;
  event.preventDefault();
  const box = row.closest("[data-list]").querySelector("[name$='_paste.lines']");
  box.value = [box.value, text].filter(Boolean).join("\n");
  if (!row.querySelector("[name$='.value']").value) row.remove();
  document.dispatchEvent(new Event("wizard:reshape"));
});

// A value is a text area so that it can hold several lines, but a stray Enter should not add one.
document.addEventListener("keydown", (event) => {
  const plainEnter = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  if (plainEnter && event.target.matches(".variable textarea")) event.preventDefault();
});
