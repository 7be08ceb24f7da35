// Installed by wt: it saves the work around each turn and each tool that can write, for `wt undo`.
// To take it out: wt hooks uninstall --agent opencode
import { spawn } from "node:child_process"
import { fileURLToPath } from "node:url"

const HARMLESS_TOOLS = "@HARMLESS@".split(" ")

/**
 * Resolves once wt has ended, whatever became of it: no call of the agent's is to fail for wt's sake.
 * @param {string} action
 * @param {object} message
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
  /** For each subagent's session, the user's session that it works for. */
  const roots = new Map()
  /** The user's own sessions. */
  const sessions = new Set()
  /** What wt was told before each call that is running. */
  const calls = new Map()
  // opencode does not wait for the handler of an event, and wt must hear of things in their order.
  let told = Promise.resolve()

  /** @type {(action: string, message: object) => Promise<void>} */
  const tellInOrder = (action, message) => (told = told.then(() => tell(action, message)))

  /** @param {string} session */
  const speaker = (session) =>
    roots.has(session) ? { cwd, session_id: roots.get(session), agent_id: session } : { cwd, session_id: session }

  /** @type {(session: string, call: string) => Promise<void>} */
  const endCall = async (session, call) => {
    const message = calls.get(session + call)
    if (calls.delete(session + call)) await tellInOrder("after-tool", message)
  }

  return {
    "chat.message": async (input, output) => {
      sessions.add(speaker(input.sessionID).session_id)
      const parts = output.parts ?? []
      // opencode wrote this one itself, so the user's turn goes on.
      if (parts.length > 0 && parts.every((part) => part.type === "text" && part.synthetic)) return
      const prompt = parts.flatMap((part) => (part.type === "text" && !part.synthetic ? [part.text] : []))[0]
      await tellInOrder("prompt", { ...speaker(input.sessionID), prompt })
    },
    "tool.execute.before": async (input, output) => {
      if (HARMLESS_TOOLS.includes(input.tool)) return
      const { filePath, patchText, workdir } = output.args ?? {}
      const call = { tool_name: input.tool, tool_use_id: input.callID, tool_input: { filePath, patchText, workdir } }
      const message = { ...speaker(input.sessionID), ...call }
      calls.set(input.sessionID + input.callID, message)
      await tellInOrder("before-tool", message)
    },
    "tool.execute.after": (input) => endCall(input.sessionID, input.callID),
    event: async ({ event }) => {
      if (event.type === "session.created" || event.type === "session.updated") {
        const { id, parentID } = event.properties.info
        if (parentID) roots.set(id, roots.get(parentID) ?? parentID)
        else if (event.type === "session.created") await tellInOrder("session-start", speaker(id))
      }
      // A tool that fails or is refused gets no `tool.execute.after`.
      if (event.type === "message.part.updated") {
        const { part } = event.properties
        if (part.type === "tool" && part.state.status === "error") await endCall(part.sessionID, part.callID)
      }
      if (event.type === "session.idle") await tellInOrder("turn-end", speaker(event.properties.sessionID))
    },
    dispose: async () => {
      for (const session_id of sessions.size > 0 ? sessions : [undefined]) tellInOrder("session-end", { cwd, session_id })
      await told
    },
  }
}
