// The wizard's upload box. The form may be drawn again at any time, so boxes are found by their input's name.

import { notify } from "../site.js";
import { pack } from "./tar.js";

const MIB = 1024 ** 2;
const MAX_UPLOAD_MIB = 256;
const MAX_UNPACKED_MIB = 1024;
const MAX_FILES = 50000;
const NEVER_CODE = new Set([".git", ".venv", "__pycache__", "node_modules", ".ipynb_checkpoints"]);

const boxNamed = (name) => document.querySelector(`[data-upload="${CSS.escape(name)}"]`);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const shown = new Map(); // By input name: what its box says.
const requests = new Map(); // By input name: the upload in progress.

class Refusal extends Error {}

function show(name, ...nodes) {
  shown.set(name, nodes);
  boxNamed(name)?.querySelector(".upload-status").replaceChildren(...nodes);
}

function describe(upload) {
  const count = interpolate(ngettext("%s file", "%s files", upload.file_count), [upload.file_count.toLocaleString()]);
  const size = upload.size < MIB ? `${Math.ceil(upload.size / 1024)} KiB` : `${(upload.size / MIB).toFixed(1)} MiB`;
  return [
    element("strong", { textContent: upload.name }),
    ` · ${count} · ${size}`,
    element("div", { className: "text-secondary font-monospace", textContent: upload.top_names.join(", ") }),
  ];
}

async function describeChosen(box) {
  const id = box?.querySelector("input[type=hidden]").value;
  const response = id && (await fetch(`${box.dataset.url}${encodeURIComponent(id)}/`).catch(() => null));
  return response?.ok ? describe(await response.json()) : [];
}

// One file goes as it is, so that the server can unpack it. Anything more is packed here.
async function bundle(files, folderName) {
  const kept = files.filter(([path]) => !path.split("/").some((part) => NEVER_CODE.has(part)));
  const bytes = kept.reduce((total, [, file]) => total + file.size, 0);
  if (!kept.length) throw new Refusal(gettext("There are no files in it."));
  if (kept.length > MAX_FILES || bytes > MAX_UNPACKED_MIB * MIB) {
    const message = gettext("That is more than %s files or %s MiB. Mount data instead.");
    throw new Refusal(interpolate(message, [MAX_FILES.toLocaleString(), MAX_UNPACKED_MIB]));
  }
  const packed = Boolean(folderName) || kept.length > 1;
  const sorted = kept.sort(([first], [second]) => (first < second ? -1 : 1));
  const file = packed ? new File([await pack(sorted)], `${folderName || "files"}.tar.gz`) : kept[0][1];
  if (file.size > MAX_UPLOAD_MIB * MIB) {
    throw new Refusal(interpolate(gettext("That is larger than %s MiB. Mount data instead."), [MAX_UPLOAD_MIB]));
  }
  return { file, unwrap: !packed };
}

// fetch() cannot report an upload's progress.
function send(box, request, fields, meter) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...fields, workspace: box.dataset.workspace })) body.append(name, value);
  request.open("POST", box.dataset.url);
  request.responseType = "json";
  request.setRequestHeader("X-CSRFToken", document.querySelector("[name=csrfmiddlewaretoken]").value);
  request.upload.onprogress = ({ loaded, total }) => (meter.value = loaded / total);
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      const refusal = request.response?.errors?.map((error) => error.message).join(" ");
      if (request.status === 201) resolve(request.response);
      else reject(refusal ? new Refusal(refusal) : new Error(request.statusText));
    };
    request.send(body);
  });
}

async function upload(box, choice) {
  const name = box.dataset.upload;
  const request = new XMLHttpRequest();
  const meter = element("progress", { className: "meter", value: 0 });
  requests.get(name)?.abort();
  requests.set(name, request);
  show(name, gettext("Uploading…"), meter);
  try {
    const stored = await send(box, request, await bundle(...(await choice)), meter);
    if (requests.get(name) !== request) return;
    show(name, ...describe(stored));
    const input = boxNamed(name)?.querySelector("input[type=hidden]");
    if (!input) return;
    input.value = stored.id;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  } catch (error) {
    const earlier = await describeChosen(boxNamed(name));
    if (requests.get(name) !== request) return;
    const textContent = error instanceof Refusal ? error.message : gettext("The upload failed. Try again.");
    if (earlier.length) earlier.unshift(gettext("Still chosen:"), " ");
    show(name, element("div", { className: "text-danger", textContent }), ...earlier);
  } finally {
    if (requests.get(name) === request) requests.delete(name);
  }
}

function picked(files) {
  const folder = files[0].webkitRelativePath.split("/")[0];
  return [files.map((file) => [folder ? file.webkitRelativePath.slice(folder.length + 1) : file.name, file]), folder];
}

async function walk(entry, path) {
  if (NEVER_CODE.has(entry.name)) return [];
  if (entry.isFile) return [[path, await new Promise((resolve, reject) => entry.file(resolve, reject))]];
  const reader = entry.createReader();
  const found = [];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const child of batch) found.push(await walk(child, path ? `${path}/${child.name}` : child.name));
  }
  return found.flat();
}

async function dropped(entries) {
  const folder = entries.length === 1 && entries[0].isDirectory ? entries[0].name : "";
  return [(await Promise.all(entries.map((entry) => walk(entry, folder ? "" : entry.name)))).flat(), folder];
}

async function restore(box) {
  const name = box.dataset.upload;
  box.dataset.restored = "";
  if (requests.has(name)) return show(name, ...shown.get(name));
  const chosen = await describeChosen(box);
  if (chosen.length && !requests.has(name)) show(name, ...chosen);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-upload] [data-pick]");
  if (!button) return;
  const chooser = element("input", { type: "file", multiple: true, webkitdirectory: button.dataset.pick === "folder" });
  chooser.addEventListener("change", () => chooser.files.length && upload(button.closest("[data-upload]"), picked([...chooser.files])));
  chooser.click();
});

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    const box = event.target.closest?.("[data-upload]");
    if (!box) return;
    event.preventDefault();
    box.classList.toggle("is-over", type === "dragover");
    if (type !== "drop") return;
    upload(box, dropped([...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean)));
  });
}

// Otherwise the job would go on with the code that was uploaded before.
addEventListener("submit", (event) => {
  const busy = [...requests.keys()].map(boxNamed).find((box) => box && event.target.contains(box));
  if (!busy) return;
  event.preventDefault();
  event.stopPropagation();
  notify(gettext("Wait until the upload has finished."));
}, { capture: true });

const restoreAll = () => document.querySelectorAll("[data-upload]:not([data-restored])").forEach(restore);
new MutationObserver(restoreAll).observe(document.body, { childList: true, subtree: true });
restoreAll();
