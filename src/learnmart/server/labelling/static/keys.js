// Maps keys to the controls that name them in aria-keyshortcuts. Any other character starts a search.

import { clearSearch, walk } from "./finding.js";
import { byId } from "./requests.js";

const TEXT_FIELDS = "input:not([type=checkbox]), textarea, select";

function nameOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  // AltGr, which types characters, is reported as Control and Alt on Windows.
  if (!(event.ctrlKey || event.metaKey) || event.altKey) return key;
  return `Control+${event.shiftKey ? "Shift+" : ""}${key}`;
}

// What is typed next replaces the value that stands there, such as the one being corrected.
export function offerValue() {
  byId("value")?.focus({ preventScroll: true });
  byId("value")?.select();
}

function inField(event, key, control) {
  const field = event.target;
  if (key === "Escape" && field.id === "find" && (field.value || byId("matches"))) clearSearch();
  else if (key === "Escape" && control) return true;
  else if (key === "Escape") document.querySelector("[data-part]")?.focus();
  // Keys that type nothing work from the answer's field too, while it has no text for them to act on.
  else return key.length > 1 && field.matches("#find, #value") && !field.value;
  return false;
}

function startTyping(key) {
  // A number begun outside its field goes into it, so that a unit after it is not read as shortcuts.
  if (byId("value") && /^[-+.,0-9]$/.test(key)) offerValue();
  // The browser then types the character into the field. Dead keys and input methods have no character yet.
  if (byId("find") && (/^\S$/u.test(key) || key === "Dead" || key === "Process")) byId("find").focus();
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || (event.altKey && !event.getModifierState("AltGraph"))) return;
  const key = nameOf(event);
  const searching = Boolean(byId("find")?.value);
  const sideways = event.target.matches(".classes button") ? { ArrowRight: 1, ArrowLeft: -1 } : {};
  const step = { ArrowDown: 1, ArrowUp: -1, ...sideways }[key];
  if (step && byId("find") && event.target.matches("#question, #find, #answering button, body")) {
    event.preventDefault();
    walk(step);
    return;
  }
  const control = document.querySelector(`[aria-keyshortcuts~="${CSS.escape(key)}"]`);
  if (event.target.matches(TEXT_FIELDS)) {
    if (!inField(event, key, control)) return;
  } else if (key === "Escape" && byId("matches")) {
    clearSearch();
    byId("question").focus();
    return;
  } else if (!control || (searching && key.length === 1 && key !== "/")) {
    if (event.repeat && key === "Enter") event.preventDefault();
    if (searching && key === "Backspace") byId("find").focus();
    startTyping(key);
    return;
  } else if (key === "Enter" && event.target.matches("a, button, summary")) {
    return;
  }
  if (!control) return;
  event.preventDefault();
  if (event.repeat) return;
  if (control.matches(TEXT_FIELDS)) control.focus();
  else control.click();
});
