// Written by `memtool install`, which replaces it; `memtool uninstall opencode` removes it.
// It hands OpenCode's events to `memtool hook`, and what that answers to the model.
import { execFile } from "node:child_process";

const [PROGRAM, ...ARGUMENTS] = ["COMMAND"];
const TIMEOUT_MS = 10_000;

export const Memtool = async ({ client, directory }) => {
  const sessions = new Map();

  // What to add to the model's context. A failure of any kind adds nothing.
  function hook(event, id, fields = {}) {
    return new Promise((resolve) => {
      const options = { timeout: TIMEOUT_MS, windowsHide: true };
      const child = execFile(PROGRAM, [...ARGUMENTS, event], options, (_, output) => resolve(output));
      child.stdin.on("error", () => {});
      child.stdin.end(JSON.stringify({ session_id: id, cwd: directory, ...fields }));
    })
      .then((output) => {
        const { systemMessage: message, hookSpecificOutput } = JSON.parse(output);
        if (message) client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
        return hookSpecificOutput.additionalContext;
      })
      .catch(() => "");
  }

  async function start(id) {
    // A subagent's prompts are the model's words, and must not pass for the user's.
    const found = await client.session.get({ path: { id } }).catch(() => null);
    const isUsers = Boolean(found?.data) && !found.data.parentID;
    return { isUsers, briefing: await hook(isUsers ? "session-start" : "subagent-start", id), reply: "" };
  }

  function session(id) {
    if (!sessions.has(id)) sessions.set(id, start(id));
    return sessions.get(id);
  }

  async function endTurn(id) {
    const state = await sessions.get(id);
    if (!state?.isUsers) return;
    if (state.reply) state.stopping = hook("stop", id, { last_assistant_message: state.reply });
    state.reply = "";
    await state.stopping;
  }

  return {
    // The system prompt is made anew for each call of the model, so the briefing outlives compaction.
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const briefing = sessionID && (await session(sessionID)).briefing;
      if (briefing) system.push(briefing);
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (!(await session(sessionID)).isUsers || !typed.length) return;
      const text = await hook("prompt", sessionID, { prompt: typed.map((part) => part.text).join("\n") });
      const { id, messageID } = parts.at(-1);
      if (text) parts.push({ id: `${id}m`, sessionID, messageID, type: "text", text, synthetic: true });
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!["read", "edit", "write", "apply_patch", "bash", "skill"].includes(tool)) return;
      const fields = { tool_name: tool, tool_input: args, error: result.metadata?.exit ? result.output : "" };
      const text = await hook(tool === "skill" ? "skill" : "tool", sessionID, fields);
      if (text) result.output += `\n\n${text}`;
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      (await session(sessionID)).reply = text;
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.idle") await endTurn(properties.sessionID);
      if (type === "session.compacted") sessions.delete(properties.sessionID);
    },
    dispose: async () => {
      for (const [id, state] of sessions) {
        await endTurn(id);
        if ((await state).isUsers) await hook("session-end", id);
      }
    },
  };
};
