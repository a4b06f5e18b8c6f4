// Comforts only: every page and form works without this file.
const RETRY_MS = 1500;
const region = document.querySelector("[data-head]");
const trial = document.querySelector("form.trial");
let submitting = false;

function showLocalTimes(root) {
  const styles = { clock: { timeStyle: "short" }, full: { dateStyle: "medium", timeStyle: "short" } };
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.title = date.toLocaleString([], styles.full);
    if (time.dataset.style) time.textContent = date.toLocaleString([], styles[time.dataset.style]);
  }
}

// The brain's own escaped page, parsed by the browser: no script here ever turns a string into markup.
function fetchThisPage() {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    const tried = trial && history.state?.tried;
    request.open(tried ? "POST" : "GET", location.href);
    request.responseType = "document";
    request.timeout = 15000;
    request.onloadend = () => resolve(request);
    request.send(tried ? new URLSearchParams([["token", trial.elements.token.value], ...tried]) : null);
  });
}

function leave() {
  document.body.replaceChildren();
  location.replace(location.pathname + location.search);
}

const isChanged = (field) =>
  field.matches("[type=radio]") ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;

// Gives false if it must be tried again. A dialog or a selection makes it wait, unless a memory on show has gone.
async function update() {
  const { status, response } = await fetchThisPage();
  if (status === 404) leave();
  const fresh = response?.querySelector("[data-head]");
  if (!fresh) return false;
  const shown = (root) => [...root.querySelectorAll("[data-memory]")].map((element) => element.dataset.memory);
  const staying = new Set(shown(fresh));
  const open = region.querySelector(":popover-open");
  const selecting = !getSelection().isCollapsed && region.contains(getSelection().anchorNode);
  if ((open || selecting) && shown(region).every((id) => staying.has(id))) return false;

  const focused = region.contains(document.activeElement) && document.activeElement;
  showLocalTimes(fresh);
  for (const draft of region.querySelectorAll("[data-draft]")) {
    if ([...draft.querySelectorAll("textarea, [type=radio]")].some(isChanged)) fresh.querySelector(`#${draft.id}`)?.replaceWith(draft);
  }
  region.replaceChildren(...fresh.childNodes);
  region.dataset.head = fresh.dataset.head;
  if (open) document.getElementById(open.id)?.showPopover();
  if (focused) (focused.isConnected ? focused : document.getElementById(focused.id))?.focus({ preventScroll: true });
  region.dispatchEvent(new Event("change", { bubbles: true }));
  return true;
}

function followChanges(address, light) {
  let stream, latest, refreshing;

  const show = (connected) => {
    if (!light) return;
    light.hidden = false;
    light.classList.toggle("on", connected);
    light.textContent = connected ? "Live" : "Offline";
  };

  async function refresh() {
    if (!region || refreshing || document.hidden || region.dataset.head === latest) return;
    refreshing = true;
    const updated = await update();
    setTimeout(() => {
      refreshing = false;
      refresh();
    }, updated ? 500 : RETRY_MS);
  }

  // A browser gives a site only six connections, so a hidden tab gives its own up.
  function listen() {
    stream?.close();
    if (document.hidden) return;
    stream = new EventSource(address);
    stream.onmessage = (event) => {
      show(true);
      latest = event.data;
      refresh();
    };
    stream.addEventListener("renew", listen);
    stream.addEventListener("logout", () => submitting || leave());
    stream.onerror = () => {
      show(false);
      if (stream.readyState === EventSource.CLOSED) setTimeout(listen, RETRY_MS);
    };
  }

  document.addEventListener("visibilitychange", listen);
  listen();
}

// A prompt may not go in an address, and Back to a posted page fails. So the history entry holds the form.
function keepTrialInHistory() {
  trial.addEventListener("submit", async (event) => {
    event.preventDefault();
    event.stopPropagation();
    history.replaceState({ tried: [...new FormData(trial)].filter(([name]) => name !== "token") }, "");
    getSelection().removeAllRanges();
    if (!(await update())) trial.submit(); // for the page that says why
  });
  if (!history.state?.tried) return;
  for (const [name, value] of history.state.tried) if (trial.elements[name]) trial.elements[name].value = value;
  update();
}

document.addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !field) {
    event.preventDefault();
    search.select();
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && field) {
    field.form.requestSubmit();
  }
});

// A form leads back to the page that it is on; the person should find their place in it again.
document.addEventListener("submit", ({ target, submitter }) => {
  submitting = true;
  const sheet = target.closest(".sheet");
  const focused = sheet ? `open-${sheet.id}` : submitter?.id;
  if (target.elements.back) sessionStorage.place = JSON.stringify({ page: location.href, top: scrollY, focused });
});

addEventListener("pageshow", () => (submitting = false));

function returnToPlace() {
  const { page, top, focused } = JSON.parse(sessionStorage.place ?? "{}");
  delete sessionStorage.place;
  if (page !== location.href) return;
  scrollTo({ top });
  document.getElementById(focused)?.focus({ preventScroll: true });
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[popovertargetaction=hide]")) target.form.reset();
});

// Arrow keys change a closed list at every step, so only a choice made with a pointer applies at once.
let pointing = false;
document.addEventListener("pointerdown", () => (pointing = true));
document.addEventListener("keydown", () => (pointing = false));
document.addEventListener("change", ({ target }) => {
  if (pointing && target.matches(".filters select")) target.form.requestSubmit();
});

if (matchMedia("(max-width: 50rem)").matches) document.querySelector(".refine:not([data-used])")?.removeAttribute("open");
showLocalTimes(document);
returnToPlace();
if (trial) keepTrialInHistory();
const frame = document.querySelector("[data-events]");
if (frame) followChanges(frame.dataset.events, document.querySelector(".live"));
