// Carries a form over the sign-in page, in the tab's session storage. It must be given no secret.

const KEY = "stashed-form";
let signingOut = false;

// A browser may forbid storage, or have no room.
function attempt(act) {
  try {
    return act();
  } catch {
    return null;
  }
}

const read = () => attempt(() => JSON.parse(sessionStorage.getItem(KEY)));
const forget = () => attempt(() => sessionStorage.removeItem(KEY));

export function stash(form) {
  forget();
  if (!signingOut) attempt(() => sessionStorage.setItem(KEY, JSON.stringify(form)));
}

// The form that was open when the sign-in page came up.
export function interrupted() {
  return read()?.interrupted ? read() : null;
}

// Only the pages of a signed-in user have the shell.
if (!document.body.matches(".shell") && read()) stash({ ...read(), interrupted: true });
else if (!interrupted()) forget();

document.addEventListener("submit", ({ target }) => {
  signingOut = target.matches("[data-sign-out]");
  if (signingOut) forget();
});
