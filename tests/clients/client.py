"""Uses the API through the package that openapi-python-client has generated."""

import io
import os
import time
from collections.abc import Callable
from typing import TypeVar
from uuid import UUID

from linkstone import AuthenticatedClient, models
from linkstone.api.audit import read_audit_log
from linkstone.api.domains import list_domains, put_domain
from linkstone.api.feeds import create_feed, read_feed
from linkstone.api.links import change_link, change_links, create_link, create_links, get_link, list_links
from linkstone.api.moving import export_links, import_links
from linkstone.api.qr_codes import get_qr_png
from linkstone.api.reports import get_history, get_report
from linkstone.api.states import disable_link, enable_link
from linkstone.api.teams import put_member, put_owner
from linkstone.api.tokens import create_token
from linkstone.types import UNSET, File, Unset

URL, DESTINATION, TAG = os.environ["LINKSTONE_URL"], "https://example.com/sale", "python"
api = AuthenticatedClient(URL, token=os.environ["LINKSTONE_TOKEN"])
T = TypeVar("T")


def ok(answer: T | models.Problem | None) -> T:
    assert answer is not None and not isinstance(answer, models.Problem), answer
    return answer


def code(answer: object) -> str:
    assert isinstance(answer, models.Problem), answer
    return answer.code


def until_there_are(count: int, read: Callable[[], list[UUID]]) -> None:
    """Lists and feeds trail a write by a moment."""
    deadline = time.monotonic() + 60
    while len(ids := read()) < count and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(ids) == len(set(ids)) == count, ids


def listed() -> list[UUID]:
    page = ok(list_links.sync(client=api, tag=[TAG], limit=2))
    links = page.links
    while page.next_cursor:
        page = ok(list_links.sync(client=api, tag=[TAG], limit=2, cursor=page.next_cursor))
        links += page.links
    return [link.id for link in links]


def fed() -> list[UUID]:
    ids: list[UUID] = []
    cursor: str | Unset = UNSET
    while (page := ok(read_feed.sync(feed.id, client=api, limit=2, cursor=cursor))).items:
        ids += [item.link.id for item in page.items]
        cursor = page.next_cursor
    return ids


feed = ok(create_feed.sync(client=api, body=models.NewFeed(types=["link.created"], tag=TAG)))
draft = models.NewLink(destination=DESTINATION, alias=TAG, tags=[TAG], title="Sale")
link = ok(create_link.sync(client=api, body=draft, idempotency_key=TAG))

links = [models.BatchLink(destination="ftp://example.com/")] + 4 * [models.BatchLink(destination=DESTINATION, tags=[TAG])]
refused, *made = ok(create_links.sync(client=api, body=models.Batch(links=links))).results
assert code(refused.problem) == "invalid_destination"
assert [result.status for result in made] == 4 * [201]
until_there_are(5, listed)
until_there_are(5, fed)

assert ok(change_link.sync(link.id, client=api, body=models.LinkChange(title=None))).title is None
assert ok(disable_link.sync(link.id, client=api)).state == "disabled"
assert len(ok(get_history.sync(link.id, client=api)).events) == 3
assert ok(get_report.sync(client=api, tag=[TAG])).total == 0
assert ok(get_report.sync(client=api, tag=[TAG], os="ios", top=50)).systems.to_dict() == {}

assert ok(get_qr_png.sync(link.id, client=api)).payload.read(4) == b"\x89PNG"
assert len(ok(export_links.sync(client=api, tag=[TAG])).splitlines()) == 6
file = File(payload=io.BytesIO(b"alias,destination\nimported,https://example.com/\n"))
assert ok(import_links.sync(client=api, body=file)).created == 1

assert ok(put_owner.sync("shop", client=api, body=models.OwnerChange(may_erase=True, erase_expired_after="90d"))).may_erase
assert ok(put_domain.sync("go.example", client=api, body=models.DomainChange(owners=["press"]))).owners == ["press"]
assert ok(put_member.sync("shop", "mia@example.com", client=api, body=models.MemberChange(role="manager"))).invitation_url
shop = AuthenticatedClient(URL, token=str(ok(create_token.sync(client=api, body=models.NewToken(owner="shop"))).token))
assert [domain.host for domain in ok(list_domains.sync(client=shop)).domains] == [None]
order = ok(create_link.sync(client=shop, body=models.NewLink(destination=DESTINATION, external_id="c-1")))
erased = ok(change_links.sync(client=shop, body=models.BulkChange(action="erase", external_id="c-1")))
assert [result.id for result in erased.results] == [order.id]
assert "token_created" in [entry.type_ for entry in ok(read_audit_log.sync(client=api)).entries]

assert code(list_links.sync(client=AuthenticatedClient(URL, token="wrong"))) == "unauthorized"
assert code(get_link.sync(feed.id, client=api)) == "not_found"
assert code(create_link.sync(client=api, body=draft)) == "alias_taken"
assert code(enable_link.sync(link.id, client=api, if_match='"1"')) == "precondition_failed"
assert code(list_links.sync(client=api, limit=0)) == "invalid_parameter"
print("The Python client works.")
