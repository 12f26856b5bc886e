// Uses Shlink's own client, unchanged but for its base URL and key.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { ShlinkApiClient } from "@shlinkio/shlink-js-sdk";
import { FetchHttpClient } from "@shlinkio/shlink-js-sdk/fetch";

const server = { baseUrl: `${process.env.LINKSTONE_URL}/-/shlink`, apiKey: process.env.LINKSTONE_TOKEN ?? "" };
const shlink = new ShlinkApiClient(new FetchHttpClient(), server);
const [longUrl, id, validUntil] = ["https://example.com/shlink", { shortCode: "shlink" }, "2090-01-01T00:00:00+00:00"];

assert.equal((await shlink.health()).status, "pass");
const made = await shlink.createShortUrl({ longUrl, customSlug: "shlink", tags: ["shlink"], validUntil });
assert.equal(made.meta.validUntil, validUntil);
assert.deepEqual(await shlink.getShortUrl(id), made);
await assert.rejects(shlink.createShortUrl({ longUrl, customSlug: "shlink" }), { customSlug: "shlink", status: 400 });
await assert.rejects(shlink.createShortUrl({ longUrl: "nowhere" }), { invalidElements: ["longUrl"] });

const edited = await shlink.updateShortUrl(id, { longUrl, title: "Moved", validUntil: null });
assert.deepEqual([edited.title, edited.meta.validUntil], ["Moved", null]);
for (let attempt = 0; (await shlink.listShortUrls({ searchTerm: "Moved", tags: ["shlink"] })).data.length < 1; attempt++) {
  assert(attempt < 600, "it is never listed");
  await setTimeout(100);
}
assert.equal((await shlink.createShortUrl({ longUrl, findIfExists: true })).shortCode, "shlink");
assert((await shlink.listTags()).data.includes("shlink"));
assert.equal((await shlink.tagsStats()).data.find(({ tag }: { tag: string }) => tag === "shlink")?.shortUrlsCount, 1);
assert.equal((await shlink.listDomains()).data[0].isDefault, true);

await shlink.deleteShortUrl(id);
await assert.rejects(shlink.getShortUrl(id), { type: "https://shlink.io/api/error/short-url-not-found" });
assert.equal((await fetch(made.shortUrl, { redirect: "manual" })).status, 404);
console.log("Shlink's client works.");
