// Fetches the server's HTML, and says what came of it.

export const byId = (id) => document.getElementById(id);

export async function load(address, options) {
  const response = await fetch(address, options);
  const html = response.headers.get("Content-Type")?.startsWith("text/html");
  const text = await response.text();
  const page = new DOMParser().parseFromString(html ? text : "", "text/html");
  // A proxy's page for a server that is down holds no notice.
  if (html && !response.ok && !page.getElementById("notice")) throw new Error(response.statusText);
  return { ok: response.ok, page, notice: html ? page.getElementById("notice")?.textContent : text };
}

export function tell(text, ok = true) {
  byId("notice").textContent = text;
  byId("notice").className = ok ? "" : "notice bad";
  if (!ok) byId("notice").scrollIntoView({ block: "nearest" });
}
