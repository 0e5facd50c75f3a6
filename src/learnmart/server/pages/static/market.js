// Copy buttons, the search by specification, and forgetting a signed-in page. The rest needs no script.

import { Noiseless, Refusal, sendable } from "./specification.js";

for (const button of document.querySelectorAll("[data-copy]")) {
  const code = button.parentElement.querySelector("code");
  const word = button.firstElementChild;
  button.hidden = false;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      word.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages that come over plain HTTP.
      getSelection().selectAllChildren(code);
      word.textContent = "Selected";
    }
    setTimeout(() => (word.textContent = "Copy"), 2000);
  });
}

// Browsers may keep a page whole for Back, even one marked no-store. A typed token must not come back with it,
// and a page that needed a token is emptied, then asked for again.
const signedIn = document.getElementById("who") !== null;
addEventListener("pagehide", () => {
  for (const field of document.querySelectorAll("[type=password]")) field.value = "";
  if (signedIn) document.body.replaceChildren();
});
addEventListener("pageshow", (event) => event.persisted && signedIn && location.reload());

for (const controls of document.querySelectorAll("[data-zooming]")) {
  const frame = controls.previousElementSibling;
  const [closer, farther] = controls.children;
  let zoom = 1;
  controls.hidden = false;
  controls.addEventListener("click", ({ target }) => {
    const factor = Number(target.dataset.zoom);
    if (!factor) return;
    const { clientWidth, clientHeight, scrollLeft, scrollTop, offsetHeight } = frame;
    zoom *= factor;
    frame.style.height = zoom > 1 ? `${offsetHeight}px` : "";
    frame.style.setProperty("--zoom", zoom);
    // The middle of the view stays where it is.
    frame.scrollTo(
      (scrollLeft + clientWidth / 2) * factor - clientWidth / 2,
      (scrollTop + clientHeight / 2) * factor - clientHeight / 2,
    );
    closer.disabled = zoom >= 4;
    farther.disabled = zoom <= 1;
  });
}

const form = document.getElementById("drop");
if (form) {
  // The field that takes the user's file has no name, so the browser never sends it.
  const input = form.querySelector("[type=file]");
  const problem = form.querySelector("[role=alert]");
  const insist = form.querySelector("#public");
  let checked = null;

  const send = async (file, isPublic) => {
    if (!file) return;
    try {
      checked = new File([await sendable(file, JSON.parse(form.dataset.rules), isPublic)], file.name);
      problem.hidden = true;
      form.submit();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      problem.textContent = `${file.name} ${error.message}`;
      problem.hidden = false;
      insist.hidden = !(error instanceof Noiseless);
      insist.onclick = () => send(file, true);
      problem.scrollIntoView({ block: "nearest" });
      input.value = "";
    }
  };

  form.addEventListener("formdata", ({ formData }) => checked && formData.set("specification", checked));
  input.addEventListener("change", () => send(input.files[0]));
  // After Back, choosing the same file again must count as a change.
  addEventListener("pageshow", (event) => event.persisted && form.reset());
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.add("dragging");
  });
  addEventListener("dragleave", () => form.classList.remove("dragging"));
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    form.classList.remove("dragging");
    send(event.dataTransfer.files[0]);
  });
}
