"""Uses a client for YOURLS, unchanged but for its base URL and key."""

import os

from yourls import YOURLSClient, YOURLSHTTPError

URL = "https://example.com/yourls"
yourls = YOURLSClient(os.environ["LINKSTONE_URL"] + "/-/yourls/yourls-api.php", signature=os.environ["LINKSTONE_TOKEN"])

link = yourls.shorten(URL, keyword="yourls", title="Moved")
assert yourls.expand("yourls") == yourls.expand(link.shorturl) == URL
stats = yourls.url_stats("yourls")
assert (stats.title, stats.clicks, stats.date) == ("Moved", 0, link.date)
try:
    yourls.shorten(URL, keyword="yourls")
except YOURLSHTTPError as error:
    assert error.response.json()["code"] == "error:keyword"
else:
    raise AssertionError("a keyword was given twice")
print("The client for YOURLS works.")
