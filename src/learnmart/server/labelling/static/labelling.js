// Posts the page's forms in the background, puts the server's HTML in place, and maps keys to controls.

const UNREACHABLE =
  "learnmart is not answering, so that was not recorded. Your earlier answers are kept: " +
  "run the command again and open the address that it prints.";

const byId = (id) => document.getElementById(id);

let moving = false;
let moves = 0;
let progressLoading = false;
let progressStale = false;

async function load(address, options) {
  const response = await fetch(address, options);
  const html = response.headers.get("Content-Type").startsWith("text/html");
  const text = await response.text();
  const page = new DOMParser().parseFromString(html ? text : "", "text/html");
  return { ok: response.ok, page, notice: html ? page.getElementById("notice")?.textContent : text };
}

function tell(text, ok = true) {
  byId("notice").textContent = text;
  byId("notice").className = ok ? "" : "notice bad";
  if (!ok) byId("notice").scrollIntoView({ block: "nearest" });
}

// Waits for the picture, so that nobody can answer for a row that they cannot see yet.
async function prepare(question) {
  document.adoptNode(question);
  const picture = question.querySelector("img");
  await picture?.decode().catch(() => {
    picture.alt = "This picture cannot be read any more. Skip it, or restore its file.";
  });
}

// What is typed next replaces the value that stands there, such as the one being corrected.
function offerValue() {
  byId("value")?.focus({ preventScroll: true });
  byId("value")?.select();
}

function show(question) {
  const old = byId("question");
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  old.replaceWith(question);
  // After typing a class, the keys must label again instead of going into that field.
  const same = focused && !focused.matches("input") ? byId(focused.id) : null;
  const next = question.querySelector("[autofocus]") ?? same ?? (focused && question);
  next?.focus({ preventScroll: true });
  offerValue();
  if (question.getBoundingClientRect().top < 0) question.scrollIntoView();
}

// At most one request at a time, however fast the answers come: the estimate competes with the next question.
async function refreshProgress() {
  progressStale = true;
  if (progressLoading) return;
  progressLoading = true;
  try {
    while (progressStale) {
      progressStale = false;
      const { ok, page, notice } = await load("progress");
      if (ok) byId("progress").replaceWith(page.getElementById("progress"));
      else tell(notice, false);
    }
  } catch {
    // The next move reports a server that has gone.
  } finally {
    progressLoading = false;
  }
}

async function move(fields) {
  const body = new URLSearchParams(fields);
  const { ok, page, notice } = await load(location.href, { method: "POST", body });
  const question = page.getElementById("question");
  if (ok && body.get("action") === "answer" && question.dataset.afterAnswer) {
    location.assign(question.dataset.afterAnswer);
    return;
  }
  if (question) {
    await prepare(question);
    show(question);
    refreshProgress();
  } else if (body.get("action") === "answer" && document.activeElement.matches("input")) {
    document.activeElement.select(); // it was refused, and is about to be typed again
  }
  tell(notice, ok);
}

// A key pressed before the next row shows is dropped: it would label a row that nobody has seen.
document.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (moving) return;
  moving = true;
  moves += 1;
  document.body.ariaBusy = "true";
  if (event.submitter?.id === "save") tell("Saving…");
  try {
    await move(new FormData(event.target, event.submitter));
  } catch {
    tell(UNREACHABLE, false);
  } finally {
    moving = false;
    document.body.ariaBusy = null;
  }
});

// So is the second half of a double click.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("#question button")) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  // Whatever is typed in a field is text. Escape leaves the field, unless the page has a use for it.
  if (event.target.matches("input, textarea, select") && !(key === "Escape" && control)) {
    if (key === "Escape") byId("question").focus();
    return;
  }
  // A number begun outside its field goes into it, so that a unit after it is not read as shortcuts.
  if (byId("value") && /^[-+.0-9]$/.test(key)) {
    offerValue();
    return;
  }
  if (event.repeat && key === "Enter") event.preventDefault();
  if (!control) return;
  event.preventDefault();
  if (event.repeat) return;
  if (control.matches("input")) control.focus();
  else control.click();
});

// Catches up with another tab or the terminal on coming back.
async function catchUp() {
  if (moving || document.hidden) return;
  const before = moves;
  const reply = await load(`question${location.search}`).catch(() => null);
  const question = reply?.page.getElementById("question");
  if (!question || question.dataset.revision === byId("question").dataset.revision) return;
  await prepare(question);
  if (moves !== before) return;
  show(question);
  tell("Caught up with the answers given elsewhere.");
  refreshProgress();
}

offerValue();
addEventListener("focus", catchUp);
document.addEventListener("visibilitychange", catchUp);
