// What a page does in both the console and the report.
"use strict";

const main = document.querySelector("main");

function showPage(content) {
  charts.clear();
  main.replaceChildren(content);
  namePage();
  timeline.begin();
}

/** Scrolls to where the page was left, if Back has led to it, and else to its top. */
function restorePlace() {
  scrollTo(0, history.state?.scrollY ?? 0);
}

main.addEventListener("click", ({ target }) => target.closest("a[href]") && history.replaceState({ scrollY }, ""));

/** Sets the window's title, and marks the page's link in the top bar. */
function namePage() {
  const names = [...main.querySelectorAll("h1, [data-title]")].map((heading) => heading.textContent.trim());
  for (const link of document.querySelectorAll(".top nav a")) {
    const isHere = link.hash ? link.hash === (location.hash.split("?")[0] || "#/") : link.pathname === location.pathname;
    link.ariaCurrent = isHere ? "page" : null;
  }
  document.title = [...names.reverse(), "fleetsift"].join(" · ");
}

/** The filters of the episode list, as the query of an address. */
function filterQuery(form) {
  return new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
}

main.addEventListener("input", ({ target }) => {
  if (target.id !== "discard") return;
  for (const part of main.querySelectorAll("[data-step]")) part.hidden = part.dataset.step !== target.value;
  target.setAttribute("aria-valuetext", main.querySelector("#preview [data-step]:not([hidden]) .big").textContent);
  charts.redraw(":not(#clusters *)");
});

main.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  navigator.clipboard?.writeText(target.previousElementSibling.textContent).then(
    () => (target.textContent = "Copied"),
    () => (target.textContent = "Selected"),
  );
});
