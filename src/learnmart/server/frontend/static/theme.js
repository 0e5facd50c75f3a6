// Runs before the first paint, so that a chosen theme does not flash. Without a choice, the system's applies.
{
  const root = document.documentElement;
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : systemIsDark.matches);

  root.dataset.theme = localStorage.getItem("theme") ?? "";

  addEventListener("DOMContentLoaded", () => {
    const button = document.getElementById("theme");
    const describe = () => button.setAttribute("aria-pressed", isDark());
    button.hidden = false;
    button.addEventListener("click", () => {
      const dark = !isDark();
      root.dataset.theme = dark === systemIsDark.matches ? "" : dark ? "dark" : "light";
      localStorage.setItem("theme", root.dataset.theme);
      describe();
    });
    systemIsDark.addEventListener("change", describe);
    describe();
  });
}
