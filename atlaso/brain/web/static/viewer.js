// Comforts only: every page and form works without this file.
const RETRY_MS = 3000;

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
    request.open("GET", location.href);
    request.responseType = "document";
    request.timeout = 15000;
    request.onloadend = () => resolve(request.response);
    request.send();
  });
}

function followChanges(region, light) {
  let stream, latest, refreshing;

  const show = (connected) => {
    light.hidden = false;
    light.classList.toggle("on", connected);
    light.textContent = connected ? "Live" : "Offline";
  };
  const inUse = () =>
    region.querySelector(":popover-open") || (!getSelection().isCollapsed && region.contains(getSelection().anchorNode));

  async function refresh() {
    if (refreshing || document.hidden || Number(region.dataset.head) >= latest) return;
    refreshing = true;
    const fresh = inUse() ? null : (await fetchThisPage())?.querySelector("[data-head]");
    if (fresh && !inUse()) {
      const focused = region.contains(document.activeElement) && document.activeElement.id;
      showLocalTimes(fresh);
      for (const draft of region.querySelectorAll("textarea")) {
        const sheet = draft.closest(".sheet");
        if (draft.value !== draft.defaultValue) fresh.querySelector(`#${sheet.id}`)?.replaceWith(sheet);
      }
      region.replaceChildren(...fresh.childNodes);
      region.dataset.head = fresh.dataset.head;
      if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    }
    setTimeout(() => {
      refreshing = false;
      refresh();
    }, fresh || inUse() ? 500 : RETRY_MS);
  }

  // A browser gives a site only six connections, so a hidden tab gives its own up.
  function listen() {
    stream?.close();
    if (document.hidden) return;
    stream = new EventSource("/events");
    stream.onmessage = (event) => {
      show(true);
      latest = Number(event.data);
      refresh();
    };
    stream.addEventListener("renew", listen);
    stream.onerror = () => {
      show(false);
      if (stream.readyState === EventSource.CLOSED) setTimeout(listen, RETRY_MS);
    };
  }

  document.addEventListener("visibilitychange", listen);
  listen();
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
  const sheet = target.closest(".sheet");
  const focused = sheet ? `open-${sheet.id}` : submitter?.id;
  if (target.elements.back) sessionStorage.place = JSON.stringify({ page: location.href, top: scrollY, focused });
});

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

document.addEventListener("input", ({ target }) => {
  if (target.matches(".where > input") && target.value) target.form.elements.scope.value = "project";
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
const region = document.querySelector("[data-head]");
if (region) followChanges(region, document.querySelector(".live"));
