// The theme's buttons for its two drawers are labels, which a keyboard cannot reach.
addEventListener("DOMContentLoaded", () => {
  for (const label of document.querySelectorAll(".nav-overlay-icon, .toc-overlay-icon")) {
    label.tabIndex = 0;
    label.role = "button";
    label.ariaLabel = label.htmlFor === "__toc" ? "This page's contents" : "All pages, and search";
    label.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      label.click();
      const drawer = label.htmlFor === "__toc" ? ".toc-drawer" : ".sidebar-drawer";
      document.querySelector(`${drawer} a`).focus({ preventScroll: true });
    });
  }
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    for (const toggle of document.querySelectorAll(".sidebar-toggle")) toggle.checked = false;
  });
  for (const wide of document.querySelectorAll(".table-wrapper")) wide.tabIndex = 0;
});
