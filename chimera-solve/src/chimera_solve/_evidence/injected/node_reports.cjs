// Loaded into every node process of a check. It asks jest and vitest for a JSON report.
const path = require("path");

const folder = process.env.CHIMERA_REPORTS;
const program = path.basename(process.argv[1] || "").replace(/\.[cm]?js$/, "");
const given = process.argv.slice(2);
const hasOwnReport = given.some((word) => /^--(json|outputFile)/.test(word));

if (folder && !hasOwnReport && !given.includes("--")) {
  const file = path.join(folder, `jest-${process.pid}.json`);
  if (program === "jest") {
    process.argv.push("--json", `--outputFile=${file}`);
  }
  if (program === "vitest") {
    if (!given.some((word) => word.startsWith("--reporter"))) {
      process.argv.push("--reporter=default");
    }
    process.argv.push("--reporter=json", `--outputFile.json=${file}`);
  }
}

if (folder && require("fs").existsSync(path.join(__dirname, "watch.json"))) {
  require("./node_neighbours.cjs");
}
