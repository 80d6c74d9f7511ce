import pytest
from websockets.exceptions import InvalidStatus

from melserve.service.api.middleware.access import ApiKeys
from tests.agents import audio_of, opened
from tests.servers import metric, serving, wait_until

OTHER = "https://example.org"
ROUTES = ["/synthesize", "/vocode", "/v1/audio/speech", "/tts/bytes"]


def socket_status(url, query="", **headers):
    try:
        with opened(url, query, additional_headers=headers) as socket:
            assert socket.connection.response.headers["x-request-id"]
            return 200 * bool(audio_of(socket.say("Hi.")))
    except InvalidStatus as refusal:
        return refusal.response.status_code


def statuses(client, query="", **headers):
    """Of the three kinds of request that a browser sends to any site."""
    plain = headers | {"Content-Type": "text/plain"}
    return {
        client.get(f"/synthesize?text=Hi.&{query}", headers=headers).status_code,
        client.post(f"/synthesize?{query}", content="Hi.", headers=plain).status_code,
        socket_status(client.base_url, f"?{query}", **headers),
    }


def test_every_door_needs_the_key_and_takes_it_in_any_place(keyed_server):
    client = keyed_server.client
    assert {client.post(route, json={}).status_code for route in ROUTES} == {401}
    assert statuses(client) == statuses(client, "api_key=wrong") == {401}
    assert statuses(client, **{"X-API-Key": "sesame"}) == {200}
    assert statuses(client, Authorization="Bearer sesame", Origin=OTHER) == {200}
    assert statuses(client, "api_key=sesame") == statuses(client, "access_token=sesame") == {200}
    assert metric(client, 'requests_total{outcome="unauthorized",route="/tts/websocket"}') >= 2
    assert client.get("/voices").json()["needs_key"]


def test_a_revoked_key_opens_no_further_turn_on_its_socket(gated):
    (engine, gate), keys = gated(), ApiKeys(["old"])
    gate.open()
    with serving(engine, api_keys=keys) as client, opened(client.base_url, "?api_key=old") as own:
        assert audio_of(own.say("Hi."))
        keys.valid = ["new"]
        own.send("Hi.")
        assert own.receive()["status_code"] == 401


def test_a_query_is_never_logged(keyed_server):
    statuses(keyed_server.client, "api_key=sesame", **{"X-Request-Id": "traced"})
    wait_until(lambda: sum("traced" in line for line in keyed_server.log) == 3)
    assert not [line for line in keyed_server.log if "sesame" in line or "Hi." in line]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": OTHER},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Referer": f"{OTHER}/page"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Authorization": "Bearer anything"},
    ],
)
def test_other_sites_are_refused(server, headers):
    assert statuses(server.client, **headers) == {403}
    for route in ROUTES:
        assert "--allow-origin" in server.client.post(route, content="{}", headers=headers).text


def test_its_own_pages_and_the_address_bar_are_not(server):
    assert statuses(server.client, Origin=server.url) == {200}
    for site in ("none", "same-origin"):  # a proxy may have changed the host
        assert statuses(server.client, Origin=OTHER, **{"Sec-Fetch-Site": site}) == {200}


def test_an_allowed_origin_may_call(gated):
    engine, gate = gated()
    gate.open()
    site = {"Sec-Fetch-Site": "cross-site"}
    with serving(engine, origins=[OTHER]) as client:
        assert statuses(client, Origin=OTHER, **site) == {200}
        assert statuses(client, Referer=f"{OTHER}/", **site) == {200}
        assert statuses(client, Origin=f"{OTHER}.example.com", **site) == {403}
