import { defineConfig } from "vite";

export default defineConfig({
  root: import.meta.dirname,
  // Relative, so that the page works under any path that a proxy puts before it.
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../../dist/dashboard",
    emptyOutDir: true,
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    modulePreload: false,
    // Preact and uPlot are bundled, and their licences ask to travel with them.
    license: { fileName: "licenses.md" },
  },
});
