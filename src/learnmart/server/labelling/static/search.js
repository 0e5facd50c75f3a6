// Type-ahead for classes. The server does the matching, and its matches take the place of the choices.

export function attachSearch(desk) {
  async function refresh(all) {
    const { field } = desk;
    const typed = field.value;
    const wanted = all || typed.trim();
    // What is listed now is not about this text, so it cannot be chosen.
    (desk.find("#matches") ?? desk.find("#choices")).inert = true;
    const reply = wanted && (await desk.load(`matches?${new URLSearchParams({ typed })}`).catch(() => null));
    if (!field.isConnected || field.value !== typed) return;
    const matches = reply?.page?.getElementById("matches");
    desk.find("#matches")?.remove();
    Object.assign(desk.find("#choices"), { hidden: Boolean(matches), inert: false });
    if (matches) desk.find("#choices").after(matches);
    desk.find("#found").textContent = matches?.dataset.found ?? "";
    if (all) matches?.querySelector("button").focus();
  }

  desk.root.addEventListener("input", ({ target }) => target.id === "find" && refresh(false));
  desk.root.addEventListener("click", ({ target }) => target.id === "all-classes" && refresh(true));
}

// The arrows walk from the field through the classes below it.
export function walk(desk, from, step) {
  const stops = [desk.field, ...(desk.find("#matches") ?? desk.find("#choices")).querySelectorAll("button")];
  stops[Math.max(stops.indexOf(from), 0) + step]?.focus();
}
