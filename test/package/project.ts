import { execFile } from "node:child_process";
import { cp, mkdir, readdir, symlink, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import manifest from "../../package.json" with { type: "json" };

/** Resolves with standard output, which a failure's message has too, since that is where tsc reports. */
export async function run(cwd, file, ...args) {
  const { stdout } = await promisify(execFile)(file, args, { cwd }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

/** Packs a copy that has no `prepare`: npm 10 runs it despite --ignore-scripts, rebuilding dist/ under other tests. */
async function pack(dir) {
  const copy = join(dir, "copy");
  for (const entry of await readdir(".")) {
    if (!["node_modules", ".git", "jobgate-data"].includes(entry))
      await cp(entry, join(copy, entry), { recursive: true });
  }
  const { prepare, ...scripts } = manifest.scripts;
  await writeFile(join(copy, "package.json"), JSON.stringify({ ...manifest, scripts }));
  const [{ filename, files }] = JSON.parse(await run(copy, "npm", "pack", "--ignore-scripts", "--json"));
  return { tarball: join(copy, filename), files: files.map(({ path }) => path) };
}

/**
 * Makes a project of the programs in consumer/ and the packed package, and resolves with the files packed. To need no
 * registry, it links the dependencies from this checkout: those that the package declares, and the consumer's own.
 */
export async function createProject(dir, ownDependencies) {
  const { tarball, files } = await pack(dir);
  const modules = join(dir, "node_modules");
  await mkdir(join(modules, "jobgate"), { recursive: true });
  await run(join(modules, "jobgate"), "tar", "xzf", tarball, "--strip-components=1");
  for (const name of [...Object.keys(manifest.dependencies), ...ownDependencies]) {
    await mkdir(dirname(join(modules, name)), { recursive: true });
    await symlink(resolve("node_modules", name), join(modules, name));
  }
  await cp("test/package/consumer", dir, { recursive: true });
  await writeFile(join(dir, "package.json"), '{ "type": "module" }');
  return files;
}
