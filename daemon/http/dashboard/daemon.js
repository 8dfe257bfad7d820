// Requests to the daemon. URLs are relative, so that a proxy may serve it under any path.

const TOKEN_KEY = "tidld-token";
const POLL_TIMEOUT_MS = 10000;

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;
export const setToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN_KEY);

// A header holds bytes, and the daemon compares them with the UTF-8 of its tokens file.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

// Throws an Error with the daemon's message and its `code` and `reason`, if it gave any.
export async function post(path, body, signal) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = token ? { Authorization: `Bearer ${asBytes(token)}` } : {};
  const response = await fetch(path, { method: "POST", headers, body, signal }).catch(() => {
    throw new Error("The daemon does not answer.");
  });
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  const message = reply?.error ?? `The server answered with status ${response.status}.`;
  throw Object.assign(new Error(message), { code: reply?.code, reason: reply?.reason });
}

export const call = (method, args = {}, signal) =>
  post(`rpc/${method}`, JSON.stringify(args), signal);

// A call that only reads, and so may be given up.
export const poll = (method, args) => call(method, args, AbortSignal.timeout(POLL_TIMEOUT_MS));
