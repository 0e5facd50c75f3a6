// Type-ahead for classes. The server does the matching, and its matches take the place of the choices.

import { byId, load, tell } from "./requests.js";

let pending = Promise.resolve();

async function search(field, all = false) {
  const typed = field.value;
  if (!typed.trim() && !all) {
    showMatches(null);
    return;
  }
  const { page, notice } = await load(`matches?${new URLSearchParams({ typed })}`);
  if (!field.isConnected || field.value !== typed) return;
  if (page.getElementById("matches")) showMatches(page.getElementById("matches"));
  else tell(notice, false);
}

function showMatches(matches) {
  byId("matches")?.remove();
  byId("choices").hidden = Boolean(matches);
  if (matches) byId("choices").after(matches);
  byId("found").textContent = matches?.dataset.found ?? "";
}

function refresh(all) {
  // Without an answer, the last search's matches must not stand for what is typed now.
  pending = search(byId("find"), all).catch(() => showMatches(null));
  return pending;
}

// The class that Enter stands for, once the matches of what is typed have come. Null if none is near enough.
export async function bestMatch() {
  await pending;
  return document.querySelector("#matches [data-best]")?.value ?? null;
}

export function clearSearch() {
  byId("find").value = "";
  showMatches(null);
}

// Up and Down walk from the field through the classes below it.
export function walk(step) {
  const stops = [byId("find"), ...(byId("matches") ?? byId("choices")).querySelectorAll("button")];
  const at = Math.max(stops.indexOf(document.activeElement), 0);
  stops[Math.min(Math.max(at + step, 0), stops.length - 1)].focus();
}

document.addEventListener("input", (event) => {
  if (event.target.id === "find") refresh();
});

document.addEventListener("click", async (event) => {
  if (!event.target.closest("#all-classes")) return;
  await refresh(true);
  byId("matches")?.querySelector("button")?.focus();
});
