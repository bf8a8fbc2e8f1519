// @ts-check
// Keeps a page current. It fetches the page again every `data-every` seconds, until an answer lacks that attribute,
// and patches the parts that have `data-live` and an id.

import { enableCopying } from "./copy.js";
import { GrowingLog } from "./log.js";
import { patch } from "./patch.js";
import { keepingPlace } from "./reader.js";

const NO_ANSWER = "The bot does not answer, so this page may be out of date. It keeps trying.";
const SIGNED_OUT = "Your session has ended, so this page may be out of date. Reload it to sign in again.";
const REFUSED = "This page can no longer be shown, so it may be out of date. Reload it to see why.";

const notice = Object.assign(document.createElement("p"), { className: "banner outdated", role: "alert" });

/** @param {Document} page */
const secondsOf = (page) => Number(page.querySelector("[data-every]")?.getAttribute("data-every") ?? 0);

/**
 * Ends after that long, or when the tab is shown again. It never ends while the tab is hidden.
 * @param {number} seconds
 * @returns {Promise<void>}
 */
function pause(seconds) {
  return new Promise((resolve) => {
    const timer = setInterval(wake, seconds * 1000);
    document.addEventListener("visibilitychange", wake);
    function wake() {
      if (document.hidden) return;
      clearInterval(timer);
      document.removeEventListener("visibilitychange", wake);
      resolve();
    }
  });
}

/**
 * @param {URL} url
 * @returns {Promise<Document | string>} The page, or what to tell the reader instead.
 */
async function load(url) {
  try {
    const response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(30_000) });
    if (response.ok) return new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.status === 401 || response.type === "opaqueredirect") return SIGNED_OUT;
    return response.status === 403 || response.status === 404 ? REFUSED : NO_ANSWER;
  } catch {
    return NO_ANSWER;
  }
}

/** @param {string} words */
function showAsOutdated(words) {
  if (notice.textContent !== words) notice.textContent = words;
  if (!notice.isConnected) document.body.append(notice);
  // "Just now" would soon be untrue, so each time is given in full.
  for (const time of document.querySelectorAll("[data-live] time[title]")) {
    time.textContent = time.getAttribute("title");
  }
}

/** @param {Document} fresh */
function showAsCurrent(fresh) {
  notice.remove();
  document.title = fresh.title;
  for (const part of fresh.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(part.id);
    if (shown) patch(shown, part);
  }
}

async function keepCurrent() {
  let seconds = secondsOf(document);
  let canChange = seconds > 0;
  let isBehind = false;
  const log = canChange ? GrowingLog.find() : null;
  while (canChange || isBehind) {
    await pause(isBehind && !notice.isConnected ? 0 : seconds);
    const url = new URL(location.href);
    log?.askForMore(url);
    const fresh = await load(url);
    if (typeof fresh === "string") {
      keepingPlace(() => showAsOutdated(fresh));
      continue;
    }
    keepingPlace(() => showAsCurrent(fresh));
    isBehind = log?.takeLines(fresh) === "more";
    canChange = secondsOf(fresh) > 0;
    seconds = secondsOf(fresh) || seconds;
  }
}

enableCopying();
void keepCurrent();
