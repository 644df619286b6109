// A field marked data-shown-when="NAME VALUE…" shows only while the control NAME has one of those values.

function showWhatApplies() {
  for (const row of document.querySelectorAll("[data-shown-when]")) {
    const [name, ...values] = row.dataset.shownWhen.split(" ");
    const applies = values.includes(row.closest("form").elements[name].value);
    row.hidden = !applies && !row.querySelector(".invalid-feedback");
  }
}

// A kubeconfig is a file or a text: giving one withdraws the other.
document.addEventListener("input", ({ target }) => {
  const other = { upload: "kubeconfig", kubeconfig: "upload" }[target.name];
  if (other) target.form.elements[other].value = "";
});

// Links to the RBAC manifest are for the namespace in the form, saved or not.
function linkToNamespace() {
  const typed = document.querySelector("#form [name=namespace]");
  if (!typed) return;
  for (const link of document.querySelectorAll("a[href*='/-/rbac/']")) {
    const query = new URLSearchParams(link.search);
    query.set("namespace", typed.value);
    link.search = query;
  }
}

document.addEventListener("input", linkToNamespace);
document.addEventListener("change", showWhatApplies);
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id !== "form") return;
  showWhatApplies();
  linkToNamespace();
  const error = target.querySelector(".alert-danger, .invalid-feedback");
  error?.closest(".field")?.querySelector("input, select, textarea").focus({ preventScroll: true });
  error?.scrollIntoView({ block: "center" });
});
showWhatApplies();
linkToNamespace();
