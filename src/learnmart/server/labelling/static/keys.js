// Maps keys to the controls that name them in aria-keyshortcuts. Any other character goes to the answer's field.

import { isTyped } from "./desk.js";
import { walk } from "./search.js";

const TEXT_FIELDS = "input:not([type=checkbox]), textarea, select";
const STEPS = { ArrowDown: 1, ArrowUp: -1, ArrowRight: 1, ArrowLeft: -1 };

function nameOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  // AltGr, which types characters, is reported as Control and Alt on Windows.
  if (!(event.ctrlKey || event.metaKey) || event.altKey) return key;
  return `Control+${event.shiftKey ? "Shift+" : ""}${key}`;
}

export function onKey(desk, event) {
  if (event.isComposing || (event.altKey && !event.getModifierState("AltGraph"))) return;
  const [key, { target }, { field }] = [nameOf(event), event, desk];
  const control = desk.control(key);
  const inField = target.matches(TEXT_FIELDS);
  // Dead keys and input methods have no character yet.
  const types = /^\S$/u.test(key) || ["Dead", "Process", "Backspace"].includes(key);
  const walks = target.matches("#answering button") || (/Up|Down/.test(key) && target.matches("body, .learnmart, [data-part], #find"));

  if (event.repeat && (key === "Enter" || (control && !inField))) {
    event.preventDefault();
  } else if (types && (desk.waiting || (!inField && (isTyped(field) || !control)))) {
    if (target === field || !(desk.waiting || desk.part.contains(field))) return;
    field.focus(); // the browser then types the character there
    if (!isTyped(field)) field.select();
  } else if (STEPS[key] && walks && desk.find("#find")) {
    event.preventDefault();
    walk(desk, target, STEPS[key]);
  } else if (key === "Escape" && (!control || desk.find("#matches"))) {
    if (target === field || !inField) desk.type("");
    desk.part.focus();
  } else if (control && !(key === "Enter" && target.matches("a, button, summary"))) {
    // Keys that type nothing work from the answer's field too, while it has no text for them to act on.
    if (inField && key !== "Escape" && (types || target !== field || field.value)) return;
    event.preventDefault();
    if (control.matches(TEXT_FIELDS)) control.focus();
    else control.click();
  }
}
