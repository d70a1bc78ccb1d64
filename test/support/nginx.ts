import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { blocksOf } from "../docs/pages.ts";
import { startServer } from "./servers.ts";

/**
 * A real nginx in front of a gateway, with the settings of docs/operations.md, and under `path` if one is given. `url`
 * includes the path. `edit` may change the settings.
 */
export function startNginx(gatewayPort, path = "", edit = (settings) => settings) {
  const [atRoot, underPath] = blocksOf("docs/operations.md", "nginx");
  const documented = path
    ? atRoot.replace(/ *location \/ {\n *proxy_pass .*\n/, () => underPath.replaceAll("/jobs", path))
    : atRoot;
  return startServer({
    command: "nginx",
    args(port, dir) {
      const settings = edit(documented).replace(":8300", `:${gatewayPort}`).replace("8080", `127.0.0.1:${port}`);
      const kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
      const temporary = kinds.map((kind) => `${kind}_temp_path ${join(dir, kind)};`).join("\n");
      const main = `daemon off; master_process off; pid ${join(dir, "pid")}; events {}`;
      chmodSync(dir, 0o755);
      writeFileSync(join(dir, "nginx.conf"), `${main}\nhttp { access_log off;\n${temporary}\n${settings} }`);
      return ["-e", "stderr", "-c", join(dir, "nginx.conf")];
    },
    url: (port) => `http://127.0.0.1:${port}${path}`,
  });
}
