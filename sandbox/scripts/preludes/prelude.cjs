// Loaded before a JavaScript or TypeScript script, to give it its bindings.
const fs = require("node:fs");
const path = require("node:path");
const { CTX_INPUT, CTX_INPUT_PATH, CTX_MAILBOX } = process.env;

globalThis.require = require("node:module").createRequire(path.join(process.cwd(), "script.js"));
if (CTX_INPUT_PATH) {
  globalThis.FILE_CONTENT_PATH = globalThis.file_content_path = CTX_INPUT_PATH;
}
if (CTX_INPUT) {
  globalThis.FILE_CONTENT = globalThis.file_content = fs.readFileSync(CTX_INPUT, "utf8");
}

// The runtime's own frames say nothing about the script.
Error.stackTraceLimit = 4;

// Synchronous, so that it works with or without `await`.
function ask(fields) {
  const ticket = require("node:crypto").randomBytes(8).toString("hex");
  const request = JSON.stringify({ ticket, ...fields });
  fs.appendFileSync(path.join(CTX_MAILBOX, "requests"), request + "\n");
  const file = path.join(CTX_MAILBOX, ticket);
  const never = new Int32Array(new SharedArrayBuffer(4));
  while (!fs.existsSync(file)) Atomics.wait(never, 0, 0, 2);
  const reply = parse(fs.readFileSync(file, "utf8"));
  if ("error" in reply) throw new Error(reply.error);
  return reply;
}

globalThis.load = (source) => ask({ source: String(source) }).value;

globalThis.call_tool = (name, args) => {
  const reply = ask({ name, arguments: args ?? {} });
  if (!("text" in reply)) return reply.value;
  try {
    return parse(reply.text);
  } catch {
    return reply.text;
  }
};

// An identifier past 2^53 becomes a string rather than another number.
function parse(json) {
  const value = JSON.parse(json);
  if (!/\d{16}/.test(json)) return value;
  const quoteIfLong = (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
  return JSON.parse(json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, quoteIfLong));
}
