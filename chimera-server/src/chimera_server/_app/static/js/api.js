// Requests to the server, with the key that the one-time link bought.

const KEY = "chimera.key";
const RETRY_MILLISECONDS = 1000;

export const LOCKED = 401;
export const ABSENT = 501;

async function request(path, query, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(KEY) ?? ""}` };
  let response;
  try {
    response = await fetch(`/api/${path}?${new URLSearchParams(query)}`, { ...options, headers });
  } catch {
    throw new Error("Chimera is not answering. Is `chimera app` still running?");
  }
  if (response.ok) return response;
  if (response.status === LOCKED && path !== "enter") dispatchEvent(new Event("locked"));
  const body = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(body.error), { status: response.status });
}

export async function get(path, query = {}) {
  return (await request(path, query)).json();
}

export async function post(path, data = {}, query = {}) {
  const body = data instanceof Blob ? data : JSON.stringify(data);
  return (await request(path, query, { method: "POST", body })).json();
}

export async function enter(ticket) {
  localStorage.setItem(KEY, (await post("enter", { ticket })).key);
}

/** Hand each frame of an event stream to `onFrame`, connecting again until `signal` aborts. */
export async function follow(path, query, { signal, onFrame, onError }) {
  while (!signal.aborted) {
    try {
      for await (const frame of frames(await request(path, query, { signal }))) onFrame(frame);
    } catch (error) {
      if (signal.aborted) return;
      onError(error);
      if (error.status) return;
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
}

// EventSource cannot send a header, so the stream is read here.
async function* frames(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) if (block.startsWith("data: ")) yield JSON.parse(block.slice(6));
  }
}
