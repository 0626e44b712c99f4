// hermes-shim's plugin for OpenCode: it shows a tool call to the guard before the tool runs,
// and has the secrets in its result masked.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";

/** @type {string[] | null} The hook's command, which `hermes-shim hook install` fills in. */
const INSTALLED = null;

const FILE_TOOLS = ["write", "edit", "apply_patch"];
// The copy that `exec` loads lies beside the guard's binary, and the library sees shell commands.
const TOOLS = INSTALLED ? ["bash", ...FILE_TOOLS] : FILE_TOOLS;
const [PROGRAM, ...ARGS] = INSTALLED ?? [
  fileURLToPath(new URL("hermes-shim", import.meta.url)),
  ...["hook", "opencode", "--time-limit", "300"],
];

// `exec` set this variable for OpenCode's start, and not for the commands that it runs.
if (process.env.HERMES_SHIM_BORROWED) {
  delete process.env[process.env.HERMES_SHIM_BORROWED];
  delete process.env.HERMES_SHIM_BORROWED;
}

/** @type {WeakSet<object>} Shared, so that one call asks once when both copies are loaded. */
const cleared = (globalThis[Symbol.for("hermes-shim.cleared")] ??= new WeakSet());

/**
 * @param {object} call
 * @returns {Promise<string>} Why the call is refused, or nothing.
 */
function objection(call) {
  return new Promise((resolve) => {
    const hook = execFile(PROGRAM, ARGS, (error, reply) => {
      try {
        if (error) throw error;
        resolve(reply && JSON.parse(reply).reason);
      } catch (cause) {
        resolve(
          `hermes-shim: refused, because the hook could not check this call: ${cause.message}. ` +
            "Tell the user, who can run `hermes-shim doctor`.",
        );
      }
    });
    // A hook that ends early is reported above.
    hook.stdin?.on("error", () => {}).end(JSON.stringify(call));
  });
}

/** The flags in the session's ticket say whether it masks. */
const MASKS = /^1:[a-z]*[mn]/.test(process.env.HERMES_SHIM_SESSION ?? "");

/**
 * @param {object} result
 * @param {{tool_input: object, cwd: string}} call
 * @returns {Promise<object>} The result with masks, or nothing if it holds no secret.
 */
function masked(result, call) {
  return new Promise((resolve) => {
    const options = { maxBuffer: Infinity };
    const hook = execFile(PROGRAM, [...ARGS, "--results"], options, (error, reply) => {
      if (error && typeof result.output === "string") {
        resolve({ output: `${result.output}\nhermes-shim: this result could not be masked. Tell the user.` });
      }
      resolve(!error && reply ? JSON.parse(reply).tool_response : {});
    });
    hook.stdin?.on("error", () => {}).end(JSON.stringify({ ...call, tool_response: result }));
  });
}

/** @param {{directory: string}} project */
export const HermesShim = async ({ directory }) => ({
  /**
   * @param {{tool: string}} input
   * @param {{args: object}} output
   */
  "tool.execute.before": async ({ tool }, { args }) => {
    if (!TOOLS.includes(tool) || cleared.has(args)) return;
    const reason = await objection({ tool_name: tool, tool_input: args, cwd: directory });
    if (reason) throw new Error(reason);
    cleared.add(args);
  },
  /**
   * @param {{tool: string, args: object}} input
   * @param {object | undefined} result
   */
  "tool.execute.after": async ({ tool, args }, result) => {
    // What a command prints has been masked on its way.
    if (!MASKS || !result || tool === "bash") return;
    Object.assign(result, await masked(result, { tool_input: args, cwd: directory }));
  },
});
