// The console's navigation and keys. It swaps pages in place, so that plotly is loaded only once.
"use strict";

const REFRESH_MS = 30_000;
const RETRY_MS = 1500;
const TYPING_MS = 200;
const LOOKING_MS = 500; // No decision is taken sooner than this after an episode appears, or after a stray key.
const trouble = document.querySelector("#trouble");
const noteField = () => main.querySelector('#decision [name="note"]');
let plotly, timer, looking, shown;
let retries = 0;
let latest = 0;
let saving = false;

/** `history` is "pushState", "replaceState" or null. A `quiet` visit keeps the scroll position and the focus. */
async function visit(address, { body, history: change = "pushState", quiet = false } = {}) {
  const mine = ++latest;
  const noteBefore = noteField()?.value ?? "";
  clearTimeout(timer);
  saving = Boolean(body);
  retries = change || main.querySelector("#not-ready") ? 0 : retries + 1;
  if (!quiet) main.ariaBusy = "true";
  const [response, text] = await fetch(address, body && { method: "POST", body })
    .then(async (response) => [response, await response.text()])
    .catch(() => []);
  if (mine !== latest) return;
  saving = false;
  main.ariaBusy = null;
  const content = new DOMParser().parseFromString(text ?? "", "text/html").querySelector("main");
  const signedOut = Boolean(content?.querySelector("#sign-in"));
  if (signedOut && !body) return location.assign(response.url);
  // A failed change or refresh leaves the page, and whatever was typed into it, as it is.
  trouble.hidden = Boolean(content) && !signedOut && (response.ok || !(body || quiet));
  if (!trouble.hidden) return explain(content, body, signedOut);
  if (change) history[response.url === location.href ? "replaceState" : change](null, "", response.url);
  if (quiet && text === shown) return schedule();
  shown = text;
  const note = noteToCarry(content, noteBefore);
  replacePage(content, quiet);
  if (note && noteField()) noteField().value = note.text;
  if (note?.focused) noteField()?.focus();
}

function explain(content, body, signedOut) {
  const cause = content?.querySelector("#cause")?.textContent ?? "The gateway cannot be reached.";
  const [message, signIn] = trouble.children;
  signIn.hidden = !signedOut;
  if (signedOut) message.textContent = "That was not saved, because your sign-in has ended. This page keeps what you typed.";
  else message.textContent = body ? `That may not have been saved. ${cause}` : cause;
  schedule();
}

/** A note stays if its decision was refused. One that was begun while the next episode loaded goes on there. */
function noteToCarry(content, before) {
  const field = noteField();
  if (!field) return null;
  const focused = document.activeElement === field;
  if (content.querySelector("#conflict")) return { text: field.value, focused };
  return focused ? { text: field.value.replace(before, ""), focused } : null;
}

function replacePage(content, quiet) {
  const focused = document.activeElement;
  const fragment = new DocumentFragment();
  fragment.append(...content.childNodes);
  // The field that is being typed into stays, with its caret.
  if (quiet && focused.matches(".filters *")) fragment.getElementById(focused.id)?.replaceWith(focused);
  showPage(fragment);
  (quiet && focused.isConnected ? focused : main).focus({ preventScroll: true });
  if (!quiet) restorePlace();
  begin();
}

/** A large cohort that keeps growing is always stale, so retries slow down. */
function schedule() {
  const wait = main.querySelector("[data-stale]") ? Math.min(RETRY_MS * 2 ** retries, REFRESH_MS) : main.querySelector("[data-refresh]") && REFRESH_MS;
  const inUse = () => document.hidden || main.querySelector("#decision, #bulk[open], [data-step]:not([hidden]) .preview");
  if (wait) timer = setTimeout(() => (inUse() ? schedule() : visit(location.href, { history: null, quiet: true })), wait);
}

function begin() {
  const author = main.querySelector("#author");
  if (author) author.value = localStorage.author ?? "";
  holdDecisions();
  schedule();
  if (!main.querySelector(".chart")) return;
  plotly ??= new Promise((onload) => {
    document.head.append(Object.assign(document.createElement("script"), { src: document.querySelector("#plotly").content, onload }));
  });
  plotly.then(() => charts.draw(visit));
}

/** Disables Keep and Drop for a moment, so that a double click or a typed word cannot decide an unseen episode. */
function holdDecisions() {
  const choices = main.querySelector("#choices");
  if (!choices) return;
  choices.disabled = true;
  clearTimeout(looking);
  looking = setTimeout(() => (choices.disabled = false), LOOKING_MS);
}

main.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("#choices")) return event.preventDefault();
  if (event.target.closest("[data-back]") && !saving) return history.back();
  const link = event.target.closest("a[href]:not([download])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (!saving) visit(link.href);
});

main.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.id === "sign-in") return;
  event.preventDefault();
  if (form.method !== "post" || main.ariaBusy) return;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  main.focus({ preventScroll: true });
  // Outside Review a change stays on its page, so Back still leads to the page before.
  visit(form.action, { body, history: body.has("reviewing") ? "pushState" : "replaceState" });
});

main.addEventListener("input", ({ target }) => {
  if (target.id === "author") localStorage.author = target.value;
  if (!target.matches(".filters *")) return;
  clearTimeout(timer);
  latest++;
  const address = `${target.form.action}?${filterQuery(target.form)}`;
  timer = setTimeout(() => visit(address, { history: "replaceState", quiet: true }), target.matches("input") ? TYPING_MS : 0);
});

/** Whether the focused control has a use for the key itself. */
function takesKey({ target, key }) {
  if (target.matches("#timeline :is(input, select)")) return key.startsWith("Arrow");
  return target.matches("input, select") || (key === " " && target.matches("button, summary"));
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.isComposing) return;
  // In a note, Enter would otherwise press the form's first button, which is Keep.
  if (event.target.matches("#decision input, #bulk [type=text]") && ["Enter", "Escape"].includes(event.key)) {
    event.preventDefault();
    return main.focus({ preventScroll: true });
  }
  if (takesKey(event)) return;
  const name = event.key === " " ? "Space" : event.key.replace(/^.$/u, (key) => key.toLowerCase());
  const control = main.querySelector(`[aria-keyshortcuts="${CSS.escape(name)}"]`);
  if (control) event.preventDefault();
  if (event.key.length === 1 && (!control || main.querySelector("#choices:disabled"))) holdDecisions();
  if (control?.matches("input")) control.focus();
  else if (!main.ariaBusy && !control?.matches(":disabled")) control?.click();
});

addEventListener("popstate", () => visit(location.href, { history: null }));
addEventListener("load", begin);
namePage();
holdDecisions();
timeline.begin();
