// Uses the API through types that openapi-typescript has generated, with openapi-fetch.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { paths } from "./linkstone.js";

const baseUrl = process.env.LINKSTONE_URL;
const api = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${process.env.LINKSTONE_TOKEN}` } });
const destination = "https://example.com/sale";
const tag = "typescript";

/** Lists and feeds trail a write by a moment. */
async function untilThereAre(count: number, read: () => Promise<string[]>): Promise<void> {
  for (let attempt = 0; attempt < 600; attempt++) {
    const ids = await read();
    if (ids.length >= count) return assert.deepEqual([ids.length, new Set(ids).size], [count, count]);
    await setTimeout(100);
  }
  assert.fail(`there are never ${count}`);
}

const { data: feed } = await api.POST("/v1/feeds", { body: { types: ["link.created"], tag } });
const { data: link } = await api.POST("/v1/links", {
  params: { header: { "Idempotency-Key": tag } },
  body: { destination, alias: tag, tags: [tag], title: "Sale", rules: [{ if: { os: ["ios"] }, destination }] },
});
assert(feed && link);
const path = { id: link.id };

const links = [{ destination: "ftp://example.com/" }, ...[1, 2, 3, 4].map(() => ({ destination, tags: [tag] }))];
const { data: batch } = await api.POST("/v1/links/batch", { body: { links } });
assert.deepEqual(batch?.results.map((result) => result.problem?.code ?? result.status), ["invalid_destination", 201, 201, 201, 201]);

await untilThereAre(5, async () => {
  const ids: string[] = [];
  const query: { tag: string[]; limit: number; cursor?: string } = { tag: [tag], limit: 2 };
  do {
    const { data: page } = await api.GET("/v1/links", { params: { query } });
    assert(page);
    ids.push(...page.links.map((link) => link.id));
    query.cursor = page.next_cursor ?? undefined;
  } while (query.cursor);
  return ids;
});

const seen: string[] = [];
let cursor: string | undefined;
await untilThereAre(5, async () => {
  const params = { path: { id: feed.id }, query: { cursor, limit: 2 } };
  const { data: page } = await api.GET("/v1/feeds/{id}/items", { params });
  assert(page);
  seen.push(...page.items.map((item) => item.link.id));
  cursor = page.next_cursor;
  return seen;
});

assert.equal((await api.PATCH("/v1/links/{id}", { params: { path }, body: { title: null } })).data?.title, null);
assert.equal((await api.POST("/v1/links/{id}/disable", { params: { path } })).data?.state, "disabled");
assert.equal((await api.GET("/v1/links/{id}/history", { params: { path } })).data?.events.length, 3);
assert.equal((await api.GET("/v1/analytics", { params: { query: { tag: [tag], bucket: "day" } } })).data?.total, 0);

const domain = await api.PUT("/v1/domains/{host}", { params: { path: { host: "ts.example" } }, body: { root_url: null } });
assert.equal(domain.data?.certificate?.state, "off");
assert((await api.POST("/v1/tokens", { body: { owner: "typescript" } })).data?.token);

const refusals = await Promise.all([
  createClient<paths>({ baseUrl }).GET("/v1/links"),
  api.GET("/v1/links/{id}", { params: { path: { id: feed.id } } }),
  api.POST("/v1/links", { body: { destination, alias: tag } }),
  api.POST("/v1/links/{id}/enable", { params: { path, header: { "If-Match": '"1"' } } }),
  api.GET("/v1/links", { params: { query: { limit: 0 } } }),
]);
assert.deepEqual(
  refusals.map(({ error }) => error?.code),
  ["unauthorized", "not_found", "alias_taken", "precondition_failed", "invalid_parameter"],
);
console.log("The TypeScript client works.");
