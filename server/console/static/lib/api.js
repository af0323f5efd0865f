// The one way to the pool. A failure is an Error with the pool's sentence, `status` and `param`.

import { decode, encode } from "./json.js";
import { queryOf } from "./route.js";
import { TOKEN_ENTRY } from "./session.js";

const PATIENCE_MS = 30_000;
const PAGE_ROWS = 25;
export const SIGNED_OUT = "signed-out";

/** A template's tag, which escapes each value as one segment. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export const unreachable = () =>
  Object.assign(new Error("The pool does not answer. Check that it is running."), { status: 0 });

export async function send(method, url, body, signal) {
  const headers = { "x-csrf-token": localStorage.getItem(TOKEN_ENTRY) ?? "" };
  if (body !== undefined) headers["content-type"] = "application/json";
  const response = await fetch(url, { method, headers, body: encode(body), signal }).catch(() => {
    throw unreachable();
  });
  if (response.ok) return response;
  // What refuses may be a proxy, with a page of its own.
  const { error } = await response.json().catch(() => ({}));
  if (response.status === 401) dispatchEvent(new Event(SIGNED_OUT));
  const message = error?.message ?? `The pool's address answered with status ${response.status}.`;
  const id = response.status === 500 && response.headers.get("x-request-id");
  const trace = id ? ` The pool's log has it as \`${id}\`.` : "";
  throw Object.assign(new Error(message + trace), { status: response.status, param: error?.param });
}

async function call(method, url, body, signal) {
  const response = await send(method, url, body, signal);
  return decode(await response.text().catch(() => Promise.reject(unreachable())));
}

let reading = new AbortController();

/** Reads that are under way, or begin meanwhile, are dropped: they neither succeed nor fail. */
export async function withoutReads(work) {
  reading.abort();
  try {
    return await work();
  } finally {
    reading = new AbortController();
  }
}

export function get(url, params) {
  const { signal } = reading;
  const patience = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
  return call("GET", url + queryOf(params), undefined, patience).catch((error) =>
    signal.aborted ? new Promise(() => {}) : Promise.reject(error),
  );
}

export const post = (url, body) => call("POST", url, body);
export const put = (url, body) => call("PUT", url, body);
export const change = (url, body) => call("PATCH", url, body);
export const remove = (url, body) => call("DELETE", url, body);

export const getPage = (url, params) => get(url, { ...params, limit: PAGE_ROWS });

/** For a list that gives no cursor: one row more than a page says whether there is another. */
export async function getRows(url, params, rowsOf = (reply) => reply) {
  const rows = rowsOf(await get(url, { ...params, limit: PAGE_ROWS + 1 }));
  return {
    items: rows.slice(0, PAGE_ROWS),
    next: rows.length > PAGE_ROWS ? rows[PAGE_ROWS - 1].id : null,
  };
}

/** Fetches an object's values together. */
export async function all(promises) {
  const values = await Promise.all(Object.values(promises));
  return Object.fromEntries(Object.keys(promises).map((name, at) => [name, values[at]]));
}
