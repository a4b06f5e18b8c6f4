import { spawnSync } from "node:child_process";
import { homedir } from "node:os";

const LAUNCHER = "@LAUNCHER@".replace(/^~/, () => homedir());
const TOOL = "@TOOL@";
const GUARDED = new Set("@GUARDED@"); // the tools whose calls a binding rule may stop
const TIMEOUT_MS = 1300; // a hook takes under a second, and a host may allow a callback with two calls only 3 s

// Runs the atlaso hook and returns its answer. It waits, since a headless run exits as soon as its turn ends,
// and it never throws, since a host may switch off a plugin that fails, or deny the call that it was asked about.
function runHook(event, payload) {
  try {
    const options = { input: JSON.stringify(payload), encoding: "utf8", timeout: TIMEOUT_MS, windowsHide: true };
    return JSON.parse(spawnSync(LAUNCHER, [TOOL, event], options).stdout) ?? {}; // null if the launcher is gone
  } catch {
    return {};
  }
}

const together = (...texts) => texts.filter(Boolean).join("\n\n");
