// Copy buttons, and dropping a specification file on the page. Everything else works without a script.

// How learnmart's specifications start, and the learnware package's.
const SPECIFICATION = /^\s*\{[^]*("inputs"\s*:\s*\{|"(z|beta)"\s*:\s*\[)/;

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

const form = document.getElementById("drop");
if (form) {
  const input = form.querySelector("[type=file]");
  const problem = form.querySelector("[role=alert]");

  // Someone who drops their data by mistake must not send it, so the file is looked at here first.
  const send = async () => {
    const [file] = input.files;
    if (!file) return;
    const start = await file.slice(0, 4096).text().catch(() => "");
    problem.hidden = SPECIFICATION.test(start) && !/\.(jsonl|ndjson)$/i.test(file.name);
    if (problem.hidden) {
      form.requestSubmit();
    } else {
      problem.textContent = `${file.name} is not a specification, so it was not sent. Make one with the command above.`;
      problem.scrollIntoView({ block: "nearest" });
      input.value = "";
    }
  };

  input.addEventListener("change", send);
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
    const first = new DataTransfer();
    first.items.add(event.dataTransfer.files[0]);
    input.files = first.files;
    send();
  });
}
