import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import ts from "typescript";

/** For each source file under `root`, what it imports, types included: files by their path from there, or packages. */
export function readImports(root) {
  const files = readdirSync(root, { recursive: true }).filter((file) => /\.tsx?$/.test(file));
  const importsOf = (file) =>
    ts
      .preProcessFile(readFileSync(new URL(file, root), "utf8"))
      .importedFiles.map(({ fileName }) => (fileName.startsWith(".") ? posix.join(file, "..", fileName) : fileName));
  return new Map(files.map((file) => [file, importsOf(file)]));
}

/** The imports that `table` doesn't allow. A file belongs to the longest folder or file that the table has a row for. */
export function forbiddenImports(graph, table, guardedPackages) {
  const rows = Object.keys(table).sort((a, b) => b.length - a.length);
  const rowOf = (path) => rows.find((row) => path === row || path.startsWith(`${row}/`));
  return [...graph].flatMap(([file, imports]) => {
    const row = rowOf(file);
    if (!row) return [`${file} has no row in the table`];
    const allowed = [row, ...table[row]];
    return imports
      .filter((path) => graph.has(path) || guardedPackages.includes(path))
      .filter((path) => !allowed.includes(path) && !allowed.includes(rowOf(path)))
      .map((path) => `${file} imports ${path}`);
  });
}

export function importCircles(graph) {
  const circles = [];
  const finished = new Set();
  function visit(file, trail) {
    if (trail.includes(file)) circles.push([...trail.slice(trail.indexOf(file)), file].join(" > "));
    else if (!finished.has(file)) {
      for (const next of graph.get(file) ?? []) visit(next, [...trail, file]);
      finished.add(file);
    }
  }
  for (const file of graph.keys()) visit(file, []);
  return circles;
}
