#!/usr/bin/env node
// A browser whose user consents at once: it follows the redirects back to `login`.

await (await fetch(process.argv[2])).text();

export {};
