// Posts the page's forms in the background, and puts the server's HTML in the place of the page's one `data-part`.

import { bestMatch } from "./finding.js";
import { offerValue } from "./keys.js";
import { byId, load, tell } from "./requests.js";

const UNREACHABLE =
  "learnmart is not answering, so that may not be recorded. Earlier answers are kept. " +
  "Repeat it once learnmart runs again: it counts only once.";
const WAITING_MILLISECONDS = 3000;

const partOf = (page) => page.querySelector("[data-part]");

let moving = false;
let moves = 0;
let progressLoading = false;
let progressStale = false;

// Waits for the pictures, so that nobody can answer for a row that they cannot see yet.
async function prepare(part) {
  document.adoptNode(part);
  await Promise.all([...part.querySelectorAll("img:not([loading])")].map(decode));
}

function decode(picture) {
  return picture.decode().catch(() => {
    picture.alt = "This picture cannot be read any more. Skip it, or restore its file.";
    picture.closest("label")?.querySelector("input").removeAttribute("checked");
  });
}

function show(part) {
  const old = partOf(document);
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  old.replaceWith(part);
  // After typing a class, the keys must label again instead of going into that field.
  const same = focused && !focused.matches("input") ? byId(focused.id) : null;
  const next = part.querySelector("[autofocus]") ?? (same?.disabled ? null : same) ?? (focused && part);
  next?.focus({ preventScroll: !next.matches("#link") });
  byId("link")?.select();
  offerValue();
  if (part.matches("#question, #grid") && part.getBoundingClientRect().top < 0) part.scrollIntoView();
}

// The estimate competes with everybody's next question, so it gets a third of the server's time at most.
async function refreshProgress() {
  progressStale = true;
  if (progressLoading || !byId("progress")) return;
  progressLoading = true;
  try {
    while (progressStale) {
      progressStale = false;
      const started = performance.now();
      const { ok, page, notice } = await load("progress");
      if (ok) byId("progress").replaceWith(page.getElementById("progress"));
      else tell(notice, false);
      await new Promise((resolve) => setTimeout(resolve, Math.min(2 * (performance.now() - started), 10000)));
    }
  } catch {
    // The next move reports a server that has gone.
  } finally {
    progressLoading = false;
  }
}

async function move(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  if (form.contains(byId("find"))) body.set("label", (await bestMatch()) ?? body.get("label"));
  const { ok, page, notice } = await load(location.href, { method: "POST", body });
  const part = partOf(page);
  if (page.getElementById("onward")) {
    sessionStorage.setItem("notice", notice);
    location.assign(page.getElementById("onward").getAttribute("href"));
    return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
  }
  if (part) {
    await prepare(part);
    show(part);
    refreshProgress();
  } else if (document.activeElement.matches("#find, #value")) {
    document.activeElement.select(); // it was refused, and is about to be typed again
  }
  tell(notice, ok);
}

// A key pressed before the next row shows is dropped: it would label a row that nobody has seen.
document.addEventListener("submit", async (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  if (moving) return;
  moving = true;
  moves += 1;
  document.body.ariaBusy = "true";
  if (event.submitter?.id === "save") tell("Saving…");
  try {
    await move(event.target, event.submitter);
  } catch {
    tell(UNREACHABLE, false);
  } finally {
    moving = false;
    document.body.ariaBusy = null;
  }
});

// So is the second half of a double click.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("[data-part] button")) event.preventDefault();
});

// Catches up with another tab, another person or the terminal. Asking also renews the hold on the row.
async function catchUp() {
  if (moving || document.hidden || !byId("question")) return;
  const before = moves;
  const reply = await load(`question${location.search}`).catch(() => null);
  const question = reply?.page.getElementById("question");
  if (!question || moves !== before) return;
  refreshProgress();
  if (question.dataset.revision === byId("question").dataset.revision) return;
  await prepare(question);
  if (moves !== before) return;
  show(question);
  tell("Caught up with what was done elsewhere.");
}

offerValue();
tell(sessionStorage.getItem("notice") ?? "");
sessionStorage.removeItem("notice");
if (byId("estimating")) refreshProgress();
document.querySelectorAll("[data-part] img:not([loading])").forEach(decode);
addEventListener("focus", catchUp);
document.addEventListener("visibilitychange", catchUp);
setInterval(() => byId("question")?.hasAttribute("data-waiting") && catchUp(), WAITING_MILLISECONDS);
