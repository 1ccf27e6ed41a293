// Attaching files. Each goes to the thread that was open when it was chosen.

import { post } from "../api.js";
import { toast } from "../widgets.js";

const MAX_FILE_BYTES = 20_000_000;

export function uploads(onChange) {
  let waiting = [];
  let queue = Promise.resolve();

  async function upload({ thread, file }) {
    if (file.size > MAX_FILE_BYTES) throw new Error("it is larger than 20 MB.");
    // Read first, so that a folder or a vanished file is not taken for a silent server.
    const content = await file.arrayBuffer().catch(() => {
      throw new Error("it cannot be read.");
    });
    await post("thread/attach", new Blob([content]), { thread, name: file.name });
  }

  function add(thread, files) {
    const refusals = [];
    for (const file of files) {
      const entry = { thread, file };
      const attempt = queue.then(() => upload(entry));
      entry.succeeded = attempt
        .then(() => true)
        .catch((error) => {
          refusals.push(`${file.name} was not attached: ${error.message}`);
          toast(refusals.join(" "), "bad");
          return false;
        })
        .finally(() => {
          waiting = waiting.filter((other) => other !== entry);
          onChange();
        });
      queue = entry.succeeded;
      waiting.push(entry);
    }
    onChange();
  }

  const of = (thread) => waiting.filter((entry) => entry.thread === thread);
  return {
    add,
    names: (thread) => of(thread).map(({ file }) => file.name),
    /** Wait for a thread's uploads, and say whether all of them arrived. */
    async arrived(thread) {
      return (await Promise.all(of(thread).map(({ succeeded }) => succeeded))).every(Boolean);
    },
  };
}
