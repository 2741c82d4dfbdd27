import { readdirSync, readFileSync, rmSync, writeFileSync, appendFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "fflate";
import { defineConfig, type Plugin } from "vite";

const outDir = join(import.meta.dirname, "../dist");
const licences = "licenses.txt";

/**
 * Replaces each text file of the build with its gzip, which is what the broker embeds and sends. The compressor is
 * pinned by the lock file, unlike Node's own, so that every machine builds the same bytes.
 */
const precompress: Plugin = {
  name: "precompress",
  apply: "build",
  closeBundle() {
    const font = readFileSync(join(import.meta.dirname, "node_modules/@fontsource-variable/inter/LICENSE"), "utf8");
    appendFileSync(join(outDir, licences), `\n## Inter (OFL-1.1)\n\n${font}`);
    for (const name of readdirSync(outDir, { recursive: true, encoding: "utf8" })) {
      if (!/\.(html|js|css|svg|txt)$/.test(name)) continue;
      const file = join(outDir, name);
      writeFileSync(`${file}.gz`, gzipSync(readFileSync(file), { level: 9, mtime: 0 }));
      rmSync(file);
    }
  },
};

export default defineConfig({
  // Relative addresses let the console work behind a proxy, under any prefix.
  base: "./",
  plugins: [precompress],
  build: {
    outDir,
    emptyOutDir: true,
    target: ["chrome123", "firefox124", "safari17.5"],
    // The content security policy allows no data: address.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    license: { fileName: licences },
  },
  server: { proxy: { "/api": { target: "http://127.0.0.1:15672", changeOrigin: false } } },
});
