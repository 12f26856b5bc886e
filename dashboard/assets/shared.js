// A shared report sets no cookie, so the reader's time zone goes into its URL. Without this, its days are those of UTC.

const url = new URL(location.href);
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (!url.searchParams.has("tz") && zone !== "UTC") {
  url.searchParams.set("tz", zone);
  location.replace(url);
}
