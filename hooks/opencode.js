// Installed by wt: it saves the work around each turn and before each shell command, for `wt undo`.
// To take it out: wt hooks uninstall --agent opencode
import { spawn } from "node:child_process"
import { resolve } from "node:path"
import { fileURLToPath } from "node:url"

/**
 * Resolves once wt has ended, whatever became of it: no call of the agent's is to fail for wt's sake.
 * @param {string} action
 * @param {{ cwd: string, session_id?: string, prompt?: string }} message
 * @returns {Promise<void>}
 */
function tell(action, message) {
  return new Promise((done) => {
    try {
      const launcher = fileURLToPath(new URL("../wt-hook", import.meta.url))
      const hook = spawn(launcher, [action, "opencode"], { stdio: ["pipe", "ignore", "ignore"], timeout: 60000 })
      hook.on("error", () => done()).on("exit", () => done())
      hook.stdin.on("error", () => {}).end(JSON.stringify(message))
    } catch {
      done()
    }
  })
}

/** @type {import("@opencode-ai/plugin").Plugin} */
export const Wt = async ({ directory: cwd }) => {
  // opencode does not wait for the handler of an event.
  let ending = Promise.resolve()
  return {
    "chat.message": async (input, output) => {
      await ending
      const prompt = output.parts?.find((part) => part.type === "text" && !part.synthetic)?.text
      await tell("turn-start", { cwd, session_id: input.sessionID, prompt })
    },
    "tool.execute.before": async (input, output) => {
      if (input.tool !== "bash") return
      await tell("before-command", { cwd: resolve(cwd, String(output.args?.workdir ?? ".")), session_id: input.sessionID })
    },
    event: async ({ event }) => {
      if (event.type === "session.created") await tell("session-start", { cwd })
      if (event.type === "session.idle") ending = tell("turn-end", { cwd, session_id: event.properties.sessionID })
    },
    dispose: async () => {
      await ending
      await tell("session-end", { cwd })
    },
  }
}
