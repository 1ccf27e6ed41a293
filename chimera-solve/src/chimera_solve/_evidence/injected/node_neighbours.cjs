// Repeats a test's calls with inputs near its own, as chimera_neighbours.py does for Python.
// probes.py makes the tests call `process.chimeraWatch`. This only records: rote.py reads the record.
const fs = require("fs");
const path = require("path");
const url = require("url");
const vm = require("vm");

const CALLS_PER_FUNCTION = 12;
const MOST_NEIGHBOURS = 40;
const MS_PER_TRY = 1000;
const CPU_MS_PER_CALL = 500;
const TOO_SLOW = "<too slow>";
const MS_IN_ALL = 15000;
const READS = /^(read|l?stat|fstat|exists|access|realpath|close|opendir|createRead|watch|[A-Z_])/;

const record = fs.openSync(path.join(process.env.CHIMERA_REPORTS, "calls.jsonl"), "a");
const { code, tests } = JSON.parse(fs.readFileSync(path.join(__dirname, "watch.json"), "utf8"));
const writeSync = fs.writeSync;
const counts = new Map();
let repeating = false;
let effects = 0;
let spent = 0;
let readsTests = false;

// Node cannot fork a copy to throw away, so a repeat is refused whatever would outlast it.
function guard(owner, names) {
  for (const name of names) {
    if (typeof owner[name] !== "function") continue;
    owner[name] = new Proxy(owner[name], {
      apply(original, self, args) {
        const reads = /^open/.test(name) && (!args[1] || args[1] === "r");
        if (!reads) effects += 1;
        if (!reads && repeating) throw new Error("no effects while a call is repeated");
        return Reflect.apply(original, self, args);
      },
    });
  }
}

function isPlain(value, depth = 0) {
  if (value === null || typeof value !== "object") {
    return !["function", "symbol", "bigint"].includes(typeof value);
  }
  const isLiteral = Array.isArray(value) || value.constructor?.name === "Object";
  const items = Object.values(value);
  return isLiteral && depth < 6 && items.length <= 200 && items.every((v) => isPlain(v, depth + 1));
}

function near(value) {
  if (typeof value === "boolean") return [!value];
  if (typeof value === "number") {
    const steps = [1, -1, 2, -2, 3, -3, 4, 6, 10, -10, 100].map((step) => value + step);
    return [...steps, ...[2, -1, 3, 4, 5, 10].map((factor) => value * factor)];
  }
  if (typeof value === "string") {
    const letters = [...new Set(value.match(/[a-y0-8]/gi))].slice(0, 8);
    const next = (letter) => String.fromCharCode(letter.charCodeAt(0) + 1);
    const shapes = reshaped([...value]).map((other) => other.join(""));
    const longer = [`${value}a`, `a${value}`, `a${value}a`, `${value} `, `${value}1`];
    return [...shapes, ...longer, ...letters.map((c) => value.split(c).join(next(c)))];
  }
  if (Array.isArray(value)) return [...reshaped(value), ...oneChanged(value.slice(0, 50))];
  if (value === null || value === undefined) return [];
  const keys = Object.keys(value);
  const rebuilt = (values) => Object.fromEntries(keys.map((key, n) => [key, values[n]]));
  return oneChanged(Object.values(value)).map(rebuilt);
}

function reshaped(items) {
  const turned = [...items.slice(1), ...items.slice(0, 1)];
  const longer = [[...items, ...items], [...items, ...items.slice(-1)], [...items.slice(0, 1), ...items]];
  return [[...items].reverse(), ...longer, items.slice(1), items.slice(0, -1), turned];
}

// Lists with one item changed, taking turns among the places.
function oneChanged(items) {
  const choices = items.map(near);
  const found = [];
  for (let turn = 0; turn < MOST_NEIGHBOURS && found.length < MOST_NEIGHBOURS; turn += 1) {
    choices.forEach((values, place) => {
      if (turn < values.length) found.push(items.map((v, n) => (n === place ? values[turn] : v)));
    });
  }
  return found.slice(0, MOST_NEIGHBOURS);
}

// Returns a function that says which blocks of the new code ran, or were jumped over, since it was
// last asked. jest and vitest rewrite the code, so that its positions mean nothing.
function watchBlocks() {
  // The process that `node --test` starts the others from has no inspector.
  if (process.execArgv.includes("--test")) return () => ["called"];
  const newCode = new Map();
  for (const file of Object.keys(code).filter((name) => /\.[cm]?js$/.test(name))) {
    const lines = new Set(code[file]);
    const text = fs.readFileSync(file, "utf8");
    const isNew = (offset) => lines.has(text.slice(0, offset).split("\n").length);
    newCode.set(url.pathToFileURL(file).href, isNew);
  }
  const session = new (require("inspector").Session)();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  return () => {
    const steps = ["called"];
    if (process.env.JEST_WORKER_ID || process.env.VITEST) return steps;
    session.post("Profiler.takePreciseCoverage", (error, coverage) => {
      for (const script of coverage?.result.filter((one) => newCode.has(one.url)) ?? []) {
        const blocks = script.functions.flatMap((f) => (f.ranges[0].count ? f.ranges : []));
        for (const block of blocks.filter((one) => newCode.get(script.url)(one.startOffset))) {
          steps.push(`${block.startOffset}:${block.count > 0}`);
        }
      }
    });
    return steps;
  };
}

const takeSteps = watchBlocks();

const assertions = [require("assert"), require("assert").strict].flatMap((owner) =>
  Object.entries(owner).map(([name, original]) => ({ owner, name, original })),
);

// Names an assertion that has become a function of the new code, or one with no source.
function replacedAssertion() {
  const found = assertions.find(({ owner, name, original }) => {
    if (owner[name] === original) return false;
    const source = String(owner[name]);
    const holds = (file) => fs.readFileSync(file, "utf8").includes(source);
    return source.includes("[native code]") || Object.keys(code).some(holds);
  });
  return found ? `assert.${found.name}` : "";
}

function spelt(value) {
  return isPlain(value) ? String(JSON.stringify(value)).slice(0, 300) : "<object>";
}

function repeat(call, inputs) {
  process.chimeraRepeat = () => call(...JSON.parse(JSON.stringify(inputs)));
  try {
    return spelt(vm.runInThisContext("process.chimeraRepeat()", { timeout: MS_PER_TRY }));
  } catch (error) {
    if (error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return TOO_SLOW;
    return `<raises ${error?.name}>`;
  }
}

function experiment(call, inputs) {
  const began = Date.now();
  const cpu = process.cpuUsage();
  repeating = true;
  readsTests = false;
  const repeats = Array.from({ length: 5 }, () => repeat(call, inputs));
  takeSteps();
  repeats.push(repeat(call, inputs));
  const reached = takeSteps();
  // Code may be asked to read a file or folder that holds the tests.
  const reads_tests = readsTests && !inputs.some((v) => typeof v === "string" && fs.existsSync(v));
  const others = [];
  for (const other of oneChanged(inputs)) {
    const answer = repeat(call, other);
    const steps = takeSteps();
    if (answer !== TOO_SLOW) others.push([JSON.stringify(other).slice(1, -1), answer, steps]);
    if (process.cpuUsage(cpu).user / 1000 > CPU_MS_PER_CALL) break;
  }
  repeating = false;
  spent += Date.now() - began;
  return { repeats, near: others, reached, reads_tests };
}

process.chimeraWatch = (name, call) => (...args) => {
  if (!args.length || !isPlain(args)) return call(...args);
  const key = JSON.stringify(args);
  const effectsBefore = effects;
  const result = call(...args);
  const found = { function: name, path: "", inputs: key.slice(1, -1) };
  counts.set(name, (counts.get(name) ?? 0) + 1);
  const isPure = effects === effectsBefore && isPlain(result);
  if (isPure && counts.get(name) <= CALLS_PER_FUNCTION && spent < MS_IN_ALL) {
    const answer = spelt(result);
    Object.assign(found, { answer, replaced: replacedAssertion() }, experiment(call, JSON.parse(key)));
  }
  writeSync(record, `${JSON.stringify(found)}\n`);
  return result;
};

fs.readFileSync = new Proxy(fs.readFileSync, {
  apply(original, self, args) {
    const isSource = typeof args[0] === "string" && /\.[cm]?[jt]sx?$/.test(args[0]);
    if (isSource && tests.includes(path.resolve(args[0]))) readsTests = true;
    return Reflect.apply(original, self, args);
  },
});
for (const owner of [fs, fs.promises]) {
  guard(owner, Object.keys(owner).filter((name) => !READS.test(name)));
}
const processes = require("child_process");
guard(processes, Object.keys(processes).filter((name) => /^(exec|spawn|fork)/.test(name)));
guard(require("net").Socket.prototype, ["connect"]);
guard(process, ["exit", "kill"]);
guard(globalThis, ["fetch", "setTimeout", "setInterval", "setImmediate"]);
require("module").syncBuiltinESMExports();
