// Keeps a page up to date, and tied to the user that it was drawn for. Only the part marked `data-head` is updated.
const RETRY_MS = 1500;
const SILENCE_MS = 12000; // the brain speaks every five seconds
const AGEING_MS = 60000; // "just now" and the week's counts change with no event
const frame = document.querySelector("[data-events]");
const region = document.querySelector("[data-head]");
const trial = document.querySelector("form.trial");
const tabs = new BroadcastChannel("atlaso");
const all = (root, selector) => [...root.querySelectorAll(selector)];
let isLeaving = false;

// What the user is in the middle of.

function isChanged(field) {
  if (field.matches("[type=radio], [type=checkbox]")) return field.checked !== field.defaultChecked;
  if (field.matches("select")) return field.selectedIndex !== Math.max(0, [...field.options].findIndex((one) => one.defaultSelected));
  return field.value !== field.defaultValue;
}

const TEXT_FIELDS = "textarea, input:not([type]), input[type=text]";
const isUnsaved = (field) => isChanged(field) || field.matches("[data-refused]"); // a refused form comes back filled in
const draftsIn = (root) => all(root, TEXT_FIELDS).filter((field) => isUnsaved(field) && field.value.trim());
const hasChanges = (element) => all(element, "input, select, textarea").some(isChanged);

function hasSelection(node) {
  const { isCollapsed, anchorNode, focusNode } = getSelection();
  return !isCollapsed && (node.contains(anchorNode) || node.contains(focusNode));
}

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

// Moving a node would take the focus, the selection or the open dialog that it holds.
const mustNotMove = (node) =>
  node.contains(document.activeElement) || node.contains(document.querySelector(":popover-open")) || hasSelection(node);

const isWorkedOn = (row) =>
  hasChanges(row) || hasSelection(row) || Boolean(row.querySelector(":popover-open, textarea:focus"));

function offerBack(texts, reason) {
  const card = document.querySelector(".rescued");
  const field = card.querySelector("textarea");
  const unseen = texts.filter((text) => !field.value.includes(text));
  field.value = [field.value, ...unseen].filter(Boolean).join("\n\n");
  card.querySelector("p").textContent = reason;
  card.hidden = false;
  return field;
}

// Hands the drafts to the tab's next page, but for those of the form that is being sent. Review keeps its own.
function saveDrafts(reason, sent) {
  const texts = draftsIn(document).filter((field) => !field.closest(".verdict") && field.form !== sent).map((field) => field.value);
  if (texts.length && sessionStorage.user) sessionStorage.unsaved = JSON.stringify({ texts, reason });
}

// Changing the page in place.

function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const named = node.matches("li:not([id])") ? node.querySelector("[id], [data-memory], a[href]") ?? node : node;
  const names = ["id", "data-memory", "href", "action", "name", "popovertarget", "aria-labelledby", "aria-describedby", "class"];
  const name = names.map((one) => named.getAttribute(one)).find(Boolean);
  return [node.nodeName, name, node.matches("option, button, [type=radio]") && node.value].join(" ");
}

function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "style") continue; // the user's: an unfolded part, a resized field
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
}

function patch(old, fresh, staying) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  // A dialog in use stays whole, with the version that it was drawn for, so that a stale form is still refused.
  if (old.matches(".live, :popover-open") || (old.matches(".sheet") && hasChanges(old))) return;
  const isUntouched = old.matches(TEXT_FIELDS) && !isChanged(old);
  copyAttributes(old, fresh);
  patchChildren(old, fresh, staying);
  if (isUntouched && isChanged(old)) old.value = old.defaultValue;
}

function patchChildren(parent, fresh, staying) {
  const olds = [...parent.childNodes];
  const unmatched = new Map(olds.map((node) => [keyOf(node), []]));
  for (const node of olds) unmatched.get(keyOf(node)).push(node);
  const wanted = [...fresh.childNodes].map((node) => {
    const old = unmatched.get(keyOf(node))?.shift();
    if (old) patch(old, node, staying);
    return old ?? node;
  });
  let next = wanted.length;
  for (const old of olds.reverse()) {
    if (wanted.includes(old)) next = old.nodeType === Node.ELEMENT_NODE ? wanted.indexOf(old) : next;
    else if (staying.has(old)) wanted.splice(next, 0, old);
    else old.remove();
  }
  let cursor = parent.firstChild;
  for (const node of wanted) {
    if (node === cursor || (node.parentNode === parent && mustNotMove(node))) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

const memoryOf = (row) => (row.matches("[data-memory]") ? row : row.querySelector("[data-memory]"))?.dataset.memory;
const memoriesIn = (root) => all(root, "[data-memory]").map((element) => element.dataset.memory);

// Newer rows push older ones onto the next page. One that is in use or being read stays, unless its memory has gone.
function rowsToKeep(fresh, versions) {
  const listed = new Set(memoriesIn(fresh));
  const rows = all(region, ".list > li, .timeline > li");
  const lastListed = rows.findLastIndex((row) => listed.has(memoryOf(row)));
  return rows.filter((row, index) => {
    const version = versions[memoryOf(row)];
    if (version === undefined) return false;
    const isCurrent = version && version === (row.querySelector("[name^=seen]")?.value ?? version);
    const isPushedOff = index > lastListed && fresh.querySelector("#later") && isCurrent;
    return isWorkedOn(row) || (isPushedOff && (row.contains(document.activeElement) || (scrollY > 0 && isInView(row))));
  });
}

function redraw(fresh, versions) {
  const focused = document.activeElement;
  const open = region.querySelector(":popover-open");
  const drafts = draftsIn(region);
  const inView = scrollY > 0 ? all(region, "li, h2").filter(isInView) : [];
  const landmarks = [...inView.filter((one) => one.contains(focused)), ...inView];
  const tops = landmarks.map((one) => one.getBoundingClientRect().top);
  const kept = rowsToKeep(fresh, versions);
  const existing = new Set([...memoriesIn(fresh), ...Object.keys(versions)]);

  document.dispatchEvent(new CustomEvent("fetched", { detail: fresh }));
  patch(region, fresh, new Set([...kept, ...all(region, ".toast")]));
  for (const quoted of kept.flatMap((row) => all(row, "[data-memory]"))) if (!existing.has(quoted.dataset.memory)) quoted.remove();
  document.dispatchEvent(new Event("redrawn"));

  const index = landmarks.findIndex((one) => one.isConnected);
  if (index >= 0) scrollBy(0, landmarks[index].getBoundingClientRect().top - tops[index]);
  if (open && !open.isConnected) document.getElementById(open.id)?.showPopover();
  if (!focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
  const lost = drafts.filter((field) => !field.isConnected);
  if (!lost.length) return;
  const field = offerBack(lost.map((one) => one.value), "What you were editing is no longer here. This is what you typed.");
  if (lost.includes(focused)) field.focus();
}

// Asking the brain.

// A page comes escaped from the brain and is parsed by the browser: no script here ever turns a string into markup.
function ask(address, responseType, form) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open(form ? "POST" : "GET", address);
    request.setRequestHeader("X-Live-Update", "1");
    request.responseType = responseType;
    request.timeout = 15000;
    request.onloadend = () => resolve(request);
    request.send(form && new URLSearchParams(form));
  });
}

const tokenOf = (root) => root.querySelector("[name=token]")?.value;

function useToken(token) {
  for (const field of all(document, "[name=token]")) field.value = token;
}

// Empties the page at once, and lets the brain say what belongs at this address now.
function leave() {
  if (isLeaving) return;
  isLeaving = true;
  saveDrafts("Your login ended before you saved this.");
  document.body.replaceChildren();
  history.replaceState(null, "");
  location.replace(location.pathname + location.search);
}

// The page's memory, session or team has gone.
function showGone() {
  const card = document.querySelector(".rescued");
  const main = document.querySelector("main");
  if (!draftsIn(main).length && card.hidden) return leave();
  const typed = draftsIn(main).map((field) => field.value);
  if (!typed.length) return;
  main.replaceChildren();
  offerBack(typed, "What this page showed is no longer here. This is what you typed.").focus();
  card.querySelector("button").addEventListener("click", leave);
}

let updates = 0;

// Gives false if it must be tried again.
async function update() {
  const number = ++updates;
  const tried = trial && history.state?.tried;
  const { status, response } = await ask(location.href, "document", tried ? [["token", tokenOf(trial)], ...tried] : null);
  if (isLeaving || number !== updates) return true;
  if (status === 404) showGone();
  else if (status === 200 && response?.querySelector("[data-user]")?.dataset.user !== frame.dataset.user) leave();
  const fresh = response?.querySelector("[data-head]");
  if (isLeaving || !fresh) return false;

  const listed = new Set(memoriesIn(fresh));
  const missing = [...new Set(memoriesIn(region))].filter((id) => !listed.has(id));
  const versions = missing.length ? (await ask(`/versions?ids=${missing}`, "json")).response : {};
  if (isLeaving || number !== updates) return true;
  if (!versions) return false;
  useToken(tokenOf(response));
  redraw(fresh, versions);
  return true;
}

// Following the brain's events.

let stream, silence, latest, isRefreshing, isAged, isConnected, hasFailed;

function showLight() {
  const light = document.querySelector(".live");
  if (!light) return;
  light.hidden = false;
  light.classList.toggle("on", Boolean(isConnected && !hasFailed));
  light.textContent = isConnected && !hasFailed ? "Live" : "Offline";
}

async function refresh() {
  const isDue = latest && (isAged || region?.dataset.head !== latest);
  if (!region || !isDue || isRefreshing || isLeaving || document.hidden) return;
  isRefreshing = true;
  isAged = false;
  hasFailed = !(await update());
  isAged ||= hasFailed;
  showLight();
  setTimeout(() => {
    isRefreshing = false;
    refresh();
  }, hasFailed ? RETRY_MS : 500);
}

function refreshAnyway() {
  isAged = true;
  refresh();
}

// A connection can die with no error, as when a laptop changes networks.
function listenAgainAfter(delay) {
  clearTimeout(silence);
  silence = setTimeout(() => {
    showOffline();
    listen();
  }, delay);
}

function showOffline() {
  isConnected = false;
  showLight();
}

// A browser gives a site only six connections, so a hidden tab only asks whether its login holds, and hangs up.
function listen() {
  stream?.close();
  listenAgainAfter(SILENCE_MS);
  stream = new EventSource(frame.dataset.events);
  stream.onmessage = (event) => {
    latest = event.data;
    isConnected = !document.hidden;
    showLight();
    refresh();
    if (isConnected) return listenAgainAfter(SILENCE_MS);
    stream.close();
    listenAgainAfter(AGEING_MS);
  };
  stream.addEventListener("renew", listen);
  stream.addEventListener("logout", leave);
  stream.onerror = () => {
    stream.close();
    showOffline();
    listenAgainAfter(document.hidden ? AGEING_MS : RETRY_MS);
  };
}

// A prompt may not go in an address, and Back to a posted page fails. So the history entry holds the form.
function keepTrialInHistory() {
  trial.addEventListener("submit", async (event) => {
    event.preventDefault();
    const tried = [...new FormData(trial)].filter(([name]) => name !== "token");
    history.replaceState({ tried, user: frame.dataset.user }, "");
    getSelection().removeAllRanges();
    if (!(await update()) && !isLeaving) trial.submit(); // for the page that says why
  });
  if (history.state?.user !== frame.dataset.user) return history.replaceState(null, "");
  for (const [name, value] of history.state.tried) if (trial.elements[name]) trial.elements[name].value = value;
  update();
}

// What a tab has saved is one user's. It outlasts a login that expires, but not a log-out or another user's login.
function claimStorage() {
  if (sessionStorage.user !== frame.dataset.user) sessionStorage.clear();
  sessionStorage.user = frame.dataset.user;
  const card = document.querySelector(".rescued");
  if (!card) return;
  card.querySelector("button").addEventListener("click", () => {
    card.hidden = true;
    card.querySelector("textarea").value = "";
  });
  document.addEventListener("orphaned", ({ detail }) => offerBack([detail], "A note that you mended no longer waits here. This is what you typed."));
  const { texts, reason } = JSON.parse(sessionStorage.unsaved ?? "{}");
  if (texts) offerBack(texts, reason);
  delete sessionStorage.unsaved;
}

// The browser's tabs share one cookie, so each new page tells the others whose it is.
function hearOtherTabs({ data }) {
  if (data.isLoggingOut) return sessionStorage.clear();
  if (data.token === tokenOf(frame)) return;
  if (data.token && data.user === frame.dataset.user) useToken(data.token);
  listen();
}

tabs.postMessage(frame ? { user: frame.dataset.user, token: tokenOf(frame) } : {});
if (frame) {
  claimStorage();
  tabs.onmessage = hearOtherTabs;
  document.addEventListener("submit", ({ target, defaultPrevented }) => {
    if (defaultPrevented) return;
    isLeaving = true;
    setTimeout(() => (isLeaving = false), SILENCE_MS); // the user may stop the page from loading
    if (!target.matches("[action='/logout']")) return saveDrafts("You typed this, and have not saved it.", target);
    sessionStorage.clear();
    tabs.postMessage({ isLoggingOut: true });
  });
  addEventListener("pageshow", () => (isLeaving = false));
  addEventListener("offline", showOffline);
  addEventListener("online", listen);
  document.addEventListener("visibilitychange", listen);
  // A dialog that was open has missed its updates.
  document.addEventListener("toggle", ({ target, newState }) => {
    if (updates && target.matches(".sheet") && newState === "closed") refreshAnyway();
  }, true);
  setInterval(refreshAnyway, AGEING_MS);
  if (trial) keepTrialInHistory();
  listen();
}
